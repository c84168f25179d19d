"""Reads a time column as seconds."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from cuorl_lightning.data.account import DATES
from cuorl_lightning.data.assembly.clock import runs_on
from cuorl_lightning.data.assembly.ordering import gaps_in
from cuorl_lightning.data.log import Log

_MOST_UNREAD = 0.05
_READINGS = {"time_day_first": 0, "time_month_first": -1}
_RECENT = (6e8, 4e9)  # 1989 to 2096, in seconds since 1970


def as_seconds(values: np.ndarray, database: Any = None) -> np.ndarray:
    """[rows, readings] from [rows, n] numbers, NumPy times or text."""
    if values.dtype.kind in "mM":
        return np.asarray((values - np.zeros((), values.dtype)) / np.timedelta64(1, "s"))
    if values.dtype.kind in "fiub":
        return values.astype(np.float64)
    import pyarrow as pa  # the table libraries are slow to import

    from cuorl_lightning.data.formats import sql

    with nullcontext(database) if database else sql.connect() as database:
        return sql.seconds_of(database, pa.array(values.ravel().astype(str)))


def joined(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The two readings of one column, or of a date and a time of day, from those of each."""
    first, last = (np.broadcast_to(each, (len(each), 2)) for each in (columns[0], columns[-1]))
    both_are_dates = np.minimum(first, last) > DATES[0]
    return np.array(first) if len(columns) == 1 else np.where(both_are_dates, np.maximum(first, last), first + last)


def settle(log: Log, key: str | None, dates_matter: bool) -> None:
    """Leaves one number per row in the log's time, or removes a column that only has the name of one."""
    readings = log.rows.pop("time")
    if key in _READINGS:
        readings = readings[:, _READINGS[key], None]
    unread = np.count_nonzero(~np.isfinite(readings), axis=0)
    time = readings[:, unread.argmin()]
    known = np.isfinite(time)
    if unread.min() > _MOST_UNREAD * len(log):
        problem = f"{log.origin.cell('time', int(known.argmin()))} is neither a date nor seconds"
        if key:
            raise log.origin.error(f"{problem}. Write dates as in 2026-03-02 06:00:00.")
        log.notes.append(f"{problem}, so that column orders no rows.")
        return
    if unread[0] == unread[-1] and (differ := (readings[:, -1] != time) & known).any():
        own, rival = time[known], readings[:, -1][known]
        same_order = np.array_equal(np.argsort(rival, kind="stable"), np.argsort(own, kind="stable"))
        if dates_matter or not (same_order and np.array_equal(gaps_in(rival), gaps_in(own))):
            names = list(log.origin.columns.get("time", ["NAME"]))
            raise log.origin.error(
                f"{log.origin.cell('time', int(differ.argmax()))} could have the day or the month first. In the column "
                f"map, write time_day_first: {names if names[1:] else names[0]} in place of time, or time_month_first."
            )
    log.rows["time"] = in_seconds(time)
    if not known.all():
        _settle_unknown(log, known)


def _settle_unknown(log: Log, known: np.ndarray) -> None:
    """In a running process such a row may be anything, as a row of totals is. Elsewhere, flags give it a place."""
    problem = f"{np.count_nonzero(~known):,} row(s) have no time in {log.origin.column('time')}"
    if runs_on(log) and "episode" not in log.rows:
        log.notes.append(f"{problem}, and are left out.")
        log.account.leave_out("have no time", ~known)
        log.keep(known, leaves_gaps=False)
    else:
        log.notes.append(f"{problem}, and stay between their neighbours.")
        log.rows["time"] = np.interp(np.arange(len(log)), np.flatnonzero(known), log.rows["time"][known])


def in_seconds(time: np.ndarray) -> np.ndarray:
    """A copy, in which milliseconds, microseconds or nanoseconds since 1970 are seconds."""
    latest = np.fmax.reduce(time, axis=None)
    return time / next((unit for unit in (1e3, 1e6, 1e9) if _RECENT[0] < latest / unit < _RECENT[1]), 1)
