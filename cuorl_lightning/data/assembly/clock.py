"""A log that only its clock divides, as a historian exports it: repeated rows, clock changes and uneven periods."""

import numpy as np

from cuorl_lightning.data.log import Log

_MOST_SHARED = 0.25  # if more rows share their time with the one before, the clock is coarse or starts again
_SHORTEST, _LONGEST = 0.5, 1.5  # in periods
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def runs_on(log: Log) -> bool:
    """Whether this is the record of a running process, in which nothing but time and batch ids marks episodes."""
    rows = log.rows
    marked = {"step", "start"} & rows.keys() or rows["terminated"].any() or rows["truncated"].any() or log.logs_next
    return "time" in rows and not marked


def drop_repeats(log: Log) -> None:
    """Rows with the time and the values of an earlier one, as where two exports overlap."""
    time = log.rows["time"]
    if (time[1:] > time[:-1]).all():
        return
    shared = np.sort(time)
    shared = shared[1:][shared[1:] == shared[:-1]]
    if not shared.size:
        return
    rows = np.flatnonzero(shared.take(np.searchsorted(shared, time), mode="clip") == time)
    digest = np.zeros(len(rows), np.uint64)
    for field in {"observations", "actions", "rewards", "episode"} & {"observations", *log.rows}:
        for column in log.table(field).T:
            values = column[rows].astype(np.float64) if column.dtype.kind in "fiu" else _codes(column[rows])
            digest = (digest ^ (digest >> np.uint64(29)) ^ values.view(np.uint64)) * _MIXER
    order = np.lexsort((digest, time[rows]))
    repeats = np.zeros(len(log), bool)
    repeats[rows[order][1:][(np.diff(time[rows[order]]) == 0) & (np.diff(digest[order]) == 0)]] = True
    if len(shared) - np.count_nonzero(repeats) > _MOST_SHARED * np.count_nonzero(~repeats):
        return  # at rest, such a clock gives equal rows that are all true
    if count := log.account.leave_out("repeat another row", repeats):
        log.notes.append(f"{count:,} row(s) repeat another, with the same time and values, and are read once.")
        log.keep(~repeats, leaves_gaps=False)


def keep_one_period(log: Log, strict: bool) -> None:
    """A step must always mean the same time, so any other interval between the ordered rows becomes a gap."""
    time, within, column = log.rows["time"], ~log.ends[:-1], log.origin.column("time")
    intervals = np.diff(time)
    if not (within & (intervals > 0)).any():
        return
    shared = within & (intervals == 0)
    parts = np.array_split(shared, min(10, len(shared) // 4 + 1))
    if shared.mean() > _MOST_SHARED and all(part.any() for part in parts):  # and not just in one repeated hour
        _refuse_interleaved(log, int(shared.argmax()), round(len(log) / np.count_nonzero(intervals)))
        log.notes.append(f"Many rows share their time in {column}, so they keep the file's order.")
        return
    if 0 < np.count_nonzero(falls := intervals < 0) < 3 and "episode" not in log.rows:
        cell = log.origin.cell("time", log.source_row(int(falls.argmax()) + 1))
        log.notes.append(f"Time goes back at {cell}, as when summer time ends. An episode ends there.")
    period = float(np.quantile(intervals[within & ~shared], 0.5, method="lower", overwrite_input=True))
    uneven = within & ((intervals < _SHORTEST * period) | (intervals > _LONGEST * period))
    if np.count_nonzero(uneven) > np.count_nonzero(within) / 2:
        low, high = np.quantile(intervals[within], (0.1, 0.9))
        problem = f"{column} has no steady period: most intervals lie anywhere from {low:.3g} to {high:.3g}"
        if strict:
            raise log.origin.error(
                f"{problem}. Export the log at a fixed period, or take each row as a step with the map {{time: []}}."
            )
        log.notes.append(f"{problem}. Each row is taken as one step.")
        return
    log.account.period = period
    log.gaps[:-1] = uneven
    if shared.any():
        _drop_rivals(log, shared)


def _drop_rivals(log: Log, shared: np.ndarray) -> None:
    """Nothing tells which of two rows with one time is true, or in which pass of a repeated hour it belongs."""
    rivals = np.append(shared, False) | np.append(False, shared)
    first = log.origin.cell("time", log.source_row(int(rivals.argmax())))
    if rivals.mean() > 0.75:
        raise log.origin.error(f"most rows share their time with a row of other values, from {first} on.")
    count = log.account.leave_out("share their time with a different row", rivals)
    log.notes.append(
        f"{count:,} rows share their time with a row of other values, as in the hour when summer time ends, and are "
        f"left out. The first is {first}."
    )
    log.keep(~rivals)


def _refuse_interleaved(log: Log, first: int, rows_per_time: int) -> None:
    """Under a coarse clock a row is nearest to the one before it. If machines take turns, to its own last row."""
    sample = log.observations[:10_000]
    if 1 < rows_per_time < len(sample):
        near, far = (np.nansum(np.abs(sample[lag:] - sample[:-lag]), axis=0) for lag in (1, rows_per_time))
        if (far < near / 3).any():
            raise log.origin.error(
                f"{log.origin.cell('time', log.source_row(first))} and most other times have {rows_per_time} rows, "
                "which seem to come from different machines. Name the column that tells them apart as episode."
            )


def _codes(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1].astype(np.float64)
