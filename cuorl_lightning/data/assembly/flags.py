"""Turns every convention for marking the ends of episodes into `terminated` and `truncated`."""

import numpy as np

from cuorl_lightning.data.log import Log


def merge(log: Log) -> None:
    """Gives the log both flags, whichever it came with. It keeps `done` only if one flag alone marks the ends."""
    rows, never = log.rows, np.zeros(len(log), bool)
    if "terminated" in log.origin.detected and not rows.keys() & {"truncated", "done", "terminal_state"}:
        rows["done"] = rows.pop("terminated")  # a lone flag marks every end, whatever its name
    if "terminal_state" in rows:
        rows["terminated"] = rows.get("terminated", never) | rows["terminal_state"]
    done = rows.pop("done", never) if "terminated" in rows or "truncated" in rows else rows.get("done", never)
    truncated = rows.get("truncated", never)
    terminated = rows.setdefault("terminated", done & ~truncated)
    rows["truncated"] = truncated | (done & ~terminated)


def time_limit(lengths: np.ndarray) -> int | None:
    """The greatest length, if most episodes have it or far more than have the lengths just below it."""
    longest = int(lengths.max(initial=0))
    at_limit, just_below = np.count_nonzero(lengths == longest), np.count_nonzero(lengths >= longest - 5)
    piled_up = at_limit >= 5 and at_limit > just_below - at_limit
    return longest if longest > 1 and at_limit > 1 and (at_limit > len(lengths) / 2 or piled_up) else None


def bootstrap_time_limits(log: Log, ends: np.ndarray, gaps: np.ndarray) -> None:
    """`done` is also set where time ran out, which is no end of the task."""
    lasts = np.flatnonzero(ends)
    lengths, done = np.diff(lasts, prepend=-1), log.rows["terminated"][lasts]
    if (limit := time_limit(lengths[done])) is None or done[lengths >= limit].mean() <= 0.5:
        return  # or most episodes that last as long have no flag
    timed_out = done & (lengths == limit)
    partial = np.diff(np.cumsum(gaps & ~ends)[lasts], prepend=0) > 0
    partial[0] = True  # the log may begin in the middle of an episode
    if (timed_out | partial)[done].all():
        timed_out = done
    log.rows["terminated"][lasts[timed_out]] = False
    column = log.origin.column("terminated" if "terminated" in log.origin.columns else "done")
    log.notes.append(
        f"{np.count_nonzero(timed_out):,} episode(s) are done at a time limit of {limit:,} steps, so values bootstrap "
        f"there. If the task itself ends there, name {column} as terminated in a column map."
    )


def end_at_terminal_states(log: Log, ends: np.ndarray) -> None:
    """In RLDS, a terminal row holds only the final observation, so the step before it is the one that terminates."""
    finals = np.flatnonzero(log.rows["terminal_state"] & ends & ~np.roll(ends, 1))
    if not log.logs_next and not np.nan_to_num(log.rows["rewards"][finals]).any():  # a reward shows a real step
        log.rows["terminated"][finals - 1], log.rows["terminated"][finals] = True, False
        log.rows["rewards"][finals] = 0
