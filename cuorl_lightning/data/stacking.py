"""Gathers data that arrives in pieces, such as episodes or batches of a table, without holding it twice."""

import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cuorl_lightning.data import checks
from cuorl_lightning.data.arrays import from_arrays
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.memory import require_memory
from cuorl_lightning.data.observations import Joined, choose_keys, join
from cuorl_lightning.data.origin import Origin


class Stack:
    """Arrays that grow at the end. Pages that are reserved but never written cost no memory."""

    def __init__(self, expected_rows: int, origin: Origin) -> None:
        self.rows = 0
        self._expected_rows, self._origin = expected_rows, origin
        self._arrays: dict[str, np.ndarray] = {}

    def append(self, piece: Mapping[str, np.ndarray]) -> None:
        end = self.rows + len(piece["rewards"])
        if not self._arrays:
            sizes = piece["observations"].shape[1], piece["actions"].shape[1]
            require_memory(self._expected_rows, *sizes, self._origin)
            for field, values in piece.items():
                dtype = values.dtype if field in ("episode", "step") else np.dtype(np.float32)
                self._arrays[field] = np.empty((self._expected_rows, *values.shape[1:]), dtype)
        for field, array in self._arrays.items():
            if end > len(array):
                array.resize((end + end // 16, *array.shape[1:]), refcheck=False)
            with np.errstate(over="ignore"):  # from_arrays reports the infinity, with its place
                array[self.rows : end] = piece[field]
        self.rows = end

    def arrays(self) -> dict[str, Any]:
        if not self.rows:
            raise self._origin.error("there are no rows.")
        return {field: array[: self.rows] for field, array in self._arrays.items()}


def from_episodes(
    episodes: Iterable[tuple[str, Mapping[str, Any]]], rows: int, observation_keys: Sequence[str] | None, name: str
) -> Dataset:
    """Reads (label, arguments of `from_arrays`) per episode. T + 1 observations include the final one."""
    stack, labels, starts = Stack(rows, Origin(name)), list[str](), list[int]()
    keys, names, widths = observation_keys or (), tuple[str, ...](), dict[str, int]()
    for label, episode in episodes:
        origin = Origin(f"{name}, {label}")
        keys = choose_keys(episode["observations"], keys, origin)
        columns = {
            field: join(values, keys, origin) if field.endswith("observations") else Joined({field: values}, origin)
            for field, values in episode.items()
        }
        if columns["actions"].dtype.kind != "f":
            raise origin.error(checks.DISCRETE_ACTIONS)
        names = names or (columns["observations"].names() if keys else ())
        piece = {field: column[:] for field, column in columns.items()}
        steps = len(piece["rewards"])
        if len(piece["observations"]) == steps + 1 and "next_observations" not in piece:
            piece["observations"], piece["next_observations"] = piece["observations"][:-1], piece["observations"][1:]
        widths = widths or {field: values.shape[1] for field, values in piece.items()}
        for field in widths | piece:
            found, expected = piece[field].shape if field in piece else None, (steps, widths.get(field))
            if found != expected:
                raise origin.error(
                    f"{field!r} has the shape {found}; its rewards and the other episodes imply {expected}."
                )
        labels.append(label)
        starts.append(stack.rows)
        stack.append(piece | {"episode": np.full(steps, len(labels), np.int32)})

    def place(row: int) -> str:
        index = bisect.bisect_right(starts, row) - 1
        return f"{labels[index]}, row {row - starts[index]}"

    origin = Origin(name, {"observations": names} if names else {}, place)
    return replace(from_arrays(**stack.arrays(), name=origin, copy=False), observation_keys=tuple(keys))
