"""Logged transitions in raw units, grouped into episodes."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

ROW_FIELDS = ("observations", "actions", "rewards", "next_observations", "terminated", "has_next")
ARRAY_FIELDS = (*ROW_FIELDS, "episode_starts", "episode_returns", "episode_sources")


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
    observation_names: tuple[str, ...] = ()  # one per column, where the source names them
    action_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def episode_lengths(self) -> np.ndarray:
        return np.diff(self.episode_starts)

    @property
    def episode_terminated(self) -> np.ndarray:
        """Whether each episode's last row is terminal."""
        return np.asarray(self.terminated[self.episode_starts[1:] - 1])

    def head(self, transitions: int) -> "Dataset":
        """A view of the first whole episodes, at least one, whose total length is nearest to `transitions`."""
        count = 1 + int(np.abs(self.episode_starts[1:] - transitions).argmin())
        arrays: dict[str, Any] = {field: getattr(self, field)[: self.episode_starts[count]] for field in ROW_FIELDS}
        arrays |= {field: getattr(self, field)[:count] for field in ("episode_returns", "episode_sources")}
        return replace(self, **arrays, episode_starts=self.episode_starts[: count + 1])

    def fingerprint(self) -> str:
        """A hash of the arrays alone: the same data gives the same value under any name and in any format."""
        digest = hashlib.sha256()
        for field in ARRAY_FIELDS:
            array = getattr(self, field)
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]


def starts_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
