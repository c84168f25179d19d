"""Puts the rows in the order in which they happened, by episode id, step and time."""

import numpy as np

from cuorl_lightning.data.account import DATES
from cuorl_lightning.data.columns import is_surely_time
from cuorl_lightning.data.log import Log

_SHORT, _LONG = 0.75, 1.5  # in usual intervals


def drop_false_clock(log: Log) -> None:
    """A column called "time" may hold how long each step took, and one called "T" a temperature."""
    time = log.rows["time"]
    if is_surely_time(log.origin.columns["time"][-1]) or time.min() > DATES[0]:
        in_order = _mostly_rises(time) or _mostly_rises(time[::-1]) or time.min() == time.max()
    else:
        in_order = _is_even(np.abs(np.diff(time)))
    if not in_order and not _is_even(_sorted_intervals(time, log.rows.get("episode"))):
        log.notes.append(f"{log.origin.column('time')} does not run like a clock, so it orders no rows.")
        del log.rows["time"]


def put_in_order(log: Log) -> None:
    """Reorders the log, and marks the ends of episodes and the gaps in time that this reveals."""
    rows = log.rows
    if "time" in rows and all(_mostly_rises(rows[field][::-1]) for field in ("time", "step") if field in rows):
        log.reorder(np.arange(len(log))[::-1])
    if "time" in rows and "file" in rows:
        _order_files(log)
    ends = np.zeros(len(log), bool)
    if "episode" in rows:
        ends[:-1] = _group_episodes(log)
    else:
        if "time" in rows and (rows["time"][1:] < rows["time"][:-1]).any():
            log.reorder(_by_time(rows["time"], np.zeros(len(log), np.int64)))
        if "step" in rows:
            ends[:-1] = rows["step"][1:] < rows["step"][:-1]
    if "start" in rows:
        ends[:-1] |= rows["start"][1:]
    if "time" in rows:
        ends[:-1] |= rows["time"][1:] < rows["time"][:-1]
        log.gaps[:-1] = _gaps(np.diff(rows["time"]), ~ends[:-1])
    elif "file" in rows:
        ends[:-1] |= rows["file"][1:] != rows["file"][:-1]
    log.ends[:] = ends


def gaps_in(seconds: np.ndarray) -> np.ndarray:
    """For comparing two readings of a column: where time falls or jumps."""
    intervals = np.diff(seconds)
    return np.sign(intervals) * (1 + _gaps(np.abs(intervals), np.ones(len(intervals), bool)))


def _order_files(log: Log) -> None:
    """By their first times, since names such as 10.3.2026.csv do not sort."""
    file = log.rows["file"]
    firsts = np.flatnonzero(np.append(True, file[1:] != file[:-1]))
    lasts, order = np.append(firsts[1:], len(log)), np.argsort(log.rows["time"][firsts], kind="stable")
    log.reorder(np.concatenate([np.arange(firsts[index], lasts[index]) for index in order]))


def _group_episodes(log: Log) -> np.ndarray:
    episode, step, time = log.rows["episode"], log.rows.get("step"), log.rows.get("time")
    rank = _first_rows(episode)
    order = np.argsort(rank, kind="stable")
    if step is not None:
        by_step = np.lexsort((step, rank))
        if np.all((np.diff(step[by_step]) != 0) | (np.diff(rank[by_step]) != 0)):  # else an id is reused
            order = by_step
    elif time is not None:
        order = order[_by_time(time[order], rank[order])]
        if _take_turns(time[order], rank[order]):
            order = order[np.argsort(time[order], kind="stable")]
    log.reorder(order)
    # An id that comes back after a terminal row names a machine, or was reused by a later log.
    terminated = log.rows["terminated"]
    return np.asarray((np.diff(rank[order]) != 0) | (terminated[:-1] & ~terminated[1:] & (np.diff(order) > 1)))


def _take_turns(time: np.ndarray, rank: np.ndarray) -> bool:
    """Whether time runs forward in each episode, and each is over before another begins."""
    firsts = np.flatnonzero(np.diff(rank, prepend=-1))
    begins, ends = np.sort(time[firsts]), np.sort(time[firsts - 1])
    return bool((np.diff(time)[np.diff(rank) == 0] >= 0).all() and (begins[1:] > ends[:-1]).all())


def _first_rows(episode: np.ndarray) -> np.ndarray:
    """Numbers the episodes in the order of their first appearance."""
    firsts = np.flatnonzero(np.append(True, episode[1:] != episode[:-1]))
    _, seen_at, inverse = np.unique(episode[firsts], return_index=True, return_inverse=True)
    return np.repeat(seen_at[inverse], np.diff(firsts, append=len(episode)))


def _by_time(time: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Sorts each episode's rows, unless that would interleave stretches whose clock starts again."""
    within, unsorted = np.diff(rank) == 0, np.arange(len(time))
    before = np.diff(time)[within]
    if not (before < 0).any():
        return unsorted
    order = np.lexsort((time, rank))
    after = np.diff(time[order])[within]
    if np.count_nonzero(before > 0) > 1.5 * np.count_nonzero(before < 0):
        short = _SHORT * np.median(before[before > 0])
        return order if np.count_nonzero(after < short) <= np.count_nonzero(np.abs(before) < short) else unsorted
    return order if np.count_nonzero(after) > len(after) / 2 else unsorted


def _mostly_rises(values: np.ndarray) -> bool:
    return bool(np.count_nonzero(values[1:] > values[:-1]) > 1.5 * np.count_nonzero(values[1:] < values[:-1]))


def _sorted_intervals(time: np.ndarray, episode: np.ndarray | None) -> np.ndarray:
    return np.diff(np.sort(time) if episode is None else time[np.lexsort((time, _first_rows(episode)))])


def _is_even(intervals: np.ndarray) -> bool:
    usual = np.median(intervals) if len(intervals) else 0
    return bool(np.count_nonzero(np.abs(intervals - usual) < usual / 2) > 0.7 * len(intervals))


def _gaps(intervals: np.ndarray, within: np.ndarray) -> np.ndarray:
    """One missing row is a gap in a regular log; jitter and a slower stretch are not."""
    if not (positive := intervals[within & (intervals > 0)]).size:
        return np.zeros(len(intervals), bool)
    usual, long = np.quantile(positive, (0.5, 0.75), method="lower", overwrite_input=True)
    gaps = within & (intervals > max(_LONG * usual, usual + 8 * (long - usual)))
    places = np.flatnonzero(gaps)
    around = places + np.array([[-1], [1]])
    counts = (around >= 0) & (around < len(intervals)) & within.take(around, mode="clip")
    beside = np.where(counts, intervals.take(around, mode="clip"), np.inf).min(axis=0)
    gaps[places] = np.isinf(beside) | (intervals[places] > _LONG * beside)
    return np.asarray(gaps)
