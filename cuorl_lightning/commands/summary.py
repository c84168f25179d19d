"""The closing summary of a run."""

import shlex
from statistics import fmean, stdev
from typing import Any

from cuorl_lightning.training.run_folder import RunFolder


def summary(folder: RunFolder) -> str:
    results = folder.read_results()
    rows, planned, path = results["seeds"], results["planned_updates"], shlex.quote(str(folder.path))
    lines = [f"  seed {row['seed']}: {_outcome(row)}" for row in rows]
    if results["task"]:
        scores = [row["score"] for row in rows]
        spread = f" ± {stdev(scores):.1f} over {len(rows)} seeds" if len(rows) > 1 else ""
        scale = "0-100 scale" if results["score_type"] == "normalised" else "raw return"
        headline = f"Score {fmean(scores):.1f}{spread} ({scale}, {len(rows[0]['scores'])} fresh episodes)"
    else:
        headline = "No environment, so no score. Estimates from the data alone:"
    used, budget = sum(row["updates"] for row in rows), planned * len(rows)
    policies = folder.policy(rows[0]["seed"])
    return "\n".join(
        [
            headline,
            *lines,
            f"Updates: {used:,} of {budget:,} ({1 - used / budget:.0%} saved), {results['updates_per_second']:,.0f}/s",
            f"Policy: {policies}" if len(rows) == 1 else f"Policies: {policies.parent}",
            "Next:",
            f"  cuorl evaluate {path}" + ("" if results["task"] else " --env ID"),
            f"  cuorl export {path} --output policy.onnx" + (f" --seed {rows[0]['seed']}" if len(rows) > 1 else ""),
            f"  tensorboard --logdir {path}",
        ]
    )


def _outcome(row: dict[str, Any]) -> str:
    if row["score"] is None:
        alarm = " (DIVERGED: do not trust it)" if row["value_diverged"] else ""
        return (
            f"value {row['estimated_value']:.4g}{alarm} against the log's {row['logged_value']:.4g}; "
            f"distance from logged actions {row['action_distance']:.3f}"
        )
    selection = "" if row["selection_score"] is None else f", which scored {row['selection_score']:.1f} in training"
    return (
        f"{row['score']:.1f} from update {row['delivered_updates']:,}{selection}; "
        f"the last policy scores {row['last_score']:.1f}"
    )
