"""Keeps the arrays of a source that is slow to parse, until the source changes."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cuorl_lightning.data.dataset import ARRAY_FIELDS, Dataset
from cuorl_lightning.data.memory import require_memory
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin
from cuorl_lightning.system.storage import cache_dir, cache_entry

FORMAT_VERSION = 3  # raise it when the same source would give other arrays or notes
_TEXT_FIELDS = ("sources", "observation_keys", "notes", "observation_names", "action_names")


def cached(folder: Path, options: ReadOptions, parse: Callable[[], Dataset]) -> Dataset:
    """The result of `parse`, without `env` and `reference_returns` if it comes from the cache."""
    source = _digest([str(folder.resolve()), repr(options)])
    path = cache_dir() / "parsed" / f"{source}-{_digest([FORMAT_VERSION, _file_stamps(folder)])}.npz"
    with suppress(Exception):  # absent, or damaged, for which NumPy and zipfile have many kinds of error
        return _load(path, Origin(str(folder)))
    data = parse()
    with suppress(OSError):  # a full or read-only cache costs only time
        for outdated in path.parent.glob(f"{source}-*.npz"):
            outdated.unlink(missing_ok=True)
        with cache_entry(path) as draft:
            if draft is not None:
                _save(data, draft)
    return data


def _save(data: Dataset, path: Path) -> None:
    header = {field: getattr(data, field) for field in _TEXT_FIELDS}
    header["discrete"] = data.discrete
    header["sizes"] = (*data.observations.shape, data.actions.shape[1])
    np.savez(path, header=json.dumps(header), **{field: getattr(data, field) for field in ARRAY_FIELDS})


def _load(path: Path, origin: Origin) -> Dataset:
    with path.open("rb") as handle, np.load(handle, allow_pickle=False) as file:
        header = json.loads(file["header"].item())
        rows, observation_size, action_size = header["sizes"]
        require_memory(rows, observation_size, action_size, origin)
        text: dict[str, Any] = {field: tuple(header[field]) for field in _TEXT_FIELDS}
        return Dataset(**{field: file[field] for field in ARRAY_FIELDS}, **text, discrete=header["discrete"])


def _file_stamps(folder: Path | str) -> list[tuple[str, int, int, int]]:
    stamps = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir():
            stamps += _file_stamps(entry.path)
        else:
            status = entry.stat()
            stamps.append((entry.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return stamps


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
