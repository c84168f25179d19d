"""Which rows are kept out of training. The choice is the same for every seed."""

import math
from typing import NamedTuple

import numpy as np

BLOCKS = 5
LONG = 0.1  # an episode with this share of all rows is too large to hold out or keep whole


class Split(NamedTuple):
    borders: np.ndarray  # of the pieces: the episodes' own, and any cuts
    training: np.ndarray  # the numbers of pieces
    held_out: np.ndarray


def by_episode(starts: np.ndarray, share: float) -> Split:
    count = len(starts) - 1
    held_out = min(math.ceil(share * count), count - 1)
    order = np.random.default_rng(0).permutation(count)
    return Split(starts, np.sort(order[held_out:]), np.sort(order[:held_out]))


def split(starts: np.ndarray, share: float) -> Split:
    """Whole episodes where there are enough, and else evenly spaced blocks of time."""
    rows = starts[-1]
    size = min(int(share * rows / BLOCKS), rows // BLOCKS - 1)
    if size < 1 or np.diff(starts).max() <= LONG * rows:
        return by_episode(starts, share)
    ends = rows * np.arange(1, BLOCKS + 1) // BLOCKS
    cuts = np.column_stack([ends - size, ends]).ravel()
    borders = np.union1d(starts, cuts)
    inside = np.searchsorted(cuts, borders[:-1], "right") % 2 == 1
    return Split(borders, np.flatnonzero(~inside), np.flatnonzero(inside))
