"""Policy-guided offline RL (Xu et al., 2022)."""

from typing import Literal

import torch
from torch import Tensor

from cuorl_lightning.algorithms.base import ValueBased
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import advantage_weight, bellman_error, expectile_loss, imitation_error
from cuorl_lightning.networks import Blueprint, Critics, Gaussians, frozen_copy
from cuorl_lightning.settings import Fraction, NonNegative, Positive, Widths


class POR(ValueBased):
    """A guide says which state to go to next, and an execute policy finds the action that gets there.

    Args:
        hidden: Widths of the hidden layers of the value networks and guides.
        execute_hidden: Widths of the execute policy's hidden layers.
        expectile: How near V is to the best logged outcome; 0.5 is their mean.
        alpha: The factor on the Bellman residual, per step, in the imitation weights.
        guide_objective: `residual` imitates weighted next states; `value` maximises V near a behaviour guide.
        value_weight: The weight of V against the behaviour guide, in the `value` objective.
        pretraining: The share of the run that fits the behaviour guide.
        weighted_execute: Whether the execute policy's loss has the guide's weights.
        polyak: How far the target networks move in each update.
        value_rate: The value networks' learning rate.
        policy_rate: The learning rate of guides and execute policy, which falls to 0 on a cosine.
        behaviour_rate: The behaviour guide's learning rate.
        layer_norm: Whether the value networks have layer normalisation.
    """

    hidden: Widths = (256, 256)
    execute_hidden: Widths = (256, 256)
    expectile: Fraction = 0.9
    alpha: NonNegative = 10.0
    guide_objective: Literal["residual", "value"] = "residual"
    value_weight: NonNegative = 10.0
    pretraining: Fraction = 0.1
    weighted_execute: bool = False
    polyak: Fraction = 0.005
    value_rate: Positive = 1e-4
    policy_rate: Positive = 1e-3
    behaviour_rate: Positive = 1e-4
    layer_norm: bool = False

    guides = 1
    value_cosine = False

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        return (self.guides * (self.guide_objective == "value"), observation_size)

    def build(self, blueprint: Blueprint) -> None:
        self.build_networks(blueprint, blueprint.observation_size, 2 * blueprint.observation_size)

    def build_networks(
        self, blueprint: Blueprint, goal: int, execute: int, waves: tuple[float, ...] = (), guide_hidden: Widths = ()
    ) -> None:
        """`goal` and `execute` are the sizes of a goal and of the execute policy's input."""
        self.value = Critics(blueprint, goal, self.hidden, norm=self.layer_norm, wavelengths=waves)
        self.target_value = frozen_copy(self.value)
        self.guide = Gaussians(blueprint, goal, guide_hidden or self.hidden, goal, self.guides, waves)
        self.execute = Gaussians(blueprint, execute, self.execute_hidden, blueprint.action_size)
        if self.guide_objective == "value":
            self.behaviour = Gaussians(blueprint, goal, self.hidden, goal, wavelengths=waves)

    def update(self, batch: Batch, step: Step) -> None:
        weight = self.update_value(batch, step)
        self.update_guide(batch, weight, step)
        self.update_execute(batch, batch.next_observation, weight, step)

    def update_value(self, batch: Batch, step: Step) -> Tensor:
        """Returns each transition's weight."""
        values = self.value(batch.observation)
        residuals = bellman_error(values, batch, self.target_value(batch.next_observation).amin(1))
        weight = self.weight_of(residuals, batch)
        step.record("value", values)
        step.record("weight", weight)
        step.minimise(self.value, expectile_loss(residuals, self.expectile).mean(1), self.value_rate, self.value_cosine)
        step.track(self.target_value, self.value, self.polyak)
        return weight

    def weight_of(self, residuals: Tensor, batch: Batch) -> Tensor:
        """exp(α (r + γ V'(s') - V(s))) for the lower V."""
        return advantage_weight(residuals.amax(1) / self.horizon, self.alpha)

    def update_guide(self, batch: Batch, weight: Tensor, step: Step) -> None:
        guide_loss = self.imitation_loss(self.guide, batch)
        if self.guide_objective == "value":
            early = step.progress(self.guide) < self.pretraining
            step.minimise(self.behaviour, self.imitation_loss(self.behaviour, batch) * early, self.behaviour_rate)
            guide_loss = torch.where(early, guide_loss, self.value_guide_loss(batch))
        else:
            guide_loss = weight * guide_loss
        step.minimise(self.guide, guide_loss, self.policy_rate, cosine=True)

    def imitation_loss(self, guide: Gaussians, batch: Batch) -> Tensor:
        """-log p(s' | g(s)). Summing over guides trains each on its own."""
        return -guide.log_prob(self.goals(guide, batch.observation), batch.next_observation).sum(1) * batch.has_next

    def value_guide_loss(self, batch: Batch) -> Tensor:
        noise = batch.noise[:, :, : self.guides].transpose(1, 2)
        usual, loss = self.goals(self.behaviour, batch.observation), torch.zeros_like(batch.reward)
        for goal in self.guide.sample(self.goals(self.guide, batch.observation), noise).unbind(1):
            value, log_prob = self.value(goal).amin(1), self.behaviour.log_prob(usual, goal).squeeze(1)
            loss = loss - self.value_weight * value / batch.mean(value.abs()) - log_prob
        return loss

    def update_execute(self, batch: Batch, reached: Tensor, weight: Tensor, step: Step) -> None:
        mean = self.action_towards(batch.observation, reached)
        loss = self.execute_loss(mean, batch) * batch.has_next
        step.record("imitation_error", imitation_error(mean.squeeze(1), batch))
        step.minimise(self.execute, weight * loss if self.weighted_execute else loss, self.policy_rate, cosine=True)

    def execute_loss(self, mean: Tensor, batch: Batch) -> Tensor:
        return -self.execute.log_prob(mean, batch.action).squeeze(1)

    def goals(self, guide: Gaussians, state: Tensor) -> Tensor:
        """The mean of each guide: [seeds, guides, batch, goal]."""
        return guide.mean(state)

    def goal(self, state: Tensor) -> Tensor:
        return self.goals(self.guide, state).squeeze(1)

    def action_towards(self, observation: Tensor, goal: Tensor) -> Tensor:
        return self.execute.mean(observation, goal)

    def act(self, observation: Tensor) -> Tensor:
        return self.action_towards(observation, self.goal(observation)).squeeze(1)

    def state_value(self, observation: Tensor) -> Tensor:
        return self.value(observation).amin(1)
