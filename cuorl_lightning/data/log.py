"""The rows of a source on their way to becoming a dataset."""

from dataclasses import dataclass, field

import numpy as np

from cuorl_lightning.data.account import Account
from cuorl_lightning.data.choices import Labels
from cuorl_lightning.data.memory import compact
from cuorl_lightning.data.origin import Origin

NO_NEXT = -1
FALSE_NEXT = -2  # logged but untrue, so that the following row cannot stand in for it either
_NUMBERS = ("observations", "actions", "tags")


@dataclass
class Log:
    """Each step of `assembly.assemble` changes these arrays in place."""

    states: np.ndarray  # each row's observation, then the logged next observations that are no row's
    rows: dict[str, np.ndarray]  # by field; "next_state" is an index into states, or NO_NEXT
    origin: Origin
    notes: list[str] = field(default_factory=list)
    source_rows: np.ndarray | None = None  # where each row was in the source, once they are reordered
    texts: list[str] = field(default_factory=list)  # what the codes in "labels" stand for; 0 is a blank
    action_labels: Labels = ()

    def __post_init__(self) -> None:
        self.account = Account(self.origin.name, len(self))
        self.rows |= {"ends": np.zeros(len(self), bool), "gaps": np.zeros(len(self), bool)}

    def __len__(self) -> int:
        return len(self.rows["actions"])

    @property
    def observations(self) -> np.ndarray:
        return self.states[: len(self)]

    @property
    def ends(self) -> np.ndarray:
        """The last rows of episodes, as far as they are known. Marked once the rows are in order, like the gaps."""
        return self.rows["ends"]

    @property
    def gaps(self) -> np.ndarray:
        """The rows after which some are missing."""
        return self.rows["gaps"]

    @property
    def logs_next(self) -> bool:
        """Whether the source has next observations of its own."""
        return bool((self.rows["next_state"] != NO_NEXT).any())

    def source_row(self, row: int) -> int:
        return int(row if self.source_rows is None else self.source_rows[row])

    def table(self, field: str) -> np.ndarray:
        """A [rows, columns] view of a field. For observations, that is all the states."""
        return self.states if field == "observations" else self.rows[field].reshape(len(self), -1)

    def tags(self) -> dict[str, np.ndarray]:
        """A view of each named column of numbers that is observed, commanded or used in an expression."""
        named = [(field, self.origin.names(field, self.table(field).shape[1])) for field in self.number_fields()]
        return {name: self.table(field)[:, index] for field, names in named for index, name in enumerate(names)}

    def number_fields(self) -> list[str]:
        return [field for field in _NUMBERS if field in ("observations", *self.rows)]

    def cell(self, field: str, row: int, index: int) -> str:
        """Where a number is in the source, and its value. For observations, `row` is an index into `states`."""
        values = self.table(field)
        value = f"{values[row, index]:.7g}".replace("nan", "blank or NaN")
        if row >= len(self):
            field, row = "next_observations", int(np.argmax(self.rows["next_state"] == row))
        return f"{self.origin.cell(field, self.source_row(row), int(index), values.shape[1])} is {value}"

    def keep(self, rows: np.ndarray, leaves_gaps: bool = True) -> None:
        """Takes out all rows but those of this mask. An episode that ended in one of them ends before it."""
        links = self.rows["next_state"]
        states = np.append(rows, np.ones(len(self.states) - len(self), bool))
        if self.logs_next:
            links[:] = np.where(links == NO_NEXT, NO_NEXT, np.cumsum(states)[links] - 1)
        if leaves_gaps:
            before = np.flatnonzero(rows[:-1] & ~rows[1:])
            flagged = self.rows["truncated"] | (self.rows["terminated"] & ("episode" not in self.rows))
            self.ends[before] |= np.logical_or.reduceat((self.ends | flagged) & ~rows, before)
            self.gaps[before], links[before] = True, NO_NEXT
        self.source_rows = compact(self._source_rows(), rows)
        self.states = _shrunk(self.states, states)
        self.rows |= {field: _shrunk(values, rows) for field, values in self.rows.items()}

    def reorder(self, order: np.ndarray) -> None:
        if np.all(order[1:] > order[:-1]):
            return
        for values in (self.observations, *self.rows.values()):
            for column in values.reshape(len(values), -1).T:  # one at a time, to spare a copy of the whole array
                column[:] = column[order]
        if self.logs_next:
            moved_to = np.append(np.arange(len(self.states)), NO_NEXT)
            moved_to[order] = np.arange(len(self))
            self.rows["next_state"] = moved_to[self.rows["next_state"]]
        self.source_rows = self._source_rows()[order]

    def _source_rows(self) -> np.ndarray:
        if self.source_rows is None:
            return np.arange(len(self), dtype=np.min_scalar_type(len(self)))
        return self.source_rows


def _shrunk(values: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Still the owner of its memory, so that it can be narrowed in place."""
    kept = compact(values, keep)
    if not values.flags.owndata:
        return kept.copy()
    values.resize(kept.shape, refcheck=False)
    return values
