"""Decides which seeds belong together, and which methods can be compared over which datasets."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from cuorl_lightning.report.runs import Run


@dataclass
class Study:
    """One pooled run per dataset and method, under the names that the report shows."""

    runs: dict[tuple[str, str], Run]
    notes: list[str]

    @property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys(dataset for dataset, _ in self.runs))

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for _, method in self.runs))

    def on(self, dataset: str) -> list[Run]:
        return [run for run in self.runs.values() if run.dataset == dataset]

    def comparisons(self) -> list[dict[str, list[Run]]]:
        """For each set of normalised datasets that some method ran on, largest first, the methods that ran on all."""
        covered: dict[str, list[str]] = defaultdict(list)
        counted: list[tuple[str, str, dict[str, Any]]] = []
        for dataset in self.datasets:
            for run in self.on(dataset):
                experiment = run.method, run.data_key, run.settings  # the same under two dataset names counts once
                if run.score_type == "normalised" and experiment not in counted:
                    counted.append(experiment)
                    covered[run.method].append(dataset)
        return [
            {
                method: [self.runs[dataset, method] for dataset in datasets]
                for method in self.methods
                if set(datasets) <= set(covered[method])
            }
            for datasets in sorted(dict.fromkeys(map(tuple, covered.values())), key=len, reverse=True)
        ]


def values(run: Run, key: str) -> np.ndarray:
    """One per seed that has it."""
    return np.array([row[key] for row in run.seeds if row.get(key) is not None], float)


def pool(runs: list[Run]) -> Study:
    pooled: dict[tuple[str, str], Run] = {}
    repeats = 0
    for run in _name_methods(_name_datasets(runs)):
        seeds = pooled.setdefault((run.dataset, run.method), replace(run, seeds=[])).seeds
        for row in run.seeds:
            if any(row["seed"] == kept["seed"] for kept in seeds):
                repeats += 1
            else:
                seeds.append(row)
    notes = [f"Repeated seeds left out, keeping the first of each: {repeats}."] if repeats else []
    for method, group in _grouped(list(pooled.values()), "method").items():
        if varying := _differing(group):
            notes.append(f"Settings of {method} that differ between datasets: {', '.join(varying)}.")
    return Study(pooled, notes)


def _name_datasets(runs: list[Run]) -> list[Run]:
    """Data takes the name that a sweep gave it. A name that stands for several kinds of data is told apart."""
    known: dict[str, str] = {}
    for run in sorted(runs, key=lambda run: run.position is None):
        known.setdefault(run.data_key, run.dataset)
    runs = [replace(run, dataset=known[run.data_key]) if run.position is None else run for run in runs]
    groups = _grouped(runs, "dataset")

    def marks(run: Run) -> dict[str, Any]:
        task = run.task or {}
        scale = {"options": task.get("options"), "scale": task.get("reference_returns")} if task else {}
        return {"data": run.fingerprint[:8], "env": task.get("env_id"), **scale}

    def name(run: Run) -> str:
        own, others = marks(run), [marks(other) for other in groups[run.dataset]]
        return _marked(run.dataset, {k: v for k, v in own.items() if any(each.get(k, v) != v for each in others)})

    return _renamed(runs, "dataset", [(name(run), run.data_key) for run in runs])


def _name_methods(runs: list[Run]) -> list[Run]:
    """A name that stands for several algorithms, or for several settings on one dataset, gains what differs."""
    telling: dict[str, list[str]] = {}
    for method, group in _grouped(runs, "method").items():
        within = [key for same_data in _grouped(group, "dataset").values() for key in _differing(same_data)]
        across = [key for key in _differing(group) if key in ("algorithm", "curriculum")]
        telling[method] = list(dict.fromkeys(across + within))
    marks = [{key: _traits(run)[key] for key in telling[run.method] if key in _traits(run)} for run in runs]
    names = [(_marked(run.method, own), json.dumps([run.method, own])) for run, own in zip(runs, marks, strict=True)]
    return _renamed(runs, "method", names)


def _renamed(runs: list[Run], field: str, names: list[tuple[str, str]]) -> list[Run]:
    """Takes a name and a meaning for each run. A name that is taken by another meaning gets a number."""
    unique: dict[tuple[str, str], Any] = {}
    for name, meaning in dict.fromkeys(names):
        candidates = (f"{name} #{number}" if number > 1 else name for number in count(1))
        unique[name, meaning] = next(each for each in candidates if each not in unique.values())
    return [replace(run, **{field: unique[name]}) for run, name in zip(runs, names, strict=True)]


def _marked(name: str, marks: dict[str, Any], most: int = 3, width: int = 24) -> str:
    parts = [f"{key.rsplit('.', 1)[-1]}={str(value)[:width]}" for key, value in marks.items()]
    return " ".join((f"{name} ({', '.join(parts[:most])})" if parts else name).split())


def _traits(run: Run) -> dict[str, Any]:
    return {"algorithm": run.algorithm, "curriculum": run.curriculum} | run.settings


def _differing(runs: list[Run]) -> list[str]:
    traits = [_traits(run) for run in runs]
    keys = dict.fromkeys(key for each in traits for key in each)
    return [key for key in keys if any(each.get(key, ...) != traits[0].get(key, ...) for each in traits)]


def _grouped(runs: list[Run], field: str) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[getattr(run, field)].append(run)
    return groups
