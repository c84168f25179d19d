"""Decides where episodes end. Each function returns a mask of the last rows of episodes."""

import numpy as np

from cuorl_lightning.data import antmaze
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.memory import blocks


def find_ends(log: Log) -> np.ndarray:
    """Marks the last row of each episode, after reordering the rows if episodes are interleaved."""
    rows, notes = log.rows, log.notes
    episode, step = rows.pop("episode", None), rows.pop("step", None)
    never = np.zeros(len(log), bool)
    done, truncated = rows.pop("done", never), rows.get("truncated", never)
    terminated = rows.setdefault("terminated", done & ~truncated)
    truncated = rows["truncated"] = truncated | (done & ~terminated)
    observations, ends = log.observations, np.zeros_like(truncated)
    if episode is not None:
        order, ends = group_episodes(episode, step)
        if order is not None:
            log.reorder(order)
            # An id that comes back after a terminal row names a machine, or was reused by a later log.
            ends[:-1] |= terminated[:-1] & ~terminated[1:] & (np.diff(order) > 1)
    elif step is not None:
        ends[:-1] = step[1:] < step[:-1]
    if antmaze.is_antmaze(observations, rows["actions"], rows["rewards"]):
        ends |= ends_in_antmaze(observations, terminated, ends | truncated, notes)
    elif episode is not None:
        ends |= truncated
    elif log.logs_next:
        ends = ends_by_continuity(log.states, rows["next_state"], terminated, ends | truncated, notes)
    else:
        ends |= ends_by_flags(terminated, truncated, notes)
    ends[-1] = True
    return ends


def ends_in_antmaze(
    observations: np.ndarray, terminated: np.ndarray, flagged: np.ndarray, notes: list[str]
) -> np.ndarray:
    """The ant walks on through its terminals, and v0's timeouts drift away from the resets."""
    resets = np.append(antmaze.teleports(observations[:-1], observations[1:]), True)
    unflagged = np.count_nonzero((resets & ~flagged & ~terminated)[:-1])
    if not unflagged:
        return resets | flagged
    notes.append(
        f"Dropped {unflagged:,} teleport(s) of the ant that no flag marks; "
        f"{np.count_nonzero(flagged & ~resets):,} timeout(s) were out of step with these resets."
    )
    return resets


def ends_by_flags(terminated: np.ndarray, truncated: np.ndarray, notes: list[str]) -> np.ndarray:
    repeats = np.count_nonzero(terminated[1:] & terminated[:-1])
    if repeats and not terminated.all():
        notes.append(
            f"{repeats:,} terminal row(s) follow another and count as one-step episodes. "
            "If they continue a trajectory, add an episode column."
        )
    return terminated | truncated


def ends_by_continuity(
    states: np.ndarray,
    next_state: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    notes: list[str],
) -> np.ndarray:
    """An episode also ends where a row does not start from the next observation of the row before."""
    continues = np.zeros(len(next_state), bool)
    for rows in blocks(len(next_state) - 1, states.shape[1]):
        here, there = states[next_state[rows]], states[1:][rows]
        same = (here == there).all(axis=1)
        same[~same] = np.isclose(here[~same], there[~same], rtol=1e-4, atol=1e-6).all(axis=1)
        continues[rows] = same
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


def group_episodes(episode: np.ndarray, step: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray]:
    """The row order that makes each episode contiguous (None if it already is), and the ends in that order."""
    firsts = np.flatnonzero(np.append(True, episode[1:] != episode[:-1]))
    _, seen_at, inverse = np.unique(episode[firsts], return_index=True, return_inverse=True)
    rank = np.repeat(seen_at[inverse], np.diff(firsts, append=len(episode)))  # episodes by first appearance
    order = None if len(seen_at) == len(firsts) else np.argsort(rank, kind="stable")
    if step is not None:
        by_step = np.lexsort((step, rank))
        if np.all((np.diff(step[by_step]) != 0) | (np.diff(rank[by_step]) != 0)):  # else an id is reused
            order = None if np.all(by_step[1:] > by_step[:-1]) else by_step
    rank = rank if order is None else rank[order]
    return order, np.append(rank[1:] != rank[:-1], True)
