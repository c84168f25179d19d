"""Finds the real resets in D4RL's AntMaze data, whose flags do not mark them."""

import numpy as np

_QUATERNION = slice(3, 7)
_ANKLES = slice(8, 15, 2)
_LONGEST_STEP = 1.0  # the ant covers about 0.3 in a step at full speed
_STRAIGHT = 0.11  # a reset leaves the ankles within 0.1 rad of zero, far outside the range they walk in


def is_antmaze(observations: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> bool:
    """Goes by content, so that every format gives the same episodes and no other robot's rows are touched."""
    if (observations.shape[1], actions.shape[1]) != (29, 8) or not (
        np.isin(rewards, (-1, 0, 1)) | np.isnan(rewards)
    ).all():
        return False
    sample = observations[:: max(1, len(observations) // 1000)]
    unit_quaternions = np.abs(np.linalg.norm(sample[:, _QUATERNION], axis=1) - 1) < 0.01
    bent_ankles = (np.abs(sample[:, _ANKLES]) > 0.3).all(axis=1)
    if unit_quaternions.mean() < 0.9 or bent_ankles.mean() < 0.8:
        return False
    start = observations[:10_000]  # in shuffled or thinned-out rows, a jump is no sign of a reset
    return bool(teleports(start[:-1], start[1:]).sum() < 0.2 * len(start))


def teleports(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where `after` cannot follow `before`. The ankles give away a reset that happens to land nearby."""
    jumped = np.hypot(after[:, 0] - before[:, 0], after[:, 1] - before[:, 1]) > _LONGEST_STEP
    return jumped | (_straight(after) & ~_straight(before))


def _straight(observations: np.ndarray) -> np.ndarray:
    ankles = observations[:, _ANKLES]
    return np.asarray(((ankles < _STRAIGHT) & (ankles > -_STRAIGHT)).all(axis=1))
