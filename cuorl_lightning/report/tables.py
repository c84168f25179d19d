"""What the report's tables say, as plain text."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from cuorl_lightning.evaluation.statistics import Statistic, deviation, interval, iqm, mean
from cuorl_lightning.report.pooling import Study, values
from cuorl_lightning.report.published import published_scores
from cuorl_lightning.report.runs import SCORES, Run
from cuorl_lightning.system.messages import figures

MISSING = "-"
CAPTIONS = {
    "fresh": "The delivered policy on new episodes. Mean ± standard deviation (seeds).",
    "selection": "The delivered policy on the episodes that chose it, so biased upward.",
    "last": "The policy at the end of training, on new episodes.",
}


@dataclass
class Table:
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]


def tables(study: Study) -> list[Table]:
    fresh, selection, last = (
        _by_dataset(study, f"{kind.capitalize()} score", CAPTIONS[kind], partial(_spread, study, key), is_score=True)
        for kind, key in SCORES.items()
    )
    estimates = _by_dataset(
        study,
        "Estimated value",
        "Runs with no environment: from a learned simulator, or a discounted return by fitted Q. It is not a score.",
        partial(_estimate, study),
    )
    saved = _by_dataset(study, "Updates saved", "The share saved by stopping, of the updates planned per seed.", _saved)
    everything = [fresh, *map(_aggregate, study.comparisons()), selection, last, estimates, saved, _published(study)]
    return [table for table in everything if table.rows]


def updates_saved(run: Run) -> float:
    return 1 - float(values(run, "updates").mean()) / run.planned_updates


def _by_dataset(
    study: Study, title: str, caption: str, describe: Callable[[Run], str | None], is_score: bool = False
) -> Table:
    texts = {key: text for key, run in study.runs.items() if (text := describe(run))}
    methods = [method for method in study.methods if any(method == key[1] for key in texts)]
    rows = []
    for dataset in dict.fromkeys(dataset for dataset, _ in texts):
        raw = is_score and study.on(dataset)[0].score_type == "return"
        rows.append([dataset + " (raw return)" * raw, *(texts.get((dataset, method), MISSING) for method in methods)])
    return Table(title, caption, ["Dataset", *methods], rows)


def _spread(study: Study, key: str, run: Run) -> str | None:
    scores = values(run, key)
    if not len(scores):
        return None
    if (sd := deviation(scores)) is None:  # so the digits must tell it from the other methods' scores
        rivals = np.concatenate([values(other, key) for other in study.on(run.dataset)])
        return f"{scores[0]:{_finest(scores[0], rivals)}} (1)"
    style = figures(scores.tolist())
    return f"{scores.mean():{style}} ± {sd:{style}} ({len(scores)})"


def _finest(score: float, rivals: np.ndarray) -> str:
    """Suits a score and the nearest other one, if that is nearer to it than zero is."""
    near = [rival for rival in rivals if 0 < abs(rival - score) < abs(score)]
    return figures([score, min(near, key=lambda rival: abs(rival - score), default=score)])


def _estimate(study: Study, run: Run) -> str | None:
    if run.task or not (text := _spread(study, "estimated_value", run)):
        return None
    first, verdicts = run.seeds[0], Counter(row["verdict"] for row in run.seeds if "verdict" in row)
    text += f" per {first['unit']}" if "unit" in first else ""
    text += (
        f", the log {logged.mean():{figures(logged.tolist())}}" if len(logged := values(run, "logged_value")) else ""
    )
    text += "".join(f", {count} {verdict}" for verdict, count in verdicts.items())
    return text + (f", {diverged:.0f} diverged" if (diverged := values(run, "value_diverged").sum()) else "")


def _saved(run: Run) -> str:
    return f"{updates_saved(run):.0%} of {run.planned_updates:,}"


def _aggregate(comparison: dict[str, list[Run]]) -> Table:
    datasets = [run.dataset for run in next(iter(comparison.values()))]
    rows = [
        [
            method,
            _with_interval(mean, runs, "score"),
            *(_with_interval(iqm, runs, key) for key in SCORES.values()),
            f"{np.mean([updates_saved(run) for run in runs]):.0%}",
        ]
        for method, runs in comparison.items()
    ]
    return Table(
        f"Aggregate over {len(datasets)} dataset{'s' * (len(datasets) > 1)}",
        f"Over {', '.join(datasets)}. In parentheses, 95% stratified bootstrap intervals.",
        ["Method", "Fresh mean", *(f"{kind.capitalize()} IQM" for kind in SCORES), "Updates saved"],
        rows,
    )


def _with_interval(statistic: Statistic, runs: list[Run], key: str) -> str:
    strata = [values(run, key) for run in runs]
    if not all(map(len, strata)):
        return MISSING
    bounds = interval(statistic, strata)
    numbers = [float(statistic(strata)), *([] if bounds is None else bounds)]
    centre, *ends = (format(number, figures(numbers)) for number in numbers)
    return f"{centre} ({' to '.join(ends)})" if ends else centre


def _published(study: Study) -> Table:
    def rows() -> Iterator[list[str]]:
        for run in study.runs.values():
            for name, score, kind, source in published_scores(run):
                ours = f"{kind.capitalize()}: {_spread(study, SCORES[kind], run) or MISSING}"
                yield [run.dataset, run.method, f"{run.planned_updates:,}", ours, f"{name}: {score}", source]

    caption = (
        "Only for D4RL's own data and task. Ours is the last score, or the selection score where the source selects. "
        "Budgets and protocols differ, and the papers' tables name no version."
    )
    header = ["Dataset", "Method", "Updates", "Our score", "Published", "Source"]
    return Table("Published scores", caption, header, list(rows()))
