"""The closing summary of a run."""

import shlex
from statistics import fmean, stdev
from typing import Any

from cuorl_lightning.system.messages import figures
from cuorl_lightning.training.run_folder import RunFolder


def summary(folder: RunFolder) -> str:
    results = folder.read_results()
    rows, planned, path = results["seeds"], results["planned_updates"], shlex.quote(str(folder.path))
    style = figures([row["score"] for row in rows if row["score"] is not None])
    lines = [f"  seed {row['seed']}: {_outcome(row, style)}" for row in rows]
    if results["task"]:
        scores = [row["score"] for row in rows]
        spread = f" ± {stdev(scores):{style}} over {len(rows)} seeds" if len(rows) > 1 else ""
        scale = "0-100 scale" if results["score_type"] == "normalised" else "raw return"
        headline = f"Score {fmean(scores):{style}}{spread} ({scale}, {len(rows[0]['scores'])} fresh episodes)"
    else:
        headline = "No environment, so no score. Estimates from the data alone:"
        lines += [f"The learned simulator's check: {folder.model_check}"] * folder.model_check.exists()
    used, budget = sum(row["updates"] for row in rows), planned * len(rows)
    policies = folder.policy(rows[0]["seed"])
    return "\n".join(
        [
            headline,
            *lines,
            *_travel(results),
            *_online(results),
            f"Updates: {used:,} of {budget:,} ({1 - used / budget:.0%} saved), {results['updates_per_second']:,.0f}/s",
            f"Policy: {policies}" if len(rows) == 1 else f"Policies: {policies.parent}",
            "Next:",
            f"  cuorl evaluate {path}" + ("" if results["task"] else " --env ID"),
            f"  cuorl export {path} --output policy.onnx" + (f" --seed {rows[0]['seed']}" if len(rows) > 1 else ""),
            f"  tensorboard --logdir {path}",
        ]
    )


def described_verdict(row: dict[str, Any]) -> str:
    numbers = [row[key] for key in ("estimated_value", "estimated_low", "estimated_high", "logged_value")]
    value, low, high, logged = (format(number, figures(numbers)) for number in numbers)
    reason = f", as {row['reason']}" if row["reason"] else ""
    return (
        f"{row['verdict']}{reason}. Reward per {row['unit']} {value} (90% interval {low} to {high}) "
        f"against the log's {logged}"
    )


def _online(results: dict[str, Any]) -> list[str]:
    rows = results["seeds"]
    if "regret" not in rows[0]:
        return []
    curves = [[score for _, score in row["curves"]["online/score"]] for row in rows]
    aim = "100" if results["score_type"] == "normalised" else "the log's best return"
    return [
        f"Online: {results['settings']['online_steps']:,} steps per seed, from a score of "
        f"{fmean(curve[0] for curve in curves):.4g}; the lowest on the way was {min(map(min, curves)):.4g}",
        f"Regret: {fmean(row['regret'] for row in rows):.4g}, the mean shortfall of the episodes played from {aim}",
    ]


def _travel(results: dict[str, Any]) -> list[str]:
    rows, settings = results["seeds"], results.get("data_settings", {})
    if "travel" not in rows[0] or (results["task"] and not (settings["history"] or settings["max_move"])):
        return []
    names = results["dataset"]["action_names"] or [f"action {index}" for index in range(len(rows[0]["travel"]))]
    ours = [fmean(column) for column in zip(*(row["travel"] for row in rows), strict=True)]
    entries = zip(names, ours, rows[0]["logged_travel"], strict=True)
    parts = [f"{name} {travel:.3g} against the log's {logged:.3g}" for name, travel, logged in entries]
    return [f"Travel per step{'' if results['task'] else ', on logged states'}: {'; '.join(parts)}"]


def _outcome(row: dict[str, Any], style: str) -> str:
    if row["score"] is None:
        distance = f"distance from logged actions {row['action_distance']:.3f}"
        if "estimated_value" not in row:  # the data has no rewards
            return distance
        if "verdict" in row:
            return f"{described_verdict(row)}; from update {row['delivered_updates']:,}"
        alarm = " (DIVERGED: do not trust it)" if row["value_diverged"] else ""
        value, logged = row["estimated_value"], row["logged_value"]
        style = figures([value, logged])
        return f"value {value:{style}}{alarm} against the log's {logged:{style}}; {distance}"
    selection = "" if row["selection_score"] is None else f", which scored {row['selection_score']:{style}} in training"
    return (
        f"{row['score']:{style}} from update {row['delivered_updates']:,}{selection}; "
        f"the last policy scores {row['last_score']:{style}}"
    )
