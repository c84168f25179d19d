"""Finds the columns that hold a position, in data that pays for reaching one place."""

import numpy as np

from cuorl_lightning.data.dataset import Dataset

SAMPLED_ROWS = 100_000
LEAST_CROSSING = 20  # fast steps, from one end of a column's range to the other
MOST_STRAYS = 10  # unpaid rows in the box around the goal, for each paid one


def find_position(data: Dataset) -> tuple[int, ...]:
    """The two or three slow columns that decide the reward, or none if the data is no maze with one goal."""
    paid = data.rewards == data.rewards.max()
    if not 0 < paid.mean() < 0.5 or np.ptp(data.rewards[~paid]):
        return ()
    stride = len(data) // SAMPLED_ROWS + 1
    rows = np.flatnonzero(~paid)[::stride]
    places, goals = data.observations[rows], data.states[data.next_state[paid]]
    steps = np.quantile(np.abs(data.states[data.next_state[rows]] - places), 0.95, axis=0)
    slow = np.flatnonzero(np.ptp(places, axis=0) > LEAST_CROSSING * steps).tolist()
    low, high = np.quantile(goals, [0.02, 0.98], axis=0)
    within = (places >= low) & (places <= high)
    position: list[int] = []
    strays = np.ones(len(rows), bool)
    while slow and len(position) < 3:
        column = min(slow, key=lambda each: (np.count_nonzero(within[strays, each]), within[:, each].sum()))
        left = strays & within[:, column]
        decides = within[:, column].mean() < 0.5 if len(position) < 2 else paid.sum() < stride * strays.sum() / 3
        if not decides:
            break
        position.append(slow.pop(slow.index(column)))
        strays = left
    found = len(position) >= 2 and stride * strays.sum() <= MOST_STRAYS * paid.sum()
    return tuple(sorted(position)) if found else ()
