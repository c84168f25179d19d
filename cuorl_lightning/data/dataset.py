"""Logged transitions in raw units, grouped into episodes."""

from dataclasses import dataclass

import numpy as np
from gymnasium.envs.registration import EnvSpec


@dataclass(frozen=True, eq=False)
class Dataset:
    """Checked transitions. Episode `i` is the rows `episode_starts[i]:episode_starts[i + 1]`, and is never empty."""

    observations: np.ndarray  # float32 [rows, observation_size]
    actions: np.ndarray  # float32 [rows, action_size]
    rewards: np.ndarray  # float32 [rows]
    next_observations: np.ndarray  # like observations; the row's own observation where has_next is false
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

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def episode_lengths(self) -> np.ndarray:
        return np.diff(self.episode_starts)
