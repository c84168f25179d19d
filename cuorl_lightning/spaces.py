"""The change of units between a user's data and the networks."""

from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from cuorl_lightning.data import Dataset

CHUNK_ROWS = 1 << 16


class Scaling(nn.Module):
    """Observations to mean 0 and spread 1; each action's logged range to [-1, 1]."""

    observation_mean: Tensor
    observation_std: Tensor
    action_low: Tensor
    action_high: Tensor

    def __init__(self, observation_mean: Tensor, observation_std: Tensor, action_low: Tensor, action_high: Tensor):
        super().__init__()
        self.register_buffer("observation_mean", observation_mean)
        self.register_buffer("observation_std", observation_std)
        self.register_buffer("action_low", action_low)
        self.register_buffer("action_high", action_high)

    @classmethod
    def fit(cls, data: Dataset, normalise_observations: bool = True, left_out: ArrayLike = ()) -> Self:
        """The observations of the episodes numbered in `left_out` do not count."""
        mean, std = np.zeros(data.observations.shape[1]), np.ones(data.observations.shape[1])
        if normalise_observations:
            counts = np.repeat(~np.isin(np.arange(len(data.episode_lengths)), left_out), data.episode_lengths)
            chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, len(data), CHUNK_ROWS)]

            def average(value: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
                parts = (value(data.observations[rows][counts[rows]].astype(np.float64)) for rows in chunks)
                return sum(part.sum(0) for part in parts) / counts.sum()

            mean = average(lambda observations: observations)
            spread = np.sqrt(average(lambda observations: np.square(observations - mean)))
            std = np.where(spread > 1e-6 * np.abs(mean), spread, 1.0)  # a constant column varies by rounding alone
        actions = torch.from_numpy(data.actions)
        return cls(torch.from_numpy(mean).float(), torch.from_numpy(std).float(), actions.amin(0), actions.amax(0))

    def observation(self, raw: Tensor) -> Tensor:
        return (raw - self.observation_mean) / self.observation_std

    def action(self, raw: Tensor) -> Tensor:
        half_range = (self.action_high - self.action_low) / 2
        return (raw - (self.action_low + half_range)) / half_range.where(half_range > 0, 1.0)

    def raw_action(self, action: Tensor) -> Tensor:
        """Never outside the logged range."""
        raw = torch.lerp(self.action_low, self.action_high, (action + 1) / 2)
        return raw.clamp(self.action_low, self.action_high)
