"""Whether far values are true events of the process, or a logger's codes."""

import numpy as np

from cuorl_lightning.data.assembly.outliers import VOID_IN_RANGES, Outliers
from cuorl_lightning.data.log import Log

# Widths of a void, in ranges of the ordinary values.
_FAR = 20
_VERY_FAR = 300
_ABSURD = 1e6
_LONGEST_BLIP = 20
_OFTEN, _RARE = 0.02, 0.1  # shares of the rows
_SEVERAL = 10


def is_true_reading(log: Log, field: str, column: np.ndarray, ends: np.ndarray, group: Outliers) -> bool:
    """In a column that varies, a jump to a fixed value and back is a code, however long it stays."""
    if _marks_episodes(group, ends):
        return True
    longest = np.diff(group.run_starts, append=len(group.places)).max()
    lasts = longest > _LONGEST_BLIP or len(group.run_starts) > max(5, _OFTEN * len(column))
    if group.is_varied:
        inside_run = np.flatnonzero(np.diff(group.places) == 1)
        return group.alike(inside_run, inside_run + 1) or group.void < (_VERY_FAR if lasts else _FAR)
    others, commanded = np.delete(column, group.places), field == "actions"
    is_sensor = log.account.period and not commanded  # one of coarse resolution often repeats its reading
    if _stillness(others) > (1 - _RARE if is_sensor else 0.5):
        return group.void < (_VERY_FAR if lasts and _has_few_levels(others) else _FAR)
    return bool(commanded and lasts and group.void < VOID_IN_RANGES)  # an operator may shut a valve at once


def is_doubtful_reading(column: np.ndarray, group: Outliers) -> bool:
    """So common a value may also be a state of the process, such as a pump that is off."""
    return len(group.places) > max(_LONGEST_BLIP, _RARE * len(column)) and group.void < _VERY_FAR


def lone_jump(column: np.ndarray) -> np.ndarray:
    """The rows with the rare value of a column that has two and is no flag. Nothing tells how far that is."""
    low, high = np.fmin.reduce(column), np.fmax.reduce(column)
    rare, usual = sorted((column == low, column == high), key=np.count_nonzero)
    is_jump = max(-low, high) > 1 and rare.mean() < _RARE and (rare | usual | np.isnan(column)).all()
    return np.flatnonzero(rare & is_jump)


def is_true_reward(log: Log, ends: np.ndarray, group: Outliers) -> bool:
    rewards, places, events = log.rows["rewards"], group.places, group.places[group.run_starts]
    if group.void < _FAR or _is_added_to_others(group) or _marks_episodes(group, ends):
        return True
    if group.void >= _ABSURD:
        return False
    endings = ends | log.rows["terminated"]
    lengths = np.diff(np.flatnonzero(endings), prepend=-1)
    early = log.rows["terminated"].copy()  # an episode that ends before the longest does so for a reason
    early[np.flatnonzero(endings)[:-1]] |= lengths[:-1] < lengths.max()
    if early[places].mean() > 0.5:
        return bool(len(events) > 1 or group.void < _VERY_FAR or np.count_nonzero(early) < _SEVERAL)
    plausible = _stillness(rewards) > 0.5 or (len(events) >= _SEVERAL and _has_few_levels(rewards))
    return _in_one_region(log, events) or (plausible and group.void < _VERY_FAR)


def is_doubtful_reward(log: Log, group: Outliers) -> bool:
    """A bonus or a penalty is also one far value in one row."""
    others_failed = np.isnan(log.states[group.places]).any(1) | np.isnan(log.rows["actions"][group.places]).any(1)
    return group.void < _ABSURD and not others_failed.all()


def _is_added_to_others(group: Outliers) -> bool:
    """A bonus on top of the usual reward varies with it. A few round numbers, such as -9999 and -9998, do not."""
    by_size = np.argsort(group.values)
    are_round = group.void >= _ABSURD or np.allclose(group.values, group.values.round(1), rtol=1e-7, atol=0)
    return group.alike(by_size[:-1], by_size[1:]) and (group.is_varied or not are_round)


def _stillness(column: np.ndarray) -> float:
    return np.count_nonzero(column[1:] == column[:-1]) / len(column)


def _has_few_levels(column: np.ndarray) -> bool:
    return len(np.unique(column)) < _SEVERAL


def _marks_episodes(group: Outliers, ends: np.ndarray) -> bool:
    """Whether most episodes begin, or end, with such a value."""
    at_border = max(np.count_nonzero(ends[group.places]), np.count_nonzero(ends[group.places - 1]))
    return bool(at_border > max(1, np.count_nonzero(ends) / 2))


def _in_one_region(log: Log, rows: np.ndarray) -> bool:
    """Whether these rows are closer together in some observation than chance would put them, as at a goal."""
    sample = log.observations[:: len(log) // 10_000 + 1]
    low, high = np.fmin.reduce(log.states[rows]), np.fmax.reduce(log.states[rows])
    share = 1 - ((sample < low) | (sample > high)).mean(axis=0).max() + 1 / len(sample)
    return len(rows) > 2 and bool(len(rows) * min(1, share) ** (len(rows) - 1) * sample.shape[1] < 1e-3)
