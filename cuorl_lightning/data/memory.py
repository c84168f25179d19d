"""Keeps loading near the size of the data itself, and refuses data that cannot fit."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from cuorl_lightning.data.origin import Origin

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_BLOCK_VALUES = 1 << 20


def memory_limit() -> float:
    limits = [float("inf")]
    with suppress(AttributeError, ValueError):  # Windows has no sysconf
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(path).read_bytes()))
    return min(limits)


def require_memory(rows: int, observation_size: int, action_size: int, origin: Origin) -> None:
    needed, limit = rows * (4 * (observation_size + action_size + 1) + 10), memory_limit()
    if needed > 0.9 * limit:
        raise origin.error(
            f"{rows:,} rows need {needed / 1e9:,.1f} GB of memory and this machine has {limit / 1e9:,.1f} GB. "
            "Use fewer episodes or fewer observation columns."
        )


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices that cover the rows, each small enough that its temporary arrays do not matter."""
    step = max(1, _BLOCK_VALUES // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def compact(values: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """`values[keep]`, in place."""
    if keep.all():
        return values
    count = 0
    for rows in blocks(len(values), values[0].size):
        kept = values[rows][keep[rows]]
        values[count : count + len(kept)] = kept
        count += len(kept)
    return values[:count]
