"""When to stop: watch the first 1/e of the run, then take the first result that is as good as the best of those."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Verdict(NamedTuple):
    stop: bool
    threshold: float | None  # None while watching


def printed_rule(scores: Sequence[float], watched: int) -> Verdict:
    """Dual POR's rule: stop at the first score above all of the first `watched`."""
    if not 0 < watched < len(scores):
        return Verdict(False, None)
    threshold = max(scores[:watched])
    return Verdict(scores[-1] > threshold, threshold)


def guarded_rule(
    scores: Sequence[float], watched: int, window: int, tolerance: float, ceiling: float | None = None
) -> Verdict:
    """The same idea on means over a window, which must have left the floor and stopped rising.

    `tolerance` is a share of the range of all scores. A whole window at the ceiling stops at once, even while watching.
    """
    recent = scores[-window:]
    if ceiling is not None and len(recent) == window and min(recent) >= ceiling:
        return Verdict(True, ceiling)
    if not 0 < watched < len(scores) or len(scores) < 2 * window:
        return Verdict(False, None)
    means = np.convolve(scores, np.ones(window) / window, "valid")
    low, high = min(scores), max(scores)
    slack = tolerance * (high - low)
    threshold = float(means[: max(1, watched - window + 1)].max() - slack)
    # False for a flat curve and for one lucky evaluation; where the ceiling is known, also for a few lucky episodes.
    learned = min(recent) > (low + (high if ceiling is None else ceiling)) / 2
    levelled = means[-1] <= means[:-window].max() + slack
    near_best = means[-1] >= max(threshold, means.max() - slack)
    return Verdict(bool(learned and levelled and near_best), threshold)


def has_stalled(scores: Sequence[float], watched: int) -> bool:
    """Whether another whole watching period has passed without a reading as good as the best."""
    return len(scores) > watched and max(scores[-watched:]) < max(scores)


def watched_count(updates: Sequence[int], planned_updates: int) -> int:
    """How many of the readings taken at these updates fall in the watching period; at least one."""
    return max(1, sum(at <= planned_updates / math.e for at in updates))
