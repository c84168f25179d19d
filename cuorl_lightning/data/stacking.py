"""Gathers data that arrives in pieces, such as episodes or batches of a table, without holding it twice."""

from collections.abc import Mapping

import numpy as np

from cuorl_lightning.data.log import NO_NEXT, Log
from cuorl_lightning.data.memory import require_memory
from cuorl_lightning.data.origin import Origin

FLAGS = ("terminated", "truncated", "done", "start", "terminal_state")
_MEASURED = ("observations", "actions", "rewards", "tags")
_VECTORS = ("observations", "next_observations", "actions", "tags", "labels", "choices", "time")


class Stack:
    """Takes pieces of [rows, columns] arrays by field. A next observation is stored only if no row holds it."""

    def __init__(self, expected_rows: int, origin: Origin) -> None:
        self.rows, self.origin = 0, origin
        self._expected_rows = expected_rows
        self._arrays: dict[str, _Growing] = {}
        self._extra_states = _Growing(0)

    def append(self, piece: Mapping[str, np.ndarray]) -> None:
        count, observation_size = piece["observations"].shape
        if not count:
            return
        if not self.rows or self.rows + count > self._expected_rows:
            rows = max(self.rows + count, self._expected_rows)
            require_memory(rows, observation_size, piece["actions"].shape[1], self.origin)
        for field, values in piece.items():
            width = observation_size if field == "next_observations" else values.shape[1] if field in _VECTORS else 1
            if values.shape[1] != width:
                column = self.origin.column(field)
                raise self.origin.error(f"{column} has {values.shape[1]} values per row; {field} needs {width}.")
        columns = {field: self._typed(field, values) for field, values in piece.items()}
        following = columns.pop("next_observations", None)
        columns["next_state"] = self._link(columns["observations"], following)
        for field, values in columns.items():
            self._arrays.setdefault(field, _Growing(self._expected_rows)).append(values)
        self.rows += count

    def finish(self) -> Log:
        if not self.rows:
            raise self.origin.error("there are no rows.")
        states = self._arrays.pop("observations")
        if self._extra_states.length:
            states.append(self._extra_states.take())
        rows = {field: array.take() for field, array in self._arrays.items()}
        if (extra := rows["next_state"] < NO_NEXT).any():
            rows["next_state"][extra] = self.rows + NO_NEXT - 1 - rows["next_state"][extra]
        return Log(states.take(), rows, self.origin)

    def _typed(self, field: str, values: np.ndarray) -> np.ndarray:
        values = values if field in _VECTORS else values[:, 0]
        if field in FLAGS:
            if (wrong := np.flatnonzero((values != 0) & (values != 1))).size:
                place, value = self.origin.cell(field, self.rows + int(wrong[0])), str(values[wrong[0]])
                raise self.origin.error(
                    f"{place} is {value.replace('nan', 'NaN')}; a flag must be 0 or 1.{self.origin.way_out(field)}"
                )
            return values.astype(bool)
        if field == "step" and (blank := np.flatnonzero(values != values)).size:
            place = self.origin.cell(field, self.rows + int(blank[0]))
            raise self.origin.error(f"{place} holds no number; every row needs its step.{self.origin.way_out(field)}")
        if field.removeprefix("next_") in _MEASURED:
            return values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64, copy=False)
        return values

    def _link(self, observations: np.ndarray, following: np.ndarray | None) -> np.ndarray:
        """Each row's next state. Until the number of rows is known, the extra ones count down from NO_NEXT."""
        if following is None:
            return np.full(len(observations), NO_NEXT, np.int8)
        extra = np.flatnonzero(np.append(~identical(following[:-1], observations[1:]), True))
        links = self.rows + 1 + np.arange(len(observations))
        links[extra] = NO_NEXT - 1 - self._extra_states.length - np.arange(len(extra))
        self._extra_states.append(following[extra])
        return links


def identical(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Which rows can stand for each other. The sign of a zero counts, since it changes a fingerprint."""
    return np.asarray(((first == second) & (np.signbit(first) == np.signbit(second))).all(axis=1))


class _Growing:
    """An array that grows at the end. Pages that are reserved but never written cost no memory."""

    def __init__(self, expected: int) -> None:
        self.length, self._expected = 0, expected
        self._array = np.empty(0)

    def append(self, values: np.ndarray) -> None:
        end = self.length + len(values)
        if not self.length:
            self._array = np.empty((max(end, self._expected), *values.shape[1:]), values.dtype)
        elif not np.can_cast(values.dtype, self._array.dtype):
            self._array = self._array.astype(np.result_type(values.dtype, self._array.dtype))
        if end > len(self._array):
            self._array.resize((end + end // 16, *values.shape[1:]), refcheck=False)
        self._array[self.length : end] = values
        self.length = end

    def take(self) -> np.ndarray:
        """Hands the array over, and keeps no hold on its memory."""
        array, self._array = self._array, np.empty(0)
        array.resize((self.length, *array.shape[1:]), refcheck=False)
        return array
