"""RvS: reinforcement learning via supervised learning (Emmons et al., 2022)."""

from typing import Literal

import torch
from torch import Tensor

from cuorl_lightning.algorithms.base import Algorithm
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import imitation_error
from cuorl_lightning.errors import UserError
from cuorl_lightning.networks import MLP, Blueprint
from cuorl_lightning.replay import Transform, Transitions
from cuorl_lightning.replay.transforms import LaterPlace, RewardToGo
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
        blueprint.spaces.observation.require_columns(
            "goal_columns", self.goal_columns if self.outcome == "goal" else ()
        )
        if self.target is not None and torch.tensor(self.target).numel() != size:
            raise UserError(f"RvS: the target for outcome {self.outcome} has {size} number(s), not {self.target}.")
        self.actor = MLP(blueprint, blueprint.observation_size + size, self.hidden, blueprint.action_size)
        self.wanted = blueprint.constant(1, size).requires_grad_(False)

    def calibrate(self, transitions: Transitions) -> None:
        if self.outcome == "return" or self.target is None:
            transitions.require_rewards("RvS, unless it has a goal as its target,")
        space, rewards = transitions.spaces.observation, transitions.raw_rewards
        self._outcome: Transform
        if self.outcome == "goal":
            columns, self._outcome = list(self.goal_columns), LaterPlace(self.goal_columns)
            if self.target is None:
                target = transitions.raw_next_observations((rewards == rewards.max()).nonzero()[:, 0])[:, columns].mean(
                    0
                )
            else:
                target = space.centre.new_tensor(self.target)
            self.wanted.copy_((target - space.centre[columns]) / space.spread[columns])
        else:
            gains = transitions.gain_before[transitions.episode_starts].diff()
            length = int(transitions.episode_starts.diff().max())
            unit = float(gains.abs().max()) / length or 1.0
            self._outcome = RewardToGo(length, unit)
            offset = transitions.reward_scale.origin * length
            self.wanted.copy_(
                (gains.max() if self.target is None else gains.new_tensor(self.target) - offset) / length / unit
            )

    def transforms(self) -> list[Transform]:
        return [self._outcome]

    def update(self, batch: Batch, step: Step) -> None:
        error = imitation_error(self.actor(batch.observation, batch.extra["outcome"]).tanh(), batch)
        step.record("imitation_error", error)
        step.minimise(self.actor, error, self.rate)

    def act(self, observation: Tensor) -> Tensor:
        return self.actor(observation, self.wanted.expand(-1, observation.shape[1], -1)).tanh()
