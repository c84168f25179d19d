"""Reads a time column as seconds."""

import numpy as np

from cuorl_lightning.data.log import Log
from cuorl_lightning.data.ordering import gaps_in

_MOST_UNREAD = 0.05


def as_seconds(values: np.ndarray) -> np.ndarray:
    """[rows, readings] from [rows, n] numbers, NumPy times or text."""
    if values.dtype.kind in "mM":
        return np.asarray((values - np.zeros((), values.dtype)) / np.timedelta64(1, "s"))
    if values.dtype.kind in "fiub":
        return values.astype(np.float64)
    import pyarrow as pa  # the table libraries are slow to import

    from cuorl_lightning.data.formats import arrow, sql

    with sql.connect() as database:
        texts = database.from_arrow(pa.table({"text": values.ravel().astype(str)}))
        return np.asarray(arrow.to_numpy(texts.project("seconds(text)").to_arrow_table()[0]))


def settle(log: Log, was_named: bool) -> None:
    """Leaves one number per row in the log's time, or removes a column that only has the name of one."""
    readings = log.rows.pop("time")
    unread = np.count_nonzero(~np.isfinite(readings), axis=0)
    time, column = readings[:, unread.argmin()], log.origin.column("time")
    known = np.isfinite(time)
    if unread.min() > _MOST_UNREAD * len(log):
        problem = f"{log.origin.cell('time', int(known.argmin()))} is neither a date nor seconds"
        if was_named:
            raise log.origin.error(f"{problem}. Write dates as in 2026-03-02 06:00:00.")
        log.notes.append(f"{problem}, so that column orders no rows.")
        return
    rival = readings[:, -1][known]
    if unread[0] == unread[-1] and (differ := rival != time[known]).any():
        same_order = np.array_equal(np.argsort(rival, kind="stable"), np.argsort(time[known], kind="stable"))
        if not (same_order and np.array_equal(gaps_in(rival), gaps_in(time[known]))):
            cell = log.origin.cell("time", int(np.flatnonzero(known)[differ.argmax()]))
            raise log.origin.error(
                f"{cell} could have the day or the month first. "
                "Write dates as in 2026-03-02, or keep the file's order with the column map {time: []}."
            )
    if not known.all():
        log.notes.append(f"{unread.min():,} row(s) have no time in {column}, and stay between their neighbours.")
        time = np.interp(np.arange(len(log)), np.flatnonzero(known), time[known])
    log.rows["time"] = np.ascontiguousarray(time)
