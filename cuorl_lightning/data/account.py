"""What became of a log's rows, for `inspect` to show."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from cuorl_lightning.data.memory import blocks

_BINS = 1500
DATES = (1e8, 1e10)  # seconds since 1970


class Trace:
    """Each tag's lowest and highest value in equal spans of time: all that a plot can show, at any length of log."""

    def __init__(self, time: np.ndarray) -> None:
        self.edges = np.linspace(time.min(), time.max(), min(_BINS, len(time) // 2 + 1) + 1)
        self.kept: dict[str, np.ndarray] = {}  # [2, spans], NaN where there is no value
        self.dropped: dict[str, np.ndarray] = {}
        self.failed: dict[str, np.ndarray] = {}  # the spans with a failed reading

    @property
    def has_dates(self) -> bool:
        return bool(DATES[0] < self.edges[0] < DATES[1])

    def spans(self, time: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], time, "right")

    def extremes(
        self, time: np.ndarray, tags: Mapping[str, np.ndarray], rows: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """Over the rows of this mask, or all."""
        rows = np.ones(len(time), bool) if rows is None else rows
        found = {name: np.full((2, len(self.edges) - 1), np.nan) for name in tags}
        for block in (block for block in blocks(len(time), 1) if rows[block].any()):
            spans = self.spans(time[block][rows[block]])
            firsts = np.flatnonzero(np.diff(spans, prepend=-1))
            for name, column in tags.items():
                for extreme, pick in zip(found[name], (np.fmin, np.fmax), strict=True):
                    pick.at(extreme, spans[firsts], pick.reduceat(column[block][rows[block]], firsts))
        return found


@dataclass
class Account:
    source: str = ""
    rows: int = 0
    transitions: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # rows, by the reason
    failed_readings: Counter[str] = field(default_factory=Counter)  # by column
    period: float | None = None  # this and the trace are for a log that only its clock divides
    trace: Trace | None = None

    def leave_out(self, reason: str, rows: np.ndarray) -> int:
        """Counts the rows of a mask, of which the reason is said."""
        if count := int(np.count_nonzero(rows)):
            self.left_out[reason] += count
        return count
