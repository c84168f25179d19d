"""Pairs each row with its next observation, and drops the rows that need one and have none."""

from typing import Any, NamedTuple

import numpy as np

from cuorl_lightning.data.dataset import starts_of
from cuorl_lightning.data.log import FALSE_NEXT, NO_NEXT, Log
from cuorl_lightning.data.memory import blocks, compact
from cuorl_lightning.data.stacking import identical


class Links(NamedTuple):
    following: np.ndarray  # each row's next state, or NO_NEXT
    keep: np.ndarray  # the rows that make a transition
    breaks: np.ndarray  # the rows that hold a failed reading, or lead to one


def link(log: Log, ends: np.ndarray, gaps: np.ndarray) -> Links:
    """No transition touches a failed reading."""
    following, failed_states = _next_states(log, ends | gaps), _with_nan(log.states)
    leads_to_failed = failed_states[following] & (following != NO_NEXT)
    following[leads_to_failed] = NO_NEXT
    failed = failed_states[: len(log)] | _with_nan(log.table("actions")) | _with_nan(log.table("rewards"))
    return Links(following, ((following != NO_NEXT) | log.rows["terminated"]) & ~failed, failed | leads_to_failed)


def gather(log: Log, ends: np.ndarray, gaps: np.ndarray, links: Links) -> dict[str, Any]:
    """The arrays of a `Dataset`, in the log's own memory. A gap splits an episode; each part has the whole's return."""
    following, keep, breaks = links
    if not keep.any():
        raise log.origin.error(
            "no row has a next observation, since every episode is one row long. Check the end flags."
        )
    own, terminated, has_next = np.arange(len(log)), log.rows["terminated"], following != NO_NEXT
    episodes, parts = _firsts(ends), _firsts(ends | gaps | breaks)
    returns = _returns(log.rows["rewards"], episodes)[np.searchsorted(episodes, parts, "right") - 1]
    lengths = np.add.reduceat(keep, parts, dtype=np.int64)
    if dropped := np.count_nonzero(~keep & (ends | gaps)):
        log.notes.append(
            f"Dropped {dropped:,} row(s) that end an episode without terminating and have no next observation."
        )
    if emptied := np.count_nonzero(~np.logical_or.reduceat(keep, episodes)):
        log.notes.append(f"{emptied:,} episode(s) had no other row and are gone. Check the episode ids and end flags.")
    states, next_state = _compact_states(log.states, keep, np.where(has_next, following, own)[keep])
    return {
        "states": states,
        "next_state": next_state,
        "actions": compact(log.rows["actions"], keep),
        "rewards": compact(log.rows["rewards"], keep),
        "terminated": terminated[keep],
        "has_next": has_next[keep],
        "episode_starts": starts_of(lengths[lengths > 0]),
        "episode_returns": returns[lengths > 0],
        "episode_sources": np.zeros(np.count_nonzero(lengths), np.int64),
    }


def now_and_next(values: np.ndarray, links: Links) -> np.ndarray:
    """From one value for each state, [transitions, 2]. Without a next value, it is taken to stay."""
    now, following = values[: len(links.keep)][links.keep], links.following[links.keep]
    after = np.where((following == NO_NEXT) | np.isnan(values[following]), now, values[following])
    return np.stack([np.where(np.isnan(now), after, now), after], 1)


def _firsts(ends: np.ndarray) -> np.ndarray:
    return np.append(0, np.flatnonzero(ends[:-1]) + 1)


def _returns(rewards: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """A reward that failed counts as the median of the others, which is never a bonus or a penalty."""
    if (failed := np.isnan(rewards)).any():
        rewards = np.where(failed, np.median(rewards[~failed]), rewards)
    return np.asarray(np.add.reduceat(rewards, firsts, dtype=np.float64))


def _with_nan(values: np.ndarray) -> np.ndarray:
    found = np.zeros(len(values), bool)
    for rows in blocks(*values.shape):
        if (missing := np.isnan(values[rows])).any():
            found[rows] = missing.any(axis=1)
    return found


def _next_states(log: Log, ends: np.ndarray) -> np.ndarray:
    following, states = log.rows["next_state"].astype(np.int64, copy=False), log.states
    inner = np.flatnonzero((following == NO_NEXT) & ~ends)
    following[inner] = inner + 1
    following[following == FALSE_NEXT] = NO_NEXT
    # Rows that came in another order, or in separate pieces, still point at a copy of the row after them.
    apart = np.flatnonzero(~ends & (following != NO_NEXT) & (following != np.arange(1, len(log) + 1)))
    for part in blocks(len(apart), states.shape[1]):
        same = apart[part][identical(states[following[apart[part]]], states[apart[part] + 1])]
        following[same] = same + 1
    return following


def _compact_states(states: np.ndarray, keep: np.ndarray, following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Moves the kept rows' observations to the front, and behind them the other states that `following` names."""
    extra = np.zeros(len(states), bool)
    extra[following] = True
    extra[: len(keep)] &= ~keep
    places = np.empty(len(states), np.int64)
    places[: len(keep)][keep] = np.arange(len(following))
    total = len(following) + np.count_nonzero(extra)
    places[extra] = np.arange(len(following), total)
    of_dropped_rows = states[: len(keep)][extra[: len(keep)]]
    stay = np.append(keep, extra[len(keep) :])
    if not len(of_dropped_rows):
        return compact(states, stay), places[following]
    behind = compact(states, stay)[len(following) :].copy()
    states[len(following) : total] = np.concatenate([of_dropped_rows, behind])
    return states[:total], places[following]
