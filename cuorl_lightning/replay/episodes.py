"""A set of episodes, and drawing rows from it. Memory grows with episodes and seeds, never with rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cuorl_lightning.replay.transitions import Transitions

RIDGE = 1e-6  # makes the fit solvable when columns are constant or repeat


class Episodes:
    """`returns` are as logged. `gains` leave out the rewards' offset, which only counts an episode's length."""

    def __init__(
        self, transitions: Transitions, chosen: np.ndarray | Tensor, borders: np.ndarray | Tensor | None = None
    ) -> None:
        """`chosen` numbers the pieces between `borders`, by default the episodes. Each has its episode's return."""
        self.transitions, device = transitions, transitions.device
        edges = transitions.episode_starts if borders is None else torch.as_tensor(borders, device=device)
        places = torch.as_tensor(chosen, device=device)
        self.starts, self.lengths = edges[places], edges.diff()[places]
        wholes = torch.searchsorted(transitions.episode_starts, self.starts, right=True) - 1
        self.returns, self.sources = transitions.episode_returns[wholes], transitions.episode_sources[wholes]
        centred = transitions.reward_scale.origin != 0
        self.gains = transitions.gain_before[edges].diff()[places] if centred else self.returns

    def __len__(self) -> int:
        return len(self.starts)

    def cut(self, steps: int) -> "Episodes":
        """Each in equal stretches of about so many steps."""
        starts, _ = self._evenly(((self.lengths + steps // 2) // steps).clamp(min=1))
        borders = torch.cat([starts, self.starts + self.lengths]).unique()
        return Episodes(self.transitions, torch.searchsorted(borders, starts), borders)

    def advantages(self, among: Tensor | slice = slice(None), gains: Tensor | None = None) -> Tensor:
        """Each gain, or other figure, less a linear fit on the episode's first observation."""
        first = self.transitions.raw_observations(self.starts[among]).double()
        gains = (self.gains if gains is None else gains)[among]
        first = first - first[:1]  # so that a constant column is exactly 0
        first, centred = first - first.mean(0), gains - gains.mean()
        spread = first.square().mean(0).sqrt()
        first = first / spread.where(spread > 0, 1.0)
        ridge = RIDGE * len(first) * torch.eye(first.shape[1], device=first.device)
        return centred - first @ torch.linalg.solve(first.T @ first + ridge, first.T @ centred)

    def spread_rows(self, most: int, among: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Up to `most` evenly spaced rows of each episode, in order, and how many each episode gave."""
        return self._evenly(self.lengths.clamp(max=most) * (1 if among is None else among))

    def _evenly(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        episode = torch.repeat_interleave(counts)
        place = torch.arange(len(episode), device=counts.device) - (counts.cumsum(0) - counts)[episode]
        return self.starts[episode] + place * self.lengths[episode] // counts[episode], counts


class Sampler:
    """Draws each step with a probability proportional to its episode's weight [seeds, episodes]."""

    def __init__(self, episodes: Episodes, weights: Tensor) -> None:
        self._starts, self._lengths = episodes.starts, episodes.lengths
        cumulative = (weights.double() * episodes.lengths).cumsum(1)
        self._cumulative = cumulative / cumulative[:, -1:]

    def draw(self, updates: int, batch_size: int, streams: Sequence[torch.Generator]) -> Tensor:
        """Row numbers [updates, seeds, batch], from one random stream per seed."""
        shape, device = (2, updates * batch_size), self._starts.device
        uniform = torch.stack([torch.rand(shape, generator=g, dtype=torch.float64, device=device) for g in streams], 1)
        episode = torch.searchsorted(self._cumulative, uniform[0], right=True)
        rows = self._starts[episode] + (uniform[1] * self._lengths[episode]).long()
        return rows.unflatten(1, (updates, batch_size)).transpose(0, 1).contiguous()
