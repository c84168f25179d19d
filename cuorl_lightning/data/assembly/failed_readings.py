"""Blanks failed readings, such as a logger's 9999, and names them and the far values that stay."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from cuorl_lightning.data.assembly import events, outliers
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.options import FailedReadings
from cuorl_lightning.errors import UserError

_WIDE = 8  # among more columns, a copy of one is faster to search and small beside the rest
_MOST_LOST = 0.5


def blank(log: Log, ends: np.ndarray, mode: FailedReadings, fields: Sequence[str]) -> str:
    """Turns every failed reading into NaN, and describes them. `ends` are the borders that the source states."""
    found, kept = Counter[str](), Counter[str]()
    path, borders = _in_time_order(log, ends)
    for field in fields:
        values = log.table(field)
        places, edges = (path, borders) if field == "observations" else (None, ends)
        for index in range(values.shape[1]):
            column = values[:, index] if places is None else values[:, index][places]
            column = np.ascontiguousarray(column) if values.shape[1] > _WIDE else column
            failed = ~np.isfinite(column)
            if mode != "keep":
                wild, doubtful, true = _far_values(log, field, column, edges)
                if doubtful.size and mode == "auto":
                    raise _doubt(log, field, index, doubtful if places is None else places[doubtful])
                failed[wild] = True
                if log.account.period and field in ("observations", "tags"):  # a plant's sensors have inertia
                    failed[outliers.spikes(column, failed)] = True
                if (true := true[~failed[true]]).size:
                    kept[log.cell(field, int(true[0] if places is None else places[true[0]]), index)] = len(true)
            if (rows := np.flatnonzero(failed) if places is None else places[failed]).size:
                found[log.cell(field, int(rows[0]), index)] = len(rows)
                values[rows, index] = np.nan
                _record(log, log.origin.label(field, index, values.shape[1]).strip("'"), rows)
    if kept:
        log.notes.append(f"Kept {kept.total():,} far value(s) as true: {_cells(kept)}. Blank any that is not.")
    return f"{found.total():,} failed reading(s): {_cells(found)}" if found else ""


def report(log: Log, description: str, keep: np.ndarray, ends: np.ndarray, mode: FailedReadings) -> None:
    if not keep.any():
        raise log.origin.error(f"every row would be lost to {description}. Leave such a column out.")
    lost = np.count_nonzero(~keep & ~ends)  # a last row often goes anyway
    if lost > _MOST_LOST * len(log) and mode != "drop":
        raise log.origin.error(
            f"{lost:,} of {len(log):,} rows would be lost to {description}. Leave such a column out, or set "
            'failed_readings to "drop" to train on the other rows, or to "keep" if these numbers are true.'
        )
    log.notes.insert(0, f'Left gaps for {description}. If these numbers are true, set failed_readings to "keep".')


def _record(log: Log, column: str, rows: np.ndarray) -> None:
    log.account.failed_readings[column] += len(rows)
    if trace := log.account.trace:
        trace.failed[column] = np.unique(trace.spans(log.rows["time"][rows]))


def _in_time_order(log: Log, ends: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """Indices into the states, with each extra one after its row, and the last of each episode among them."""
    before_extra = np.flatnonzero(log.rows["next_state"] >= len(log))
    if not before_extra.size:
        return None, ends
    path = np.insert(np.arange(len(log)), before_extra + 1, log.rows["next_state"][before_extra])
    return path, np.insert(ends, before_extra, False)


def _far_values(log: Log, field: str, column: np.ndarray, ends: np.ndarray) -> list[np.ndarray]:
    """The places of the false ones, of the first group of those that is the user's to judge, and of the true."""
    if field == "rewards":
        wild, true = outliers.find(column, partial(events.is_true_reward, log, ends))
        doubtful = [group for group in wild if events.is_doubtful_reward(log, group)]
    else:
        wild, true = outliers.find(column, partial(events.is_true_reading, log, field, column, ends))
        doubtful = [group for group in wild if events.is_doubtful_reading(column, group)]
        jump = events.lone_jump(column)
        true = true or [outliers.Outliers(jump, column[jump])]
    none = np.empty(0, np.int64)
    return [np.concatenate([none, *(group.places for group in groups)]) for groups in (wild, doubtful[:1], true)]


def _doubt(log: Log, field: str, index: int, rows: np.ndarray) -> UserError:
    more = f", like {len(rows) - 1:,} more" if len(rows) > 1 else ""
    kind, event = ("reward", "bonus or penalty") if field == "rewards" else ("value", "state, such as a stop")
    return log.origin.error(
        f"{log.cell(field, int(rows[0]), index)}{more}, far from every other {kind}. Set "
        f'failed_readings to "keep" if that is a true {event}, or to "drop" to leave it out.'
    )


def _cells(counts: Counter[str]) -> str:
    named = [
        cell + (f", with {count - 1:,} more in that column" if count > 1 else "")
        for cell, count in counts.most_common(5)
    ]
    return "; ".join(named + [f"others in {len(counts) - 5:,} more column(s)"] * (len(counts) > 5))
