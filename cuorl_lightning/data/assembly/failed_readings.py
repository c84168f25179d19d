"""Tells failed readings, such as a blank or a logger's 9999, from rare true events, and blanks them."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from cuorl_lightning.data.assembly import outliers
from cuorl_lightning.data.assembly.outliers import Outliers
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.options import FailedReadings

# Widths of a void, in ranges of the ordinary values.
_FAR = 20
_VERY_FAR = 300
_ABSURD = 1e6
_LONGEST_RUN = 20  # a value that stays for longer is a level, such as that of a shutdown
_MOST_OFTEN = 0.02  # and one that keeps coming back is a part of the process
_SEVERAL = 10
_WIDE = 8  # among more columns, a copy of one is faster to search and small beside the rest
_MOST_LOST = 0.5


def blank(log: Log, ends: np.ndarray, mode: FailedReadings, fields: Sequence[str]) -> str:
    """Turns every failed reading into NaN, and describes them. `ends` are the borders that the source states."""
    found = Counter[str]()
    path, borders = _in_time_order(log, ends)
    for field in fields:
        values = log.table(field)
        places, edges = (path, borders) if field == "observations" else (None, ends)
        for index in range(values.shape[1]):
            column = values[:, index] if places is None else values[:, index][places]
            column = np.ascontiguousarray(column) if values.shape[1] > _WIDE else column
            failed = ~np.isfinite(column)
            if mode != "keep":
                wild = _wild_rewards(log, ends, mode) if field == "rewards" else _wild_readings(column, edges)
                for group in wild:
                    failed[group.places] = True
                if log.account.period and field in ("observations", "tags"):  # a plant's sensors have inertia
                    failed[outliers.spikes(column, failed)] = True
            if (rows := np.flatnonzero(failed) if places is None else places[failed]).size:
                found[log.cell(field, int(rows[0]), index)] = len(rows)
                values[rows, index] = np.nan
                _record(log, log.origin.label(field, index, values.shape[1]).strip("'"), rows)
    named = [
        cell + (f", with {count - 1:,} more in that column" if count > 1 else "")
        for cell, count in found.most_common(5)
    ]
    others = [f"others in {len(found) - 5:,} more column(s)"] if len(found) > 5 else []
    return f"{found.total():,} failed reading(s): {'; '.join(named + others)}" if found else ""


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


def _wild_readings(column: np.ndarray, ends: np.ndarray) -> list[Outliers]:
    def is_true(group: Outliers) -> bool:
        inside_run = np.flatnonzero(np.diff(group.places) == 1)
        if group.alike(inside_run, inside_run + 1) or _marks_episodes(group, ends):
            return True
        longest = np.diff(group.run_starts, append=len(group.places)).max()
        if longest > _LONGEST_RUN or len(group.run_starts) > max(5, _MOST_OFTEN * len(column)):
            return group.void < _VERY_FAR
        return bool(group.void < _FAR and (_stands_still(column) or len(np.unique(group.values)) > 2))

    return outliers.find(column, is_true)


def _stands_still(column: np.ndarray) -> bool:
    return bool(np.count_nonzero(column[1:] == column[:-1]) > len(column) / 2)


def _marks_episodes(group: Outliers, ends: np.ndarray) -> bool:
    """Whether most episodes begin, or end, with such a value."""
    at_border = max(np.count_nonzero(ends[group.places]), np.count_nonzero(ends[group.places - 1]))
    return bool(at_border > max(1, np.count_nonzero(ends) / 2))


def _wild_rewards(log: Log, ends: np.ndarray, mode: FailedReadings) -> list[Outliers]:
    """A bonus or a penalty is also one far value in one row, so a reward that may be either is the user's to judge."""
    wild = outliers.find(log.rows["rewards"], partial(_is_event, log, ends))
    for group in wild if mode == "auto" else ():
        others_failed = np.isnan(log.states[group.places]).any(1) | np.isnan(log.rows["actions"][group.places]).any(1)
        if group.void < _ABSURD and not others_failed.all():
            more = f", like {len(group.places) - 1:,} more" if len(group.places) > 1 else ""
            raise log.origin.error(
                f"{log.cell('rewards', int(group.places[0]), 0)}{more}, far from every other reward. Set "
                'failed_readings to "keep" if that is a true bonus or penalty, or to "drop" to leave it out.'
            )
    return wild


def _is_event(log: Log, ends: np.ndarray, group: Outliers) -> bool:
    places, events = group.places, group.places[group.run_starts]
    by_size = np.argsort(group.values)
    if group.void < _FAR or group.alike(by_size[:-1], by_size[1:]) or _marks_episodes(group, ends):
        return True
    if group.void >= _ABSURD:
        return False
    endings = ends | log.rows["terminated"]
    lengths = np.diff(np.flatnonzero(endings), prepend=-1)
    early = log.rows["terminated"].copy()  # an episode that ends before the longest does so for a reason
    early[np.flatnonzero(endings)[:-1]] |= lengths[:-1] < lengths.max()
    if early[places].mean() > 0.5:
        return bool(len(events) > 1 or group.void < _VERY_FAR or np.count_nonzero(early) < _SEVERAL)
    plausible = len(events) >= _SEVERAL or _stands_still(log.rows["rewards"])
    return _in_one_region(log, events) or (plausible and group.void < _VERY_FAR)


def _in_one_region(log: Log, rows: np.ndarray) -> bool:
    """Whether these rows are closer together in some observation than chance would put them, as at a goal."""
    sample = log.observations[:: len(log) // 10_000 + 1]
    low, high = np.fmin.reduce(log.states[rows]), np.fmax.reduce(log.states[rows])
    share = 1 - ((sample < low) | (sample > high)).mean(axis=0).max() + 1 / len(sample)
    return len(rows) > 2 and bool(len(rows) * min(1, share) ** (len(rows) - 1) * sample.shape[1] < 1e-3)
