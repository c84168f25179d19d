"""The report's numbers at full precision, one record per CSV row."""

from typing import Any

from cuorl_lightning.evaluation.statistics import deviation, interval, iqm, mean
from cuorl_lightning.report.pooling import Study, values
from cuorl_lightning.report.runs import SCORES, Run
from cuorl_lightning.report.tables import updates_saved

Record = dict[str, Any]


def seed_records(study: Study) -> list[Record]:
    return [
        _names(run) | {key: value for key, value in row.items() if key != "curves"}
        for run in study.runs.values()
        for row in run.seeds
    ]


def score_records(study: Study) -> list[Record]:
    return [
        _names(run)
        | {"kind": kind, "seeds": len(scores), "sd": deviation(scores)}
        | _statistics([run], key)
        | {"planned_updates": run.planned_updates, "updates_saved": updates_saved(run)}
        for run in study.runs.values()
        for kind, key in (SCORES if run.task else {"estimated_value": "estimated_value"}).items()
        if len(scores := values(run, key))
    ]


def aggregate_records(study: Study) -> list[Record]:
    return [
        {"datasets": "; ".join(run.dataset for run in runs), "method": method, "kind": kind} | _statistics(runs, key)
        for comparison in study.comparisons()
        for method, runs in comparison.items()
        for kind, key in SCORES.items()
        if all(len(values(run, key)) for run in runs)
    ]


def _names(run: Run) -> Record:
    return {"dataset": run.dataset, "method": run.method, "score_type": run.score_type}


def _statistics(runs: list[Run], key: str) -> Record:
    strata = [values(run, key) for run in runs]
    record: Record = {}
    for name, statistic in (("mean", mean), ("iqm", iqm)):
        bounds = interval(statistic, strata)
        low, high = (None, None) if bounds is None else bounds.tolist()
        record |= {name: float(statistic(strata)), f"{name}_low": low, f"{name}_high": high}
    return record
