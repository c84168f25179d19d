"""Whether the logged actions vary apart from the state. Where they do not, the log cannot show what others would do."""

import numpy as np

from cuorl_lightning.data.dataset import Dataset

_LAGS = 3
_WIDEST = 64
_MOST_ROWS = 20_000
_ROWS_PER_WEIGHT = 10


def variation(data: Dataset) -> list[dict[str, float | bool] | None]:
    """For each action, the root mean square of its moves, and of what a linear law leaves of it.

    The law knows the recent observations and actions, as a PID controller does. None where the log cannot tell.
    """
    width = data.observations.shape[1] + data.actions.shape[1]
    rows = np.arange(0, len(data), len(data) // _MOST_ROWS + 1)
    rows = rows[rows - data.episode_starts[np.searchsorted(data.episode_starts, rows, "right") - 1] >= _LAGS]
    if data.discrete or width > _WIDEST or not len(rows):
        return [None] * data.actions.shape[1]
    past = [values[rows - lag] for lag in range(1, _LAGS + 1) for values in (data.observations, data.actions)]
    known = np.concatenate([data.observations[rows], *past], axis=1, dtype=np.float64)
    return [_of_action(action[rows], action[rows - 1], known) for action in data.actions.T]


def _of_action(action: np.ndarray, before: np.ndarray, known: np.ndarray) -> dict[str, float | bool] | None:
    free = (action > action.min()) & (action < action.max())  # at its limits, no law is linear
    if np.count_nonzero(free) < _ROWS_PER_WEIGHT * known.shape[1]:
        return None
    known, target = (each - each.mean(axis=0) for each in (known[free], action[free].astype(np.float64)))
    known /= np.where((spreads := known.std(axis=0)) > 0, spreads, 1)
    weights = np.linalg.lstsq(known.T @ known, known.T @ target, rcond=1e-12)[0]
    left, spread = float(np.std(target - known @ weights)), float(target.std())
    move = float(np.sqrt(np.mean(np.square((action - before)[free], dtype=np.float64))))
    # The second case is a slow loop, whose moves are hardly larger than the rounding of its log.
    barely = left <= 0.1 * min(move, spread) or (left < 0.02 * spread and left < 0.5 * move)
    return {"unexplained": left, "move": move, "barely_varies": barely}
