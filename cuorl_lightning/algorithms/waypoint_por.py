"""Our own form of Dual POR, for a body that must find its way through a maze."""

from dataclasses import replace
from typing import Literal

from torch import Tensor

from cuorl_lightning.algorithms.dual_por import DualPOR
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.networks import Blueprint, Gaussians, columns_of
from cuorl_lightning.settings import Count, Fraction, Lengths, NonNegative, Positive, Widths


class WaypointPOR(DualPOR):
    """Values and guides plan on the position alone, many steps ahead. The execute policy walks to their waypoint.

    Args:
        position: The observation columns that hold the position. With none, a waypoint is a whole state.
        mixture: Whether the guides fit the data together, as two modes. In the paper each fits all of it.
        guides: 1 is the control.
        wavelengths: If set, values and guides see sines and cosines of these lengths, which resolve finer detail.
        jitter: The spread of noise on the places that guides learn from. It teaches them the way back to the data.
        value_cosine: Whether the value's rate falls to 0 on a cosine, which leaves less noise in the final values.
    """

    position: tuple[int, ...] = (0, 1)
    mixture: bool = True
    guides: Literal[1, 2] = 2
    wavelengths: Lengths = ()
    jitter: NonNegative = 0.0
    value_cosine: bool = False
    horizon: Count = 20
    eta: Fraction = 1.0
    alpha: NonNegative = 50.0
    weighted_execute: bool = False
    discount: Fraction = 0.999
    polyak: Fraction = 0.02
    hidden: Widths = (128, 128)
    execute_hidden: Widths = (256, 256, 256)
    layer_norm: bool = True
    value_rate: Positive = 1e-3
    policy_rate: Positive = 2e-3

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        draws, size = super().noise_shape(len(self.position) or observation_size, action_size)
        return (draws + (self.jitter > 0), size)

    def build(self, blueprint: Blueprint) -> None:
        size = blueprint.observation_size
        blueprint.spaces.observation.require_columns("position", self.position)
        self.build_networks(
            blueprint, len(self.position) or size, size if self.position else 2 * size, self.wavelengths
        )

    def update(self, batch: Batch, step: Step) -> None:
        here, there = self.place(batch.observation), self.place(batch.next_observation)
        weight = self.update_value_and_guide(replace(batch, observation=here, next_observation=there), step)
        self.update_execute(batch, there, weight, step)

    def imitation_loss(self, guide: Gaussians, batch: Batch) -> Tensor:
        start = batch.observation + self.jitter * batch.noise[:, :, -1] if self.jitter else batch.observation
        log_probs = guide.log_prob(self.goals(guide, start), batch.next_observation)
        return -(log_probs.logsumexp(1) if self.mixture else log_probs.sum(1)) * batch.has_next

    def place(self, observation: Tensor) -> Tensor:
        return columns_of(observation, self.position) if self.position else observation

    def goals(self, guide: Gaussians, state: Tensor) -> Tensor:
        """A guide gives the offset from the position."""
        return guide.mean(state) + state.unsqueeze(1) if self.position else guide.mean(state)

    def action_towards(self, observation: Tensor, goal: Tensor) -> Tensor:
        """The execute policy sees the body and the waypoint's offset, so one gait serves the whole maze."""
        if not self.position:
            return super().action_towards(observation, goal)
        body = [column for column in range(observation.shape[-1]) if column not in self.position]
        return self.execute.mean(columns_of(observation, body), goal - self.place(observation))

    def act(self, observation: Tensor) -> Tensor:
        return self.action_towards(observation, self.goal(self.place(observation))).squeeze(1)

    def state_value(self, observation: Tensor) -> Tensor:
        return super().state_value(self.place(observation))
