"""What observations and actions are, and the change of units between a user's data and the networks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from cuorl_lightning.data import Dataset
from cuorl_lightning.errors import UserError

CHUNK_ROWS = 1 << 16


class Space(nn.Module):
    """A vector of named columns. Its tensors are float64 where the data needed that, and the networks see float32."""

    kind = "continuous"
    centre: Tensor
    spread: Tensor  # infinite for an observation that never varied, so that it has no effect
    low: Tensor  # the logged range
    high: Tensor

    def __init__(
        self, centre: Tensor, spread: Tensor, low: Tensor, high: Tensor, names: Sequence[str], keys: Sequence[str] = ()
    ) -> None:
        """`names` has one entry per column, if the data named them. `keys` are those of dict observations."""
        super().__init__()
        self.names, self.keys, self.size = tuple(names), tuple(keys), len(centre)
        for name, tensor in (("centre", centre), ("spread", spread), ("low", low), ("high", high)):
            self.register_buffer(name, tensor)

    @classmethod
    def standardising(cls, values: np.ndarray, counted: np.ndarray | None, *labels: Sequence[str]) -> Self:
        """Gives the rows in the mask `counted` mean 0 and spread 1. Without a mask, values stay as they are."""
        low, high = torch.from_numpy(values).aminmax(dim=0)
        if counted is None:
            return cls(torch.zeros_like(low), torch.ones_like(low), low, high, *labels)
        centre, spread = (torch.from_numpy(moment).to(low.dtype) for moment in _moments(values, counted))
        rounding = torch.finfo(low.dtype).eps * centre.abs()
        spread = torch.where(spread > rounding, spread, high - low)  # it may vary only in the rows that do not count
        return cls(centre, spread.where(high > low, torch.inf), low, high, *labels)

    @classmethod
    def spanning(cls, values: np.ndarray, names: Sequence[str] = ()) -> Self:
        """Takes each column's logged range to [-1, 1]."""
        low, high = torch.from_numpy(values).aminmax(dim=0)
        half = (high - low) / 2
        return cls(low + half, half.where(half > 0, 1.0), low, high, names)

    def scaled(self, raw: Tensor) -> Tensor:
        return ((raw - self.centre) / self.spread).float()

    def within_range(self, unit: Tensor) -> Tensor:
        """From [-1, 1] to the logged range, and never outside it."""
        raw = torch.lerp(self.low, self.high, (unit.to(self.low.dtype) + 1) / 2)
        return raw.clamp(self.low, self.high)

    def distance(self, chosen: Tensor, logged: Tensor) -> Tensor:
        """Between a network's actions and scaled logged ones."""
        return (chosen.clamp(-1, 1) - logged).norm(dim=-1)

    def require_columns(self, setting: str, columns: Sequence[int]) -> None:
        if len(set(columns) & set(range(self.size))) < len(columns):
            raise UserError(f"{setting} must be different columns between 0 and {self.size - 1}.")

    def stored(self) -> dict[str, Any]:
        return {"names": self.names, "keys": self.keys, **{name: each.cpu() for name, each in self.named_buffers()}}


class Spaces(nn.Module):
    """The one description that networks, replay, policies and environments share."""

    def __init__(self, observation: Space, action: Space) -> None:
        super().__init__()
        self.observation, self.action = observation, action

    @classmethod
    def of(cls, data: Dataset, normalise_observations: bool = True, left_out: ArrayLike = ()) -> Self:
        """The observations of the episodes numbered in `left_out` do not count towards the scaling."""
        counted = np.repeat(~np.isin(np.arange(len(data.episode_lengths)), left_out), data.episode_lengths)
        labels = data.observation_names, data.observation_keys
        observation = Space.standardising(data.observations, counted if normalise_observations else None, *labels)
        return cls(observation, Space.spanning(data.actions, data.action_names))

    @classmethod
    def unscaled(cls, observation_size: int, action_size: int) -> Self:
        """For learning where there is no data to measure: values stay as they are."""
        corners = (np.array([[-1] * size, [1] * size], np.float32) for size in (observation_size, action_size))
        return cls(*map(Space.spanning, corners))

    def stored(self) -> dict[str, Any]:
        return {"observation": self.observation.stored(), "action": self.action.stored()}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(Space(**stored["observation"]), Space(**stored["action"]))


def _moments(values: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, len(values), CHUNK_ROWS)]

    def average(value: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return sum(value(values[rows][counted[rows]].astype(np.float64)).sum(0) for rows in chunks) / counted.sum()

    mean = average(lambda rows: rows)
    return mean, np.sqrt(average(lambda rows: np.square(rows - mean)))
