"""Turns what the user gives as `source` into one dataset."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cuorl_lightning.data import Dataset
from cuorl_lightning.data.options import RULES, ActionKind, ColumnMap, FailedReadings, ReadOptions
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources.mixing import mix
from cuorl_lightning.sources.reading import read

Source = str | Path | Dataset

_SIZED = re.compile(r"(?P<source>.+)@(?P<size>\d[\d_]*(\.\d+)?([eE]\d)?)")


def load(
    source: Source | Sequence[Source],
    columns: ColumnMap | None = None,
    observation_keys: Sequence[str] | None = None,
    *,
    actions: ActionKind = "auto",
    failed_readings: FailedReadings = "auto",
    reward: str | None = None,
    where: str | None = None,
    baseline: str | None = None,
    rules: int = RULES,
) -> Dataset:
    """Loads a source, or mixes a list of them.

    Args:
        source: A dataset, a path, a Minari id, `d4rl:NAME` or `bundled:NAME`. The ending `@100000` keeps the first
            whole episodes, up to about that many transitions.
        columns: Which columns or arrays hold each field, in tables, NPZ and flat HDF5 files.
        observation_keys: The entries of dict observations to use, in order. By default all, alphabetically.
        actions: "continuous" or "discrete" settles what whole-number actions are.
        failed_readings: "keep" takes every finite value as true; "drop" also leaves out rewards that are in doubt.
        reward: For tables, an SQL expression, in which "next.NAME" and "previous.NAME" are cells of the rows beside.
        where: For tables, an SQL condition for the rows to keep. The others are gaps.
        baseline: For tables, an SQL condition for the rows that a verdict compares a policy with.
        rules: 1 reads as release 0.4.0 did, so that a run which it stored gets the data that it began with.
    """
    options = ReadOptions(columns, observation_keys, actions, failed_readings, rules, reward, where, baseline)
    if isinstance(source, Source):
        data = _load_one(source, options)
    else:  # a generator, so that the mix can free each source once it has copied it
        folders = zip(source, _telling_folders(source), strict=True)
        data = mix((_labelled(_load_one(item, options), folder) for item, folder in folders), not options.first_rules)
    if data.baseline is not None and not data.baseline.any():
        raise UserError(f"No row that is kept meets the baseline `{baseline}`.")
    return data


def without_size(source: str) -> str:
    sized = _SIZED.fullmatch(source)
    return without_size(sized["source"]) if sized and not Path(source).exists() else source


def _load_one(source: Source, options: ReadOptions) -> Dataset:
    if isinstance(source, Dataset):
        return source
    source = str(source)
    if not (sized := _SIZED.fullmatch(source)) or Path(source).exists():
        return read(source, options)
    data, size = _load_one(sized["source"], options), int(float(sized["size"]))
    if not 0 < size <= len(data):
        raise UserError(f"{source} asks for {size:,} transitions, but the source has {len(data):,}.")
    return data.head(size)


def _telling_folders(sources: Sequence[Source]) -> list[str]:
    """For files that share a name, the folder that tells them apart; otherwise an empty string."""
    paths = [Path("" if isinstance(source, Dataset) else str(source).rsplit("@", 1)[0]) for source in sources]
    stems = Counter(path.stem for path in set(paths))
    return [path.parent.name if stems[path.stem] > 1 and path.exists() else "" for path in paths]


def _labelled(data: Dataset, folder: str) -> Dataset:
    return replace(data, sources=(f"{folder}/{data.sources[0]}",)) if folder else data
