"""How well do offline readings rank policies? python experiments/fqe_study.py NAME SOURCE ENV"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
from lightning import Callback, Trainer

from cuorl_lightning import OfflineData
from cuorl_lightning.algorithms import BC, IQL, TD3BC, DualPOR
from cuorl_lightning.callbacks import Evaluation
from cuorl_lightning.evaluation.fqe import FittedQEvaluation
from cuorl_lightning.evaluation.rollouts import episode_seeds, returns_of, start_rollouts
from cuorl_lightning.evaluation.task import Task

UPDATES, KEPT_STAGES, EPISODES = 5000, (1, 4, 10, 20), 20
SMALL = {"updates": UPDATES, "hidden": (64, 64), "compiled": False, "precision": "fp32"}
MODELS = {
    "BC": BC(**SMALL, rate=1e-3),
    "TD3+BC": TD3BC(**SMALL, actor_rate=1e-3, critic_rate=1e-3),
    "IQL": IQL(**SMALL, rate=1e-3),
    "Dual POR": DualPOR(**SMALL, execute_hidden=(64, 64), expectile=0.7),
}


class Keep(Callback):
    def __init__(self, policies: dict, name: str) -> None:
        self.policies, self.name = policies, name

    def on_train_epoch_end(self, trainer, model) -> None:
        if model.data.stage in KEPT_STAGES:
            self.policies[f"{self.name} at {model.journal.updates}"] = model.policy()


def agreement(readings: list[float], returns: list[float]) -> dict[str, float]:
    """Spearman's correlation, and the return lost by the top pick as a share of the range of returns."""
    ranks = [np.argsort(np.argsort(values)) for values in (readings, returns)]
    regret = (max(returns) - returns[np.argmax(readings)]) / np.ptp(returns)
    return {"rank_correlation": round(np.corrcoef(*ranks)[0, 1], 2), "regret": round(regret, 3)}


def main(name: str, source: str, env: str) -> None:
    policies = {}
    for label, model in MODELS.items():
        data = OfflineData(source=source.split(","), env="none", stages=KEPT_STAGES[-1])
        quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
        Trainer(accelerator="cpu", callbacks=[Keep(policies, label)], **quiet).fit(model, data)
    judge, seeds = (
        FittedQEvaluation(data.episodes, data.held_out, Evaluation.fqe_updates),
        episode_seeds("fresh", 0, EPISODES),
    )
    rows = {
        label: {
            "return": returns_of(start_rollouts(policy, Task(env), seeds)()).mean(),
            "estimated_value": judge.estimate(policy).value,
            "action_distance": judge.action_distance(policy),
        }
        for label, policy in policies.items()
    }
    returns, values, distances = ([row[key] for row in rows.values()] for key in rows[next(iter(rows))])
    verdicts = {
        "estimated_value": agreement(values, returns),
        "action_distance": agreement([-distance for distance in distances], returns),
    }
    result = {"env": env, "logged_value": judge.estimate(None).value, "agreement": verdicts, "policies": rows}
    Path(f"results/fqe-{name}.json").write_text(json.dumps(result, indent=1) + "\n")
    print(verdicts)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
