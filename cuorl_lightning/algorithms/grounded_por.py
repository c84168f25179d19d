"""Our own form of Dual POR, for control where there is no maze."""

from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor, nn

from cuorl_lightning.algorithms.dual_por import DualPOR
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import advantage_weight, imitation_error
from cuorl_lightning.networks import Blueprint, Gaussians
from cuorl_lightning.replay import Transform, Transitions
from cuorl_lightning.replay.goals import Paths
from cuorl_lightning.replay.transforms import following_observation
from cuorl_lightning.settings import Count, Fraction, FractionOrAuto, NonNegative, Positive, Widths
from cuorl_lightning.training.datamodule import OfflineData

REWARD_UNIT = 3.0  # keeps values under 100 with the longer discount
WEIGHT_CAP = 30.0


class GroundedPOR(DualPOR):
    """Guides are judged by the action that their goal leads to, so that their errors are not read as commands.

    Args:
        discount: γ. `auto` is 0.997 where episodes terminate, so that a fall is seen in time, and else 0.98.
        horizon: How many steps a value's target and a weight span. A goal is always the next state.
        alpha: The factor on the residual in the weights, in units of its mean deviation in the batch.
        guide_hidden: Widths of the guides' hidden layers.
        state_weight: The weight of a guide's error in the state, beside that in the action.
        blur: The spread of noise on the goals that the execute policy learns from, against a usual step of about 1.
    """

    discount: FractionOrAuto = "auto"  # type: ignore[assignment]
    horizon: Count = 2
    alpha: NonNegative = 3.5
    guide_hidden: Widths = (256, 256)
    state_weight: NonNegative = 0.01
    blur: NonNegative = 0.05
    guide_objective: Literal["residual"] = "residual"
    hidden: Widths = (128, 128)
    execute_hidden: Widths = (128, 128)
    expectile: Fraction = 0.7
    weighted_execute: bool = False
    polyak: Fraction = 0.02
    layer_norm: bool = True
    value_rate: Positive = 1e-3
    policy_rate: Positive = 2e-3

    value_cosine = True

    def choose(self, data: OfflineData) -> dict[str, Any]:
        return {"discount": 0.997 if data.dataset.terminated.any() else 0.98}

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        return (observation_size,)

    def build(self, blueprint: Blueprint) -> None:
        size = blueprint.observation_size
        self.build_networks(blueprint, size, 2 * size, guide_hidden=self.guide_hidden)
        self.usual_step = nn.Buffer(blueprint.constant(1, size, value=1.0).detach())

    def calibrate(self, transitions: Transitions) -> None:
        super().calibrate(transitions)
        self.usual_step.copy_(Paths(transitions).reach(1) / 2)

    def transforms(self) -> list[Transform]:
        return [*super().transforms(), following_observation]

    def update(self, batch: Batch, step: Step) -> None:
        weight = self.update_value(replace(batch, reward=batch.reward / REWARD_UNIT), step)
        one_step = replace(batch, next_observation=batch.extra["following"], has_next=batch.extra["has_following"])
        self.update_guide(one_step, weight, step)
        self.update_execute(
            one_step, one_step.next_observation + self.blur * self.usual_step * batch.noise, weight, step
        )

    def weight_of(self, residuals: Tensor, batch: Batch) -> Tensor:
        centred = residuals.mean(1) - batch.mean(residuals.mean(1))
        weight = advantage_weight(centred / (batch.mean(centred.abs()) + 1e-8), self.alpha).clamp(max=WEIGHT_CAP)
        return weight / batch.mean(weight)

    def imitation_loss(self, guide: Gaussians, batch: Batch) -> Tensor:
        """Each guide answers for the action in one half of the batch."""
        goals, half = self.goals(guide, batch.observation), batch.reward.shape[1] // 2
        own = torch.cat([goals[:, 0, :half], goals[:, 1, half:]], 1)
        miss = ((goals - batch.next_observation.unsqueeze(1)) / self.usual_step.unsqueeze(1)).square().mean(-1).sum(1)
        action = self.action_towards(batch.observation, own).squeeze(1)
        return (imitation_error(action, batch) + self.state_weight * miss) * batch.has_next

    def execute_loss(self, mean: Tensor, batch: Batch) -> Tensor:
        return imitation_error(mean.squeeze(1), batch)

    def goals(self, guide: Gaussians, state: Tensor) -> Tensor:
        """A guide gives the change of state."""
        return state.unsqueeze(1) + guide.mean(state) * self.usual_step.unsqueeze(1)

    def action_towards(self, observation: Tensor, goal: Tensor) -> Tensor:
        return self.execute.mean(observation, (goal - observation) / self.usual_step)

    def state_value(self, observation: Tensor) -> Tensor:
        return REWARD_UNIT * super().state_value(observation)
