"""Turns what the user gives as `source` into one dataset."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cuorl_lightning.data import Dataset, mix, read
from cuorl_lightning.data.columns import ColumnMap
from cuorl_lightning.data.dataset import ROW_FIELDS
from cuorl_lightning.errors import UserError

Source = str | Path | Dataset

_SIZED = re.compile(r"(?P<source>.+)@(?P<size>\d[\d_]*(\.\d+)?([eE]\d)?)")


def load(
    source: Source | Sequence[Source],
    columns: ColumnMap | None = None,
    observation_keys: Sequence[str] | None = None,
) -> Dataset:
    """Loads a source, or mixes a list of them.

    Args:
        source: A dataset, a path, a Minari id, `d4rl:NAME` or `bundled:NAME`. The ending `@100000` keeps the first
            whole episodes, up to about that many transitions.
        columns: Which columns or arrays hold each field, in tables, NPZ and flat HDF5 files.
        observation_keys: The entries of dict observations to use, in order. By default all, alphabetically.
    """
    if isinstance(source, Source):
        return _load_one(source, columns, observation_keys)
    # A generator, so that the mix can free each source once it has copied it.
    return mix(
        _labelled(_load_one(item, columns, observation_keys), folder)
        for item, folder in zip(source, _telling_folders(source), strict=True)
    )


def _load_one(source: Source, columns: ColumnMap | None, keys: Sequence[str] | None) -> Dataset:
    if isinstance(source, Dataset):
        return source
    source = str(source)
    if (sized := _SIZED.fullmatch(source)) and not Path(source).exists():
        return _shortened(_load_one(sized["source"], columns, keys), int(float(sized["size"])), source)
    if source.startswith("bundled:"):
        from cuorl_lightning.collect.bundled import ensure  # imports the simulator

        name = source.removeprefix("bundled:")
        return replace(read(ensure(name), columns, keys), sources=(name,))
    return read(source, columns, keys)


def _shortened(data: Dataset, size: int, source: str) -> Dataset:
    if not 0 < size <= len(data):
        raise UserError(f"{source} asks for {size:,} transitions, but the source has {len(data):,}.")
    fields = vars(data.head(size))
    del data  # so that each array of the whole source is freed as soon as its head is copied
    for field in ROW_FIELDS:
        fields[field] = fields[field].copy()
    return Dataset(**fields)


def _telling_folders(sources: Sequence[Source]) -> list[str]:
    """For files that share a name, the folder that tells them apart; otherwise an empty string."""
    paths = [Path("" if isinstance(source, Dataset) else str(source).rsplit("@", 1)[0]) for source in sources]
    stems = Counter(path.stem for path in set(paths))
    return [path.parent.name if stems[path.stem] > 1 and path.exists() else "" for path in paths]


def _labelled(data: Dataset, folder: str) -> Dataset:
    return replace(data, sources=(f"{folder}/{data.sources[0]}",)) if folder else data
