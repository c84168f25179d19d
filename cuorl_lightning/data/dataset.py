"""Logged transitions in raw units, grouped into episodes."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from cuorl_lightning.data.account import Account
from cuorl_lightning.data.choices import Labels
from cuorl_lightning.data.memory import blocks

ROW_FIELDS = ("actions", "rewards", "terminated", "has_next")
EPISODE_FIELDS = ("episode_returns", "episode_sources")
ARRAY_FIELDS = ("states", "next_state", *ROW_FIELDS, "episode_starts", *EPISODE_FIELDS)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Checked transitions. Episode `i` is the rows `episode_starts[i]:episode_starts[i + 1]`, and is never empty.

    `states`, `actions` and `rewards` are each float32, or float64 where float32 would lose a column's resolution.
    """

    states: np.ndarray  # [rows + extra, observation_size]: each row's observation, then those that only follow a row
    actions: np.ndarray  # [rows, action_size]
    rewards: np.ndarray  # [rows]
    next_state: np.ndarray  # int64 [rows], an index into states; the row's own where has_next is false
    terminated: np.ndarray  # bool [rows]: no bootstrapping. Not an episode border: AntMaze has runs of them
    has_next: np.ndarray  # bool [rows]: false on a terminal row whose next observation was not logged
    episode_starts: np.ndarray  # int64 [episodes + 1]
    episode_returns: np.ndarray  # float64 [episodes], summed before any row was dropped
    episode_sources: np.ndarray  # int64 [episodes], an index into sources
    sources: tuple[str, ...]
    env: str | EnvSpec | None = None  # where the data says that its policies are evaluated
    reference_returns: tuple[float, float] | None = None  # the returns that score 0 and 100, if the data states them
    observation_keys: tuple[str, ...] = ()  # the order in which dict observations were flattened
    notes: tuple[str, ...] = ()  # what was dropped or looks suspicious, and why
    observation_names: tuple[str, ...] = ()  # one per column, where the source names them
    action_names: tuple[str, ...] = ()
    discrete: bool = False  # whether an action is a choice among those that were logged
    action_labels: Labels = ()
    rewarded: bool = True  # false for demonstrations without rewards, whose rewards here are zeros
    input_names: tuple[str, ...] = ()  # the raw tags, where some observations are computed from them
    input_medians: tuple[float, ...] = ()
    formulas: tuple[Any, ...] = ()  # then one tree per observation column; see spaces/formulas.py
    tags: dict[str, np.ndarray] = field(default_factory=dict)  # [rows, now and next] of those that only formulas use
    reward_formula: Any = None  # its cells, as (tag, shift in rows), and its tree; where the reward is such a formula
    baseline: np.ndarray | None = None  # bool [rows]: those that a verdict compares with, if not all
    accounts: tuple[Account, ...] = ()  # what became of the rows of each source

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def observations(self) -> np.ndarray:
        return self.states[: len(self)]

    @property
    def next_observations(self) -> np.ndarray:
        """A copy as large as the observations. For a few rows, index `states` with `next_state`."""
        return np.asarray(self.states[self.next_state])

    @property
    def episode_lengths(self) -> np.ndarray:
        return np.diff(self.episode_starts)

    @property
    def continues(self) -> np.ndarray:
        """Whether the following row is of the same episode."""
        mask = np.ones(len(self), bool)
        mask[self.episode_starts[1:] - 1] = False
        return mask

    @property
    def runs_on(self) -> bool:
        """Whether it is a running process's log, whose episodes only gaps divide."""
        return any(account.period for account in self.accounts)

    @property
    def episode_terminated(self) -> np.ndarray:
        """Whether each episode's last row is terminal."""
        return np.asarray(self.terminated[self.episode_starts[1:] - 1])

    def head(self, transitions: int) -> "Dataset":
        """A copy of the first whole episodes, at least one, whose total length is nearest to `transitions`."""
        count = 1 + int(np.abs(self.episode_starts[1:] - transitions).argmin())
        rows = self.episode_starts[count]
        used, places = np.unique(np.append(np.arange(rows), self.next_state[:rows]), return_inverse=True)
        arrays: dict[str, Any] = {"states": self.states[used], "next_state": places[rows:].copy()}
        arrays |= {name: getattr(self, name)[:rows].copy() for name in ROW_FIELDS}
        arrays |= {name: getattr(self, name)[:count] for name in EPISODE_FIELDS}
        arrays["tags"] = {name: values[:rows].copy() for name, values in self.tags.items()}
        arrays["baseline"] = None if self.baseline is None else self.baseline[:rows]
        return replace(self, **arrays, episode_starts=self.episode_starts[: count + 1])

    def fingerprint(self) -> str:
        """A hash of the arrays alone: the same data gives the same value under any name and in any format."""
        digest = hashlib.sha256()

        def add(*arrays: np.ndarray) -> None:
            for array in arrays:
                digest.update(str(array.shape).encode())
                digest.update(np.ascontiguousarray(array).data)

        add(self.observations, self.actions, self.rewards)
        digest.update(str(self.observations.shape).encode())
        for rows in blocks(*self.observations.shape):
            digest.update(np.ascontiguousarray(self.states[self.next_state[rows]]).data)
        add(self.terminated, self.has_next, self.episode_starts, self.episode_returns, self.episode_sources)
        digest.update("".join(text.casefold() for texts in self.action_labels for text in texts).encode())
        return digest.hexdigest()[:16]


def starts_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
