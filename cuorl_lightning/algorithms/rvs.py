"""RvS: reinforcement learning via supervised learning (Emmons et al., 2022)."""

from typing import Literal

import torch
from torch import Tensor

from cuorl_lightning.algorithms.base import Algorithm
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.errors import UserError
from cuorl_lightning.networks import MLP, Blueprint
from cuorl_lightning.replay.transitions import Transitions, take
from cuorl_lightning.settings import Positive, Widths


class RvS(Algorithm):
    """Imitates the logged action given what followed it, then asks for a good outcome.

    Args:
        outcome: `goal` is a later position in the episode (RvS-G); `return` is the mean reward to go (RvS-R).
        goal_columns: The observation columns that make up a goal.
        target: The goal or episode return to ask for. By default the best-rewarded place or the best return logged.
        hidden: Widths of the hidden layers.
        rate: Adam's learning rate.
    """

    outcome: Literal["goal", "return"] = "return"
    goal_columns: tuple[int, ...] = (0, 1)
    target: float | tuple[float, ...] | None = None
    hidden: Widths = (1024, 1024)
    rate: Positive = 1e-3

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        return ()

    def build(self, blueprint: Blueprint) -> None:
        size = len(self.goal_columns) if self.outcome == "goal" else 1
        blueprint.require_columns("goal_columns", self.goal_columns if self.outcome == "goal" else ())
        if self.target is not None and torch.tensor(self.target).numel() != size:
            raise UserError(f"RvS: the target for outcome {self.outcome} has {size} number(s), not {self.target}.")
        self.actor = MLP(blueprint, blueprint.observation_size + size, self.hidden, blueprint.action_size)
        self.wanted = blueprint.constant(1, size).requires_grad_(False)

    def calibrate(self, transitions: Transitions) -> None:
        columns, rewards, scaling = list(self.goal_columns), transitions.raw_rewards, transitions.scaling
        target = None if self.target is None else rewards.new_tensor(self.target)
        if self.outcome == "goal":
            if target is None:
                target = transitions.raw_next_observations[:, columns][rewards == rewards.max()].mean(0)
            wanted = (target - scaling.observation_mean[columns]) / scaling.observation_std[columns]
        else:
            returns = transitions.reward_before[transitions.episode_starts].diff()
            self._horizon = int(transitions.episode_starts.diff().max())
            self._reward_unit = float(returns.abs().max()) / self._horizon or 1.0
            wanted = (returns.max() if target is None else target) / self._horizon / self._reward_unit
        self.wanted.copy_(wanted)

    def extra_columns(self, transitions: Transitions, rows: Tensor, noise: Tensor) -> dict[str, Tensor]:
        episode = transitions.episode_of(rows)
        start, end = take(transitions.episode_starts, episode), take(transitions.episode_starts, episode + 1)
        if self.outcome == "goal":
            later = torch.minimum(rows + (torch.special.ndtr(noise) * (end - rows)).long(), end - 1)
            return {"outcome": transitions.next_observations(later)[..., list(self.goal_columns)]}
        # Averaged up to the horizon, so that an early fall counts as no reward for the steps that it lost.
        to_go = take(transitions.reward_before, end) - take(transitions.reward_before, rows)
        return {"outcome": (to_go / (self._horizon - (rows - start)) / self._reward_unit).float().unsqueeze(-1)}

    def update(self, batch: Batch, step: Step) -> None:
        step.minimise(self.actor, self.actor_loss(batch), self.rate)

    def actor_loss(self, batch: Batch) -> Tensor:
        return (self.actor(batch.observation, batch.extra["outcome"]).tanh() - batch.action).square().mean(-1)

    def act(self, observation: Tensor) -> Tensor:
        return self.actor(observation, self.wanted.expand(-1, observation.shape[1], -1)).tanh()
