"""Finds the real resets in D4RL's AntMaze data, whose flags do not mark them."""

import numpy as np

from cuorl_lightning.data.log import FALSE_NEXT, NO_NEXT, Log
from cuorl_lightning.data.memory import blocks

_QUATERNION = slice(3, 7)
_ANKLES = slice(8, 15, 2)
_LONGEST_STEP = 1.0  # the ant covers about 0.3 in a step at full speed
_STRAIGHT = 0.11  # a reset leaves the ankles within 0.1 rad of zero, far outside the range they walk in


def split_at_resets(log: Log) -> bool:
    """If this is AntMaze data, ends its episodes at the resets and unlinks its teleports. Returns whether it is.

    The ant walks on through its terminals, and v0's timeouts drift away from the resets.
    """
    rows, observations = log.rows, log.observations
    if not _is_antmaze(observations, rows["actions"], rows["rewards"]):
        return False
    resets, flagged = np.append(_teleports(observations[:-1], observations[1:]), True), log.ends | rows["truncated"]
    if unflagged := np.count_nonzero((resets & ~flagged & ~rows["terminated"])[:-1]):
        log.notes.append(
            f"Dropped {unflagged:,} teleport(s) of the ant that no flag marks; "
            f"{np.count_nonzero(flagged & ~resets):,} timeout(s) were out of step with these resets."
        )
    log.ends[resets if unflagged else resets | flagged] = True
    for part in blocks(*observations.shape) if log.logs_next else ():
        following = rows["next_state"][part]
        following[_teleports(observations[part], log.states[following]) & (following != NO_NEXT)] = FALSE_NEXT
    return True


def _is_antmaze(observations: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> bool:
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
    return bool(_teleports(start[:-1], start[1:]).sum() < 0.2 * len(start))


def _teleports(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where `after` cannot follow `before`. The ankles give away a reset that happens to land nearby."""
    jumped = np.hypot(after[:, 0] - before[:, 0], after[:, 1] - before[:, 1]) > _LONGEST_STEP
    return jumped | (_straight(after) & ~_straight(before))


def _straight(observations: np.ndarray) -> np.ndarray:
    ankles = observations[:, _ANKLES]
    return np.asarray(((ankles < _STRAIGHT) & (ankles > -_STRAIGHT)).all(axis=1))
