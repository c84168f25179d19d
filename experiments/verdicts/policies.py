"""The study's logs, and on each twenty policies, from broken to good, with their true returns.

usage: python experiments/verdicts/policies.py SHARED [NAME...]

SHARED holds `tools/` and `data/`; see docs/results.md. Everything is kept in runs/verdicts.
"""

import json
import runpy
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import yaml
from lightning import Callback, Trainer

from cuorl_lightning import OfflineData, Policy
from cuorl_lightning.algorithms import BC, IQL, TD3BC
from cuorl_lightning.curricula import ReturnFilter
from cuorl_lightning.evaluation.rollouts import episode_seeds, run_group
from cuorl_lightning.evaluation.task import Task

OUTPUT, PLANTS = Path("runs/verdicts"), Path(__file__).parent.parent / "plants"
NAMES = ("pendulum", "reactor", "hopper", "reactor-lag", "walker2d", "halfcheetah")  # the design saw the first three
ROBOTS = {
    "hopper": ("cuorl/Hopper-v2", {"expert": 100_000, "medium": 100_000}),
    "walker2d": ("cuorl/Walker2d-v2", {"medium": 200_000}),
    "halfcheetah": ("cuorl/HalfCheetah-v2", {"medium": 100_000, "random": 100_000}),
}
REACTORS = {"reactor": "base", "reactor-lag": "lag"}
STAGES, KEPT_STAGES, EPISODES = 20, (1, 4, 10, 20), 20


def reading(name: str, shared: Path) -> dict:
    """Settings of `OfflineData`. Makes the files if need be."""
    OUTPUT.mkdir(parents=True, exist_ok=True)

    def made(file: str, tool: str, before: list[str], after: list[str]) -> str:
        if not (path := OUTPUT / file).exists():
            subprocess.run([sys.executable, shared / "tools" / tool, *before, path, *after], check=True)
        return str(path)

    if name in REACTORS:
        source = made(f"{name}.csv", "plant.py", ["log"], ["--plant", REACTORS[name]])
        return yaml.safe_load((PLANTS / f"{name}.yaml").read_text())["data"] | {"source": source, "move_cost": 7.0}
    if name in ROBOTS:
        env, parts = ROBOTS[name]
        options = {kind: [f"--steps={steps}", f"--env=cuorl_lightning.envs:{env}"] for kind, steps in parts.items()}
        return {"source": [made(f"{name}-{k}.hdf5", "make_dataset.py", [name, k], options[k]) for k in parts]}
    return {"source": str(shared / "data/real/d3rlpy/pendulum_v1.1.0.h5")}


def true_value(name: str, policy: Policy, shared: Path) -> float:
    """In the verdict's unit: reward per step for a reactor, and else per episode."""
    if name in REACTORS:
        seen = []

        def act(tags: dict, last: np.ndarray) -> np.ndarray:
            seen.append((tags["TIC-101.SP"], tags["TI-101.PV"]))
            return policy.act(tags, last_action=last)

        runpy.run_path(str(shared / "tools/plant.py"))["trial"](REACTORS[name], act)
        set_points, readings = np.array(seen).swapaxes(0, 1)
        return -float(np.abs(set_points[:-1] - readings[1:]).mean())  # the log's reward, sensor noise included
    env, episodes = (ROBOTS[name][0], EPISODES) if name in ROBOTS else ("Pendulum-v1", 10 * EPISODES)
    return (
        sum(each.total_reward for each in run_group(policy, Task(env), episode_seeds("fresh", 0, episodes))) / episodes
    )


def methods(name: str) -> dict:
    small = {"updates": 8000 if name in ROBOTS else 4000, "hidden": (64, 64), "compiled": False, "precision": "fp32"}
    td3bc = small | {"actor_rate": 1e-3, "critic_rate": 1e-3, "polyak": 0.02}
    if name in REACTORS:
        td3bc |= {"layer_norm": True, "outlier_error": 0.5, "discount": 0.98, "target_noise": 0.05, "actor_rate": 3e-4}
    return {
        "BC": (BC(**small, rate=1e-3), None),
        "BC on the best": (BC(**small, rate=3e-3), ReturnFilter(keep=0.2)),
        "IQL": (IQL(**small, rate=1e-3, polyak=0.02), None),
        "TD3+BC": (TD3BC(**td3bc, alpha=1.0), None),
        "TD3+BC, loose": (TD3BC(**td3bc, alpha=50.0), None),
    }


class Keep(Callback):
    def __init__(self, policies: dict, name: str) -> None:
        self.policies, self.name = policies, name

    def on_train_epoch_end(self, trainer, model) -> None:
        if model.data.stage in KEPT_STAGES:
            self.policies[f"{self.name} at {model.journal.updates}"] = model.policy()


def make(name: str, shared: Path) -> None:
    policies, settings = {}, reading(name, shared)
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    for label, (model, curriculum) in methods(name).items():
        data = OfflineData(**settings, env="none", stages=STAGES, curriculum=curriculum)
        Trainer(accelerator="cpu", callbacks=[Keep(policies, label)], **quiet).fit(model, data)
    for label, policy in policies.items():
        policy.save(OUTPUT / name / f"{label}.pt")
    truth = {label: true_value(name, policy, shared) for label, policy in policies.items()}
    (OUTPUT / name / "truth.json").write_text(json.dumps(truth, indent=1))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for each in sys.argv[2:] or NAMES:
        make(each, Path(sys.argv[1]))
