"""A dataset on the training device. It stays in raw units, and is scaled batch by batch, so it is held only once."""

import copy
from functools import cached_property

import torch
from torch import Tensor

from cuorl_lightning.data import Dataset
from cuorl_lightning.errors import UserError
from cuorl_lightning.replay.rewards import RewardScale
from cuorl_lightning.spaces import Spaces

AS_LOGGED = RewardScale()


def take(column: Tensor, rows: Tensor) -> Tensor:
    """`column[rows]`, several times faster on a CPU."""
    return column.index_select(0, rows.flatten()).unflatten(0, rows.shape)


class Transitions:
    states: Tensor  # each observation once; `state` and `next_state` point into it
    state: Tensor
    next_state: Tensor
    raw_actions: Tensor
    raw_rewards: Tensor
    terminated: Tensor
    has_next: Tensor
    episode_starts: Tensor
    episode_returns: Tensor
    episode_sources: Tensor

    def __init__(
        self, data: Dataset, spaces: Spaces, device: torch.device | str = "cpu", reward_scale: RewardScale = AS_LOGGED
    ) -> None:
        self.device, self.reward_scale, self.rewarded = torch.device(device), reward_scale, data.rewarded
        self.rescale(spaces)
        self.state = torch.arange(len(data), device=self.device)
        self._returns: dict[float, Tensor] = {}
        same = (
            "states",
            "next_state",
            "terminated",
            "has_next",
            "episode_starts",
            "episode_returns",
            "episode_sources",
        )
        for name, field in (
            {name: name for name in same} | {"raw_actions": "actions", "raw_rewards": "rewards"}
        ).items():
            # On a CPU this shares the dataset's memory, which is never written to.
            setattr(self, name, torch.as_tensor(getattr(data, field), device=self.device))

    def __len__(self) -> int:
        return len(self.raw_rewards)

    def rescale(self, spaces: Spaces) -> None:
        self.spaces = copy.deepcopy(spaces).to(self.device)

    def require_rewards(self, user: str) -> None:
        if not self.rewarded:
            raise UserError(
                f"{user} needs rewards, and this data has none. Name their column with --data.columns, "
                "or imitate the data with --config bc."
            )

    def raw_observations(self, rows: Tensor) -> Tensor:
        return take(self.states, take(self.state, rows))

    def raw_next_observations(self, rows: Tensor) -> Tensor:
        return take(self.states, take(self.next_state, rows))

    def observations(self, rows: Tensor) -> Tensor:
        """As the networks see them: scaled, and with any history."""
        return self._seen(self.raw_observations(rows), rows, rows - 1)

    def next_observations(self, rows: Tensor) -> Tensor:
        return self._seen(self.raw_next_observations(rows), rows, rows)

    def actions(self, rows: Tensor) -> Tensor:
        raw = take(self.raw_actions, rows)
        return self.spaces.unit_action(raw, self.last_actions(rows) if self.spaces.history else raw)

    def last_actions(self, rows: Tensor) -> Tensor:
        """The raw action before each row; at the start of an episode, its own."""
        return take(self.raw_actions, torch.maximum(rows - 1, self.episode_bounds(rows)[0]))

    def rewards(self, rows: Tensor) -> Tensor:
        rewards, cost = self.reward_scale.of(take(self.raw_rewards, rows)), self.reward_scale.move_cost
        if not cost:
            return rewards
        travel = self.spaces.action.travel(take(self.raw_actions, rows), self.last_actions(rows))
        return rewards - cost * travel.mean(-1).float()

    def rewards_to_the_end(self, rows: Tensor, discount: float) -> Tensor:
        """A scale made for a task without ends has a shift that must go on after one, or ending would save it.

        Such ends turn up online, and in a later log.
        """
        rewards, scale = self.rewards(rows), self.reward_scale
        if not scale.is_for_endless:
            return rewards
        return rewards + take(self.terminated, rows) * (discount * scale.shift / max(1 - discount, 1e-6))

    def returns(self, discount: float) -> Tensor:
        """Each row's discounted return. After a cut, the worst reward is taken to go on if it is a cost."""
        if discount not in self._returns:
            returns, factors = self.rewards_to_the_end(self.state, discount), discount * ~self.terminated
            ends = self.episode_starts[1:] - 1
            returns[ends] += factors[ends] * self.rewards(self.state).min().clamp(max=0) / max(1 - discount, 1e-6)
            factors[ends], span = 0, 1
            while factors.max() > 1e-6:  # each pass doubles the span that has been summed
                returns, factors = returns + factors * returns.roll(-span), factors * factors.roll(-span)
                span *= 2
            self._returns[discount] = returns
        return self._returns[discount]

    def episode_bounds(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The first row of each row's episode, and the row after its last."""
        following = torch.searchsorted(self.episode_starts, rows, right=True)
        return take(self.episode_starts, following - 1), take(self.episode_starts, following)

    @cached_property
    def gain_before(self) -> Tensor:
        """The logged reward above its origin, summed over all earlier rows; differences give that of any stretch."""
        return torch.nn.functional.pad((self.raw_rewards.double() - self.reward_scale.origin).cumsum(0), (1, 0))

    @cached_property
    def extreme_reward_share(self) -> float:
        """The share of rows with the lowest or the highest reward: near 1 where rewards are sparse."""
        rewards = self.raw_rewards
        return int(((rewards == rewards.min()) | (rewards == rewards.max())).count_nonzero()) / len(rewards)

    def _seen(self, raw: Tensor, rows: Tensor, before: Tensor) -> Tensor:
        """`before` is the row before the observation. Before its start, an episode is taken to have stood still."""
        spaces, history = self.spaces, self.spaces.history
        if history is None:
            return spaces.observation.scaled(raw)
        past = before.unsqueeze(-1) - torch.arange(history.kept, device=rows.device)
        past = torch.maximum(past, self.episode_bounds(rows)[0].unsqueeze(-1))
        observations = torch.cat([raw.unsqueeze(-2), self.raw_observations(past)], -2)
        return history.seen(spaces.observation.scaled(observations), spaces.action.scaled(take(self.raw_actions, past)))
