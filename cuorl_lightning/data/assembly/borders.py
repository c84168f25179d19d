"""Decides where episodes end. Each function returns a mask of the last rows of episodes."""

import numpy as np

from cuorl_lightning.data.log import Log
from cuorl_lightning.data.memory import blocks


def find_ends(log: Log, first_rules: bool) -> np.ndarray:
    """Adds to the ends that ids, steps and start marks state."""
    terminated, flagged = log.rows["terminated"], log.ends | log.rows["truncated"]
    if "episode" in log.rows:
        return flagged
    if log.logs_next:
        return ends_by_continuity(_continues(log, first_rules) | log.gaps, terminated, flagged, log.notes)
    return flagged | ends_by_flags(terminated, log.notes)


def ends_by_flags(terminated: np.ndarray, notes: list[str]) -> np.ndarray:
    repeats = np.count_nonzero(terminated[1:] & terminated[:-1])
    if repeats and not terminated.all():
        notes.append(
            f"{repeats:,} terminal row(s) follow another and count as one-step episodes. "
            "If they continue a trajectory, add an episode column."
        )
    return terminated


def ends_by_continuity(
    continues: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    notes: list[str],
) -> np.ndarray:
    """An episode also ends where a row does not start from the next observation of the row before."""
    # One terminal that seems to continue proves nothing: many loggers store the reset observation after it.
    in_terminal_run = continues & np.append(terminated[1:], False) & ~terminated.all()
    flagged = truncated | (terminated & ~in_terminal_run)
    breaks = np.count_nonzero((~continues & ~flagged)[:-1])
    if breaks > np.count_nonzero(continues):
        notes.append(
            "Most rows do not start from the next observation of the row before. "
            "If the rows were shuffled, episodes and their returns mean nothing."
        )
        return flagged
    if breaks:
        notes.append(f"{breaks:,} episode(s) end with no flag, where the next observation is not the next row's.")
    return flagged | ~continues


def _continues(log: Log, first_rules: bool) -> np.ndarray:
    """Whether the following row starts from each row's next observation, within the rounding of a logger."""
    states, next_state = log.states, log.rows["next_state"]
    continues = next_state == np.arange(1, len(log) + 1)
    continues[-1] = False
    apart = np.flatnonzero(~continues[:-1])
    most = np.inf if first_rules else np.fmax.reduce(states) / 100 - np.fmin.reduce(states) / 100
    for part in blocks(len(apart), states.shape[1]):
        here, there = states[next_state[apart[part]]], states[apart[part] + 1]
        differs = np.abs(here - there) > np.minimum(1e-6 + 1e-4 * np.abs(there), most)  # a failed reading does not
        continues[apart[part]] = ~differs.any(axis=1)
    return continues
