"""A dataset on the training device. It stays in raw units, and is scaled batch by batch, so it is held only once."""

import copy
from functools import cached_property

import torch
from torch import Tensor

from cuorl_lightning.data import Dataset
from cuorl_lightning.spaces import Scaling


def take(column: Tensor, rows: Tensor) -> Tensor:
    """`column[rows]`, several times faster on a CPU."""
    return column.index_select(0, rows.flatten()).unflatten(0, rows.shape)


class Transitions:
    def __init__(
        self,
        data: Dataset,
        scaling: Scaling,
        device: torch.device | str = "cpu",
        reward_scale: float = 1.0,
        reward_shift: float = 0.0,
    ) -> None:
        self.scaling = copy.deepcopy(scaling).to(device)
        self.reward_scale, self.reward_shift = reward_scale, reward_shift
        self.raw_observations = torch.as_tensor(data.observations, device=device)
        self.raw_next_observations = torch.as_tensor(data.next_observations, device=device)
        self.raw_actions = torch.as_tensor(data.actions, device=device)
        self.raw_rewards = torch.as_tensor(data.rewards, device=device)
        self.terminated = torch.as_tensor(data.terminated, device=device)
        self.has_next = torch.as_tensor(data.has_next, device=device)
        self.episode_starts = torch.as_tensor(data.episode_starts, device=device)
        self.device = self.raw_rewards.device

    def observations(self, rows: Tensor) -> Tensor:
        return self.scaling.observation(take(self.raw_observations, rows))

    def next_observations(self, rows: Tensor) -> Tensor:
        return self.scaling.observation(take(self.raw_next_observations, rows))

    def actions(self, rows: Tensor) -> Tensor:
        return self.scaling.action(take(self.raw_actions, rows))

    def rewards(self, rows: Tensor) -> Tensor:
        return take(self.raw_rewards, rows) * self.reward_scale + self.reward_shift

    def gather(self, rows: Tensor) -> dict[str, Tensor]:
        """The columns of a `Batch`, each of the shape of `rows` and its own size."""
        return {
            "observation": self.observations(rows),
            "action": self.actions(rows),
            "reward": self.rewards(rows),
            "next_observation": self.next_observations(rows),
            "alive": (~take(self.terminated, rows)).float(),
            "has_next": take(self.has_next, rows).float(),
        }

    def look_ahead(self, rows: Tensor, steps: int, discount: float) -> dict[str, Tensor]:
        """The columns that turn each row into one transition of up to `steps` steps of its episode.

        `reward` is their discounted sum up to a termination, and `alive` holds all of the discounts but the first.
        """
        offsets = torch.arange(steps, device=rows.device)
        last = torch.minimum(rows + steps, self.episode_end(rows)) - 1
        spanned = torch.minimum(rows.unsqueeze(-1) + offsets, last.unsqueeze(-1))
        ended = take(self.terminated, spanned)
        endings = ended.cumsum(-1)
        counts = (offsets <= (last - rows).unsqueeze(-1)) & (endings == ended)
        return {
            "reward": (self.rewards(spanned) * counts * discount**offsets).sum(-1),
            "next_observation": self.next_observations(last),
            "alive": (endings[..., -1] == 0) * discount ** (last - rows),
            "has_next": take(self.has_next, last).float(),
        }

    def episode_of(self, rows: Tensor) -> Tensor:
        return torch.searchsorted(self.episode_starts, rows, right=True) - 1

    def episode_end(self, rows: Tensor) -> Tensor:
        """The row after the last of each row's episode."""
        return take(self.episode_starts, self.episode_of(rows) + 1)

    def next_actions(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The action logged after each row, and a mask that is 0 at the end of an episode, where there is none."""
        continues = rows + 1 < self.episode_end(rows)
        return self.actions(rows + continues), continues.float()

    @cached_property
    def reward_before(self) -> Tensor:
        """The raw reward summed over all earlier rows; differences give the reward of any stretch."""
        return torch.nn.functional.pad(self.raw_rewards.cumsum(0, dtype=torch.float64), (1, 0))

    @cached_property
    def extreme_reward_share(self) -> float:
        """The share of rows with the lowest or the highest reward: near 1 where rewards are sparse."""
        rewards = self.raw_rewards
        return int(((rewards == rewards.min()) | (rewards == rewards.max())).count_nonzero()) / len(rewards)
