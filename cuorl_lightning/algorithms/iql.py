"""Implicit Q-learning (Kostrikov et al., 2022)."""

from torch import Tensor

from cuorl_lightning.algorithms.base import ValueBased
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import (
    advantage_weight,
    bellman_error,
    cross_entropy,
    expectile_loss,
    imitation_error,
)
from cuorl_lightning.networks import Blueprint, Categorical, Critics, Gaussians, action_critics, frozen_copy
from cuorl_lightning.settings import Fraction, NonNegative, Positive, Widths


class IQL(ValueBased):
    """Learns values from logged actions alone, then imitates the actions in proportion to their advantage.

    Args:
        hidden: Widths of the hidden layers.
        expectile: How near V is to the best logged action's value; 0.5 is their mean.
        temperature: The factor on the advantage in the actor's weights; 0 is plain imitation.
        polyak: How far the target critics move in each update.
        rate: Adam's learning rate. The actor's falls to 0 on a cosine.
    """

    hidden: Widths = (256, 256)
    expectile: Fraction = 0.7
    temperature: NonNegative = 3.0
    polyak: Fraction = 0.005
    rate: Positive = 3e-4

    takes_choices = True

    @property
    def settling_rate(self) -> float:
        return self.polyak * self.forgetting

    def build(self, blueprint: Blueprint) -> None:
        observations, actions = blueprint.observation_size, blueprint.action_size
        self.value = Critics(blueprint, observations, self.hidden, members=1)
        self.actor: Categorical | Gaussians = (
            Categorical(blueprint, self.hidden)
            if blueprint.spaces.discrete
            else Gaussians(blueprint, observations, self.hidden, actions)
        )
        self.critic = action_critics(blueprint, self.hidden)
        self.target_critic = frozen_copy(self.critic)

    def update(self, batch: Batch, step: Step) -> None:
        value, action = self.state_value(batch.observation), self.act(batch.observation)
        advantage = self.target_critic(batch.observation, batch.action).amin(1) - value
        weight = advantage_weight(advantage * batch.extra.get("settled", 1), self.temperature)
        step.record("value", value)
        step.record("weight", weight)
        step.record("imitation_error", imitation_error(action, batch))
        step.minimise(self.value, expectile_loss(advantage, self.expectile), self.rate)
        step.minimise(self.actor, weight * self.imitation_loss(batch, action), self.rate, cosine=True)
        step.minimise(self.critic, self.critic_loss(batch), self.rate)
        step.track(self.target_critic, self.critic, self.polyak)

    def imitation_loss(self, batch: Batch, action: Tensor) -> Tensor:
        if isinstance(self.actor, Categorical):
            return cross_entropy(action, batch)
        return -self.actor.log_prob(action.unsqueeze(1), batch.action).squeeze(1)

    def critic_loss(self, batch: Batch) -> Tensor:
        values = self.critic(batch.observation, batch.action)
        return bellman_error(values, batch, self.state_value(batch.next_observation)).square().sum(1)

    def act(self, observation: Tensor) -> Tensor:
        if isinstance(self.actor, Categorical):
            return self.actor(observation)
        return self.actor.mean(observation).squeeze(1).tanh()

    def state_value(self, observation: Tensor) -> Tensor:
        return self.value(observation).squeeze(1)

    def action_value(self, observation: Tensor, action: Tensor) -> Tensor:
        return self.critic(observation, action).amin(1)
