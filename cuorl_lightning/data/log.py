"""The rows of a source on their way to becoming a dataset."""

from dataclasses import dataclass, field

import numpy as np

from cuorl_lightning.data.origin import Origin

NO_NEXT = -1


@dataclass
class Log:
    """Each step of `assembly.assemble` changes these arrays in place."""

    states: np.ndarray  # each row's observation, then the logged next observations that are no row's
    rows: dict[str, np.ndarray]  # by field; "next_state" is an index into states, or NO_NEXT
    origin: Origin
    notes: list[str] = field(default_factory=list)
    source_rows: np.ndarray | None = None  # where each row was in the source, once they are reordered

    def __len__(self) -> int:
        return len(self.rows["actions"])

    @property
    def observations(self) -> np.ndarray:
        return self.states[: len(self)]

    @property
    def logs_next(self) -> bool:
        """Whether the source has next observations of its own."""
        return bool((self.rows["next_state"] != NO_NEXT).any())

    def source_row(self, row: int) -> int:
        return int(row if self.source_rows is None else self.source_rows[row])

    def table(self, field: str) -> np.ndarray:
        """A [rows, columns] view of a field. For observations, that is all the states."""
        return self.states if field == "observations" else self.rows[field].reshape(len(self), -1)

    def cell(self, field: str, row: int, index: int) -> str:
        """Where a number is in the source, and its value. For observations, `row` is an index into `states`."""
        values = self.table(field)
        value = f"{values[row, index]:.7g}".replace("nan", "blank or NaN")
        if row >= len(self):
            field, row = "next_observations", int(np.argmax(self.rows["next_state"] == row))
        return f"{self.origin.cell(field, self.source_row(row), int(index), values.shape[1])} is {value}"

    def reorder(self, order: np.ndarray) -> None:
        if np.all(order[1:] > order[:-1]):
            return
        for values in (self.observations, *self.rows.values()):
            for column in values.reshape(len(values), -1).T:  # one at a time, to spare a copy of the whole array
                column[:] = column[order]
        moved_to = np.append(np.arange(len(self.states)), NO_NEXT)
        moved_to[order] = np.arange(len(self))
        self.rows["next_state"] = moved_to[self.rows["next_state"]]
        self.source_rows = order if self.source_rows is None else self.source_rows[order]
