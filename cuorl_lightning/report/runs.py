"""Finds runs, and keeps of each what a report needs. An archive is a list of exactly that."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cuorl_lightning.errors import UserError
from cuorl_lightning.system.storage import atomic
from cuorl_lightning.training.run_folder import FORMAT_VERSION, RunFolder, read_versioned

# Seeds and compiling do not make another experiment, and the data is compared separately.
NOT_SETTINGS = ("seeds", "model.seeds", "model.compiled", "data.source", "data.env")
SCORES = {"fresh": "score", "selection": "selection_score", "last": "last_score"}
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
        return json.dumps([self.fingerprint, self.task], sort_keys=True)


def find_runs(paths: Sequence[Path]) -> tuple[list[Run], int]:
    """The finished runs in folders and archives, in the order of their sweeps, and how many are unfinished."""
    runs, unfinished = [], set()
    for path in paths:
        if path.is_dir():
            files = sorted(file for name in ("results.json", "run.json") for file in path.rglob(name))
            folders = dict.fromkeys(RunFolder(file.parent) for file in files if file.parent.suffix != ".partial")
            found = [_read_run(folder) for folder in folders if folder.results.exists()]
            runs += sorted(found, key=lambda run: (run.position is None, run.position))
            unfinished |= {folder.path.resolve() for folder in folders if not folder.results.exists()}
        elif path.is_file():
            runs += [_read_run(RunFolder(path.parent))] if path.name == "results.json" else _read_archive(path)
        else:
            raise UserError(f"There is no folder or archive {path}.")
    if not runs:
        waiting = f" {len(unfinished)} unfinished: repeat the `fit` or `sweep` command." if unfinished else ""
        raise UserError(f"There is no finished run in {', '.join(map(str, paths))}.{waiting}")
    return runs, len(unfinished)


def write_archive(runs: list[Run], path: Path) -> None:
    """One run per line, so that a new run is a small change under version control."""
    if path.exists():
        _read_archive(path)  # overwrites nothing but an archive
    lines = dict.fromkeys(json.dumps(asdict(run), separators=(",", ":")) for run in runs)
    with atomic(path) as draft:
        draft.write_text(f'{{"format_version":{FORMAT_VERSION},"runs":[\n' + ",\n".join(lines) + "\n]}\n")


def _read_archive(path: Path) -> list[Run]:
    with _expecting("an archive of runs", path):
        return [_checked(Run(**run)) for run in read_versioned(path)["runs"]]


def _read_run(folder: RunFolder) -> Run:
    with _expecting("the results of a run", folder.results):
        results, note = folder.read_results(), folder.cell_note
        data, curriculum = results["dataset"], results["curriculum"] or {}
        cell = read_versioned(note) if note.exists() else {}
        if folder.identity.exists():
            settings = read_versioned(folder.identity)["identity"]
        else:  # trained from Python, or copied without it
            parts = {"model": results["settings"], "data.curriculum": curriculum}
            settings = {f"{part}.{key}": value for part in parts for key, value in parts[part].items()}
        run = Run(
            method=results["method"],
            algorithm=results["algorithm"],
            curriculum=curriculum.get("name"),
            settings=_without_folders({key: value for key, value in settings.items() if key not in NOT_SETTINGS}),
            dataset=cell.get("dataset") or " + ".join(_without_folders(data["labels"])),
            position=cell.get("position"),
            sources=_without_folders(data["sources"]),
            fingerprint=data["fingerprint"],
            task=_without_folders(results["task"]),
            score_type=results["score_type"],
            planned_updates=results["planned_updates"],
            seeds=[_compact(row, bool(curriculum)) for row in results["seeds"]],
        )
        return _checked(run)


def _checked(run: Run) -> Run:
    texts = run.method, run.dataset, run.fingerprint
    if not (run.seeds and run.planned_updates > 0 and all(isinstance(text, str) for text in texts)):
        raise ValueError("it needs names, seeds and planned updates")
    for row in run.seeds:
        numbers = [row["seed"], row["updates"], *(row[key] if run.task else 0 for key in ("score", "last_score"))]
        numbers += [number for curve in row["curves"].values() for at, value in curve for number in (at, value)]
        if not all(isinstance(number, int | float) for number in (*numbers, row["selection_score"] or 0)):
            raise ValueError("a score or a count is not a number")
    return run


def _compact(row: dict[str, Any], has_curriculum: bool) -> dict[str, Any]:
    unused = ("loss/",) if has_curriculum else ("loss/", "share/", "curriculum/")  # which then never change
    curves = {
        name: [[updates, float(f"{value:.{CURVE_DIGITS}g}")] for updates, value in curve]
        for name, curve in row["curves"].items()
        if not name.startswith(unused)
    }
    return {key: value for key, value in row.items() if key != "scores"} | {"curves": curves}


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
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{path} does not hold {content}: {cause}.") from error
