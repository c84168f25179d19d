"""What each column of a table seems to hold, before anyone has said what it is for."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from cuorl_lightning.data.account import DATES, Trace
from cuorl_lightning.data.assembly.times import in_seconds, joined
from cuorl_lightning.data.columns import match
from cuorl_lightning.data.formats import sql
from cuorl_lightning.data.formats.arrow import to_numpy
from cuorl_lightning.data.formats.tables import open_table
from cuorl_lightning.data.options import ReadOptions

_MOST_CELLS = 2_000_000
_SAMPLE = 200


@dataclass(frozen=True)
class Survey:
    """Of the first rows of one file."""

    rows: int
    time_names: list[str]
    time: np.ndarray  # [rows, 2] seconds, with the day first and with the month first; NaN without a time
    numbers: dict[str, np.ndarray]  # NaN for a blank or text
    texts: dict[str, Counter[str]]

    @classmethod
    def of(cls, path: Path) -> Self:
        table, pieces = open_table(path, ReadOptions()), list[list[pa.Array]]()
        names = [name for name in table.names if name.strip() and table.names.count(name) == 1]
        for batch in table.batches(replace(table.origin, columns={"labels": names})) if names else ():
            pieces.append([column.cast(pa.string()) for column in batch["labels"]])
            if sum(len(piece[0]) for piece in pieces) * len(names) > _MOST_CELLS:
                break
        if not pieces:
            raise table.origin.error("there are no rows under named columns.")
        cells = {name: pa.concat_arrays([piece[index] for piece in pieces]) for index, name in enumerate(names)}
        rows, time_names = len(cells[names[0]]), list[str]()
        with sql.connect() as database:
            numbers = {name: to_numpy(sql.of_texts(database, "number", column)) for name, column in cells.items()}
            numbers = {name: values for name, values in numbers.items() if np.isfinite(values).mean() > 0.05}
            for name in (name for name in names if name not in numbers):
                time_names += [name] * bool(np.isfinite(sql.seconds_of(database, cells[name][:_SAMPLE])).mean() > 0.4)
            time_names = time_names[:2] or match(names, ReadOptions(), table.origin).get("time") or _counting(numbers)
            parts = [sql.seconds_of(database, cells[name]) for name in time_names]
        if len(parts) == 2 and np.fmin.reduce(np.fmin(*parts), axis=None) > DATES[0]:  # as in UTC and in local time
            del time_names[1:], parts[1:]
        texts = {name: Counter(cells[name].fill_null("").to_pylist()) for name in names if name not in numbers}
        return cls(
            rows,
            time_names,
            in_seconds(joined(parts)) if parts else np.full((rows, 2), np.nan),
            {name: values for name, values in numbers.items() if name not in time_names},
            {name: counts for name, counts in texts.items() if name not in time_names},
        )

    @property
    def likelier_reading(self) -> int:
        """The one that reads more dates, or else covers less time."""
        spans = np.nan_to_num(np.fmax.reduce(self.time) - np.fmin.reduce(self.time))
        return int(np.lexsort((spans, np.isnan(self.time).sum(axis=0)))[0])

    def trace(self) -> Trace:
        time = self.time[:, self.likelier_reading] if self.time_names else np.arange(self.rows, dtype=float)
        trace = Trace(time[np.isfinite(time)])
        trace.kept = trace.extremes(time, self.numbers, np.isfinite(time))
        return trace


def _counting(numbers: dict[str, np.ndarray]) -> list[str]:
    """The first column that rises like a count of seconds since 1970."""
    rising = (name for name, values in numbers.items() if (values[1:] > values[:-1]).mean() > 0.9)
    return [name for name in rising if DATES[0] < np.nanmedian(in_seconds(numbers[name])) < DATES[1]][:1]
