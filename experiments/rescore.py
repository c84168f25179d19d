"""Scores other choices of policy from finished runs: python experiments/rescore.py STUDY OUTPUT RUN...

`stopping` replays the stopping rules on each seed's curve, and needs runs that had `--config keep_policies`.
`eta` changes η in Dual POR's delivered policies. η acts only on the choice of goal, so training would be the same.
`guides` adds the first guide alone. Where the guides were trained apart, that is POR with the same settings.
"""

import json
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import fmean, stdev

from cuorl_lightning import Policy
from cuorl_lightning.callbacks import SecretaryStopping
from cuorl_lightning.evaluation.rollouts import episode_seeds, returns_of, start_rollouts
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.training.journal import Curve
from cuorl_lightning.training.run_folder import RunFolder

ETAS = (0.5, 0.7, 1.0)


def fresh_score(policy: Policy, task: Task, row: dict) -> float:
    """On the episodes of the run's own final score, which chose nothing."""
    seeds = episode_seeds("fresh", row["seed"], len(row["scores"]))
    return float(task.score(returns_of(start_rollouts(policy, task, seeds)())).mean())


def until_stop(rule: str, curve: Curve, task: Task) -> Curve:
    beginnings = (curve[:count] for count in range(1, len(curve) + 1))
    stopping, planned = SecretaryStopping(rule=rule), curve[-1][0]
    return next((seen for seen in beginnings if stopping.verdict(seen, planned, task.best_score).stop), curve)


def best_of(curve: Curve) -> tuple[int, float]:
    return max(reversed(curve), key=lambda point: point[1])  # the later one wins a tie, as in `fit`


def stopping(folder: RunFolder, task: Task, row: dict) -> dict[str, dict[str, float]]:
    curve = row["curves"]["score"]
    printed, guarded, impatient = (until_stop(rule, curve, task) for rule in ("printed", "guarded", "impatient"))
    choices = {
        "last": (curve, curve[-1]),
        "best": (curve, best_of(curve)),
        "printed": (printed, printed[-1]),
        "guarded": (guarded, best_of(guarded)),
        "impatient": (impatient, best_of(impatient)),
    }

    @cache
    def score_at(updates: int) -> float:
        known = {row["delivered_updates"]: row["score"], row["updates"]: row["last_score"]}
        if updates in known:
            return known[updates]
        return fresh_score(Policy.load(folder.kept_policy(row["seed"], updates)), task, row)

    return {
        name: {"saved": 100 * (1 - seen[-1][0] / row["updates"]), "selection": reading, "fresh": score_at(updates)}
        for name, (seen, (updates, reading)) in choices.items()
    }


def eta(folder: RunFolder, task: Task, row: dict) -> dict[str, dict[str, float]]:
    policy, scores = Policy.load(folder.policy(row["seed"])), {}
    trained_with = policy.agent.eta
    for value in ETAS:
        policy.agent.eta = value
        scores[f"eta {value}"] = {"fresh": row["score"] if value == trained_with else fresh_score(policy, task, row)}
    return scores


def guides(folder: RunFolder, task: Task, row: dict) -> dict[str, dict[str, float]]:
    policy = Policy.load(folder.policy(row["seed"]))
    for parameter in policy.agent.guide.parameters():
        parameter[:, 1] = parameter[:, 0]
    return {"one guide": {"fresh": fresh_score(policy, task, row)}} | eta(folder, task, row)


STUDIES = {"stopping": stopping, "eta": eta, "guides": guides}


def main(study: str, output: str, *runs: str) -> None:
    table = {}
    for folder in (RunFolder(Path(run)) for run in runs):
        results, name = folder.read_results(), " / ".join(folder.path.parts[-2:])
        table[name] = defaultdict(lambda: defaultdict(list))
        for row in results["seeds"]:
            choices = STUDIES[study](folder, Task.from_stored(results["task"]), row)
            for choice, readings in choices.items():
                for key, value in readings.items():
                    table[name][choice][key].append(round(value, 1))
        for choice, readings in table[name].items():
            print(name, choice, *(f"{key} {fmean(v):.1f} ± {stdev(v):.1f}" for key, v in readings.items()), sep="; ")
    lines = (f"{json.dumps(name)}: {json.dumps(choices)}" for name, choices in table.items())
    Path(output).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
