"""Policy-guided offline RL (Xu et al., 2022)."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

import torch
from torch import Tensor

from cuorl_lightning.algorithms.base import Algorithm
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import advantage_weight, bellman_error, expectile_loss
from cuorl_lightning.networks import Blueprint, Critics, Gaussians, frozen_copy
from cuorl_lightning.replay.transitions import Transitions
from cuorl_lightning.settings import Count, Fraction, Lengths, NonNegative, Positive, Widths


class POR(Algorithm):
    """A guide says which state to go to next, and an execute policy finds the action that gets there.

    Args:
        hidden: Widths of the hidden layers of the value networks and guides.
        execute_hidden: Widths of the execute policy's hidden layers.
        expectile: How near V is to the best logged outcome; 0.5 is their mean.
        alpha: The factor on the Bellman residual in the weights, or on V for the `value` objective.
        horizon: How many steps ahead a goal lies, and how many the residual spans. The papers have 1.
        position: The observation columns that hold a position. If set, values and guides work on it alone, and the
            execute policy sees the goal's offset in its place. By default a goal is a whole state, as in the papers.
        wavelengths: If set, values and guides see sines and cosines of these lengths, which resolve finer detail.
        jitter: The spread of noise on the states that guides learn from. It teaches them the way back to the data.
        guide_objective: `residual` imitates weighted next states; `value` maximises V near a behaviour guide.
        pretraining: The share of the run that fits the behaviour guide of the `value` objective.
        weighted_execute: Whether the execute policy's loss has the guide's weights.
        discount: γ.
        polyak: How far the target networks move in each update.
        value_rate: The value networks' learning rate.
        value_cosine: Whether that rate falls to 0 on a cosine, which leaves less noise in the final values.
        policy_rate: The learning rate of guides and execute policy, which falls to 0 on a cosine.
        layer_norm: Whether the value networks have layer normalisation.
    """

    hidden: Widths = (256, 256)
    execute_hidden: Widths = (256, 256)
    expectile: Fraction = 0.9
    alpha: NonNegative = 10.0
    horizon: Count = 1
    position: tuple[int, ...] = ()
    wavelengths: Lengths = ()
    jitter: NonNegative = 0.0
    guide_objective: Literal["residual", "value"] = "residual"
    pretraining: Fraction = 0.1
    weighted_execute: bool = False
    discount: Fraction = 0.99
    polyak: Fraction = 0.005
    value_rate: Positive = 1e-4
    value_cosine: bool = False
    policy_rate: Positive = 1e-3
    layer_norm: bool = False

    @property
    def guides(self) -> int:
        return 1

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        draws = self.guides * (self.guide_objective == "value") + (self.jitter > 0)
        return (draws, len(self.position) or observation_size)

    def build(self, blueprint: Blueprint) -> None:
        observations = blueprint.observation_size
        size = len(self.position) or observations
        blueprint.require_columns("position", self.position)
        features = size * (2 * len(self.wavelengths) or 1)
        self.value = Critics(blueprint, features, self.hidden, norm=self.layer_norm)
        self.target_value = frozen_copy(self.value)
        self.guide = Gaussians(blueprint, features, self.hidden, size, members=self.guides)
        inputs = observations if self.position else 2 * observations
        self.execute = Gaussians(blueprint, inputs, self.execute_hidden, blueprint.action_size)
        if self.guide_objective == "value":
            self.behaviour = Gaussians(blueprint, features, self.hidden, size)

    def extra_columns(self, transitions: Transitions, rows: Tensor, noise: Tensor) -> dict[str, Tensor]:
        return transitions.look_ahead(rows, self.horizon, self.discount) if self.horizon > 1 else {}

    def update(self, batch: Batch, step: Step) -> None:
        residuals = self.residuals(batch)
        weight = advantage_weight(residuals.amax(1) / self.horizon, self.alpha)  # the residual of the lower V
        step.minimise(self.value, expectile_loss(residuals, self.expectile).mean(1), self.value_rate, self.value_cosine)
        if self.guide_objective == "value":
            pretraining = step.progress(self.guide) < self.pretraining
            step.minimise(self.behaviour, self.imitation_loss(self.behaviour, batch) * pretraining, self.policy_rate)
            guide_loss = torch.where(pretraining, self.imitation_loss(self.guide, batch), self.value_guide_loss(batch))
        else:
            guide_loss = weight * self.imitation_loss(self.guide, batch)
        step.minimise(self.guide, guide_loss, self.policy_rate, cosine=True)
        step.minimise(self.execute, self.execute_loss(batch, weight), self.policy_rate, cosine=True)
        step.track(self.target_value, self.value, self.polyak)

    def place(self, observation: Tensor) -> Tensor:
        """The part of an observation that values and guides work on."""
        return columns_of(observation, self.position) if self.position else observation

    def features(self, place: Tensor) -> Tensor:
        waves = [wave(math.tau / length * place) for length in self.wavelengths for wave in (torch.sin, torch.cos)]
        return torch.cat(waves, -1) if waves else place

    def residuals(self, batch: Batch) -> Tensor:
        """r + γ V'(s') - V(s) for each of the two value networks."""
        here, there = (self.features(self.place(state)) for state in (batch.observation, batch.next_observation))
        return bellman_error(self.value(here), batch, self.discount, self.target_value(there).amin(1))

    def imitation_loss(self, guide: Gaussians, batch: Batch) -> Tensor:
        """-log p(s' | g(s))."""
        place = self.place(batch.observation) + (self.jitter * batch.noise[:, :, -1] if self.jitter else 0)
        log_probs = guide.log_prob(self.goals(guide, place), self.place(batch.next_observation))
        return -self.joint_log_prob(log_probs) * batch.has_next

    def joint_log_prob(self, log_probs: Tensor) -> Tensor:
        """Summing over guides trains each on its own."""
        return log_probs.sum(1)

    def value_guide_loss(self, batch: Batch) -> Tensor:
        place, noise = self.place(batch.observation), batch.noise[:, :, : self.guides].transpose(1, 2)
        goals = self.guide.sample(self.goals(self.guide, place), noise)
        behaviour_mean, loss = self.goals(self.behaviour, place), torch.zeros_like(batch.reward)
        for goal in goals.unbind(1):
            value = self.goal_value(goal)
            log_prob = self.behaviour.log_prob(behaviour_mean, goal).squeeze(1)
            loss = loss - self.alpha * value / batch.mean(value.abs()) - log_prob
        return loss

    def execute_loss(self, batch: Batch, weight: Tensor) -> Tensor:
        mean = self.action_towards(batch.observation, self.place(batch.next_observation))
        loss = -self.execute.log_prob(mean, batch.action).squeeze(1) * batch.has_next
        return weight * loss if self.weighted_execute else loss

    def goals(self, guide: Gaussians, place: Tensor) -> Tensor:
        """The mean of each guide: [seeds, guides, batch, goal]."""
        mean = guide.mean(self.features(place))
        return mean + place.unsqueeze(1) if self.position else mean

    def goal(self, observation: Tensor) -> Tensor:
        return self.goals(self.guide, self.place(observation)).squeeze(1)

    def goal_value(self, goal: Tensor) -> Tensor:
        return self.value(self.features(goal)).amin(1)

    def action_towards(self, observation: Tensor, goal: Tensor) -> Tensor:
        if not self.position:
            return self.execute.mean(observation, goal)
        others = [column for column in range(observation.shape[-1]) if column not in self.position]
        return self.execute.mean(columns_of(observation, others), goal - self.place(observation))

    def act(self, observation: Tensor) -> Tensor:
        return self.action_towards(observation, self.goal(observation)).squeeze(1)

    def state_value(self, observation: Tensor) -> Tensor:
        return self.goal_value(self.place(observation))


def columns_of(observation: Tensor, columns: Sequence[int]) -> Tensor:
    """One slice per run of neighbours, because a list as an index would put a constant from the host in the graph."""
    runs = ([column for _, column in run] for _, run in groupby(enumerate(columns), lambda pair: pair[1] - pair[0]))
    return torch.cat([observation[..., :0], *(observation[..., run[0] : run[-1] + 1] for run in runs)], -1)
