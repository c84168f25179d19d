"""Finds runs, and keeps of each what a report needs. An archive is a list of exactly that."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cuorl_lightning.errors import UserError
from cuorl_lightning.system.storage import atomic
from cuorl_lightning.training.run_folder import FORMAT_VERSION, RunFolder, read_versioned

# These do not make another experiment, and the data is compared separately.
NOT_SETTINGS = ("seeds", "model.seeds", "model.compiled", "data.source", "data.env", "data.rules")
DERIVED = ("maze", "pass_or_fail", "goals")  # entries of a task that follow from its id
SCORES = {"fresh": "score", "selection": "selection_score", "last": "last_score"}
MEASURES = {"score": "Score", "estimated_value": "Estimated value", "action_distance": "Distance from logged actions"}
SCALES = {"normalised": " (0-100)", "return": " (raw return)", None: ""}
CURVE_DIGITS = 5


@dataclass(frozen=True)
class Run:
    method: str
    algorithm: str
    curriculum: str | None
    settings: dict[str, Any]
    dataset: str
    position: int | None  # in its sweep, which then also named the dataset
    sources: list[str]
    fingerprint: str
    task: dict[str, Any] | None
    score_type: str | None
    planned_updates: int
    seeds: list[dict[str, Any]]

    @property
    def data_key(self) -> str:
        """Equal for runs on the same content that are scored on the same task."""
        task = self.task and {key: value for key, value in self.task.items() if value and key not in DERIVED}
        return json.dumps([self.fingerprint, task], sort_keys=True)


def find_runs(paths: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The finished runs in folders and archives, in the order of their sweeps, and notes on what was left out."""
    runs, unfinished, faults = [], set(), []
    for path in paths:
        if path.is_dir():
            files = sorted(file for name in ("results.json", "run.json") for file in path.rglob(name))
            tried = [RunFolder(file.parent).candidates for file in path.rglob("tuning.json")]  # only a pick counts
            files = [file for file in files if not any(map(file.is_relative_to, tried))]
            folders = dict.fromkeys(RunFolder(file.parent) for file in files if file.parent.suffix != ".partial")
            files = [folder.results for folder in folders if folder.results.exists()]
            unfinished |= {folder.path.resolve() for folder in folders if not folder.results.exists()}
        elif path.is_file():
            files = [path]
        else:
            raise UserError(f"There is no folder or archive {path}.")
        found: list[Run] = []
        for file in files:
            try:
                found += _read_file(file)
            except UserError as error:
                faults.append(" ".join(str(error).split()))
        runs += sorted(found, key=lambda run: (run.position is None, run.position)) if path.is_dir() else found
    if not runs:
        waiting = [f"{len(unfinished)} unfinished: repeat the `fit` or `sweep` command."] * bool(unfinished)
        raise UserError(" ".join([f"There is no finished run in {', '.join(map(str, paths))}.", *waiting, *faults[:3]]))
    notes = [f"Left out: {fault}" for fault in dict.fromkeys(faults)]
    return runs, notes + [f"Unfinished runs left out: {len(unfinished)}."] * bool(unfinished)


def write_archive(runs: list[Run], path: Path) -> None:
    """One run per line, so that a new run is a small change under version control."""
    if path.exists():
        kept = set(map(_outcome, runs))
        if lost := sum(_outcome(run) not in kept for run in _read_archive(path)):
            raise UserError(
                f"{path} holds {lost} other run{'s' * (lost > 1)}. Choose another --archive, "
                "or add to this one by also listing it among the folders."
            )
    lines = dict.fromkeys(json.dumps(asdict(run), separators=(",", ":")) for run in runs)
    with atomic(path) as draft:
        draft.write_text(f'{{"format_version":{FORMAT_VERSION},"runs":[\n' + ",\n".join(lines) + "\n]}\n")


def _outcome(run: Run) -> str:
    """Tells a run from others, also after its sweep has renamed its dataset or moved it."""
    rows = [{key: value for key, value in row.items() if key != "curves"} for row in run.seeds]
    return json.dumps([run.method, run.data_key, run.settings, rows], sort_keys=True)


def _read_file(path: Path) -> list[Run]:
    if path.name != "results.json":
        return _read_archive(path)
    with _expecting("the results of a run", path):
        content = read_versioned(path)
        return _read_archive(path) if "runs" in content else [_read_run(RunFolder(path.parent), content)]


def _read_archive(path: Path) -> list[Run]:
    with _expecting("an archive of runs", path):
        return [_checked(Run(**run)) for run in read_versioned(path)["runs"]]


def _read_run(folder: RunFolder, results: dict[str, Any]) -> Run:
    data, curriculum = results["dataset"], results["curriculum"] or {}
    dataset, position = _place_in_sweep(folder)
    run = Run(
        method=results["method"],
        algorithm=results["algorithm"],
        curriculum=curriculum.get("name"),
        settings=_without_folders(_settings(folder, results)),
        dataset=dataset or " + ".join(_without_folders(data["labels"])),
        position=position,
        sources=_without_folders(data["sources"]),
        fingerprint=data["fingerprint"],
        task=_without_folders(results["task"]),
        score_type=results["score_type"],
        planned_updates=results["planned_updates"],
        seeds=[_compact(row, bool(curriculum)) for row in results["seeds"]],
    )
    return _checked(run)


def _place_in_sweep(folder: RunFolder) -> tuple[str | None, int | None]:
    with suppress(UserError), _expecting("a sweep's note", folder.cell_note):
        note = read_versioned(folder.cell_note)
        return str(note["dataset"]), int(note["position"])
    return None, None


def _settings(folder: RunFolder, results: dict[str, Any]) -> dict[str, Any]:
    """Those of run.json. A run trained from Python has none, and results.json holds the same for its parts."""
    parts = {"model": "settings", "data": "data_settings", "data.curriculum": "curriculum"}
    parts |= {"evaluation": "evaluation_settings"}
    settings = {f"{part}.{key}": value for part in parts for key, value in (results.get(parts[part]) or {}).items()}
    with suppress(UserError), _expecting("a run's settings", folder.identity):
        settings = dict(folder.read_identity())
    if precision := results.get("machine", {}).get("precision"):
        settings["model.precision"] = precision  # what `auto` came to
    ignored = tuple(f"{name}." for name in NOT_SETTINGS)
    return {key: value for key, value in settings.items() if not f"{key}.".startswith(ignored)}


def _checked(run: Run) -> Run:
    """Whatever passes can be pooled, tabled and drawn."""
    texts = run.method, run.algorithm, run.curriculum or "", run.dataset, run.fingerprint, *run.sources
    if not (run.seeds and run.planned_updates > 0 and all(isinstance(text, str) for text in texts)):
        raise ValueError("it needs names, seeds and planned updates")
    if not (isinstance(run.settings, dict) and isinstance(run.task, dict | None) and run.score_type in SCALES):
        raise ValueError("its settings, task or kind of score is of another form")
    if run.score_type and not run.task:
        raise ValueError("it has a kind of score and no task")
    for row in run.seeds:
        needed = ["seed", "updates", *(("score", "last_score") if run.task else ())]
        optional = [*SCORES.values(), "estimated_value", "logged_value", "value_diverged"]
        numbers = [*(row[key] for key in needed), *(row[key] for key in optional if row.get(key) is not None)]
        numbers += [number for curve in row["curves"].values() for at, value in curve for number in (at, value)]
        if not all(isinstance(number, int | float) for number in numbers):
            raise ValueError("a score or a count is not a number")
        if not isinstance(row.get("verdict", ""), str):
            raise ValueError("a verdict is not text")
        if not all(math.isfinite(row[key]) for key in needed) or not all(row["curves"].values()):
            raise ValueError("a score is not finite, or a curve is empty")
    return run


def _compact(row: dict[str, Any], has_curriculum: bool) -> dict[str, Any]:
    of_stages = ("share/", "curriculum/") if has_curriculum else ()  # which otherwise never change
    curves = {
        name: [[updates, float(f"{value:.{CURVE_DIGITS}g}")] for updates, value in curve]
        for name, curve in row["curves"].items()
        if curve and (name in MEASURES or name.startswith(of_stages))
    }
    return {key: value for key, value in row.items() if not isinstance(value, list)} | {"curves": curves}


def _without_folders(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_folders(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_folders(each) for each in value]
    return Path(value).name if isinstance(value, str) and value.startswith(("/", "~/")) else value


@contextmanager
def _expecting(content: str, path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError, OSError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{path} does not hold {content}: {cause}.") from error
