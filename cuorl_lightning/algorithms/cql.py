"""Conservative Q-learning (Kumar et al., 2020)."""

import math

import torch
from torch import Tensor

from cuorl_lightning.algorithms.base import ValueBased
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import bellman_error, imitation_error
from cuorl_lightning.networks import Blueprint, Critics, LogScalar, TanhGaussian, frozen_copy
from cuorl_lightning.settings import Count, Fraction, NonNegative, Positive, Widths

MULTIPLIER_CAP = 1e6


class CQL(ValueBased):
    """SAC whose critics also push down the values of actions that are not in the data.

    Args:
        hidden: Widths of the actor's hidden layers.
        critic_hidden: Widths of the critics' hidden layers.
        conservatism: The weight of the gap between sampled and logged actions' values.
        lagrange_gap: If set, a learned multiplier holds the gap at this value.
        lowest_gap: If set, each sample's gap is clipped below at this value.
        max_backup: Whether the target takes the best of several next actions, by the lower critic.
        samples: Actions drawn from each of the uniform distribution, π(s) and π(s').
        polyak: How far the target critics move in each update.
        actor_rate: The learning rate of the actor and of its entropy weight.
        critic_rate: The learning rate of the critics and of the multiplier.
    """

    hidden: Widths = (256, 256)
    critic_hidden: Widths = (256, 256, 256)
    conservatism: NonNegative = 10.0
    lagrange_gap: float | None = None
    lowest_gap: float | None = None
    max_backup: bool = False
    samples: Count = 10
    polyak: Fraction = 0.005
    actor_rate: Positive = 3e-5
    critic_rate: Positive = 3e-4

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        return (3 * self.samples + 1, action_size)

    def build(self, blueprint: Blueprint) -> None:
        self.actor = TanhGaussian(blueprint, self.hidden)
        self.critic = Critics(blueprint, blueprint.observation_size + blueprint.action_size, self.critic_hidden)
        self.target_critic = frozen_copy(self.critic)
        self.entropy_weight = LogScalar(blueprint)
        self.multiplier = LogScalar(blueprint).requires_grad_(self.lagrange_gap is not None)

    def update(self, batch: Batch, step: Step) -> None:
        critic_loss, values, gap = self.critic_loss(batch)
        step.record("q", values)
        step.record("gap", gap)
        step.minimise(self.critic, critic_loss, self.critic_rate)
        if self.lagrange_gap is not None:
            step.minimise(self.multiplier, -self.penalty(gap.detach()).mean(1), self.critic_rate)
        action, log_prob = self.actor.sample(batch.observation, batch.noise[:, :, -1])
        step.record("imitation_error", imitation_error(action, batch))
        step.minimise(self.actor, self.actor_loss(batch, action, log_prob), self.actor_rate)
        step.minimise(self.entropy_weight, self.entropy_weight.entropy_loss(log_prob, action), self.actor_rate)
        step.track(self.target_critic, self.critic, self.polyak)

    def critic_loss(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, then each critic's value of the logged action and its gap, both [seeds, members, batch]."""
        uniform_noise, noise, next_noise = batch.noise[:, :, :-1].chunk(3, 2)
        with torch.no_grad():
            uniform = torch.erf(uniform_noise / math.sqrt(2))
            current, log_prob = self.actor.sample(batch.observation, noise)
            following, next_log_prob = self.actor.sample(batch.next_observation, next_noise)
            log_uniform = torch.full_like(log_prob, -uniform.shape[-1] * math.log(2))
            candidates = following if self.max_backup else following[:, :, :1]
            next_value = values_of(self.target_critic, batch.next_observation, candidates).amin(1).amax(-1)
        actions = torch.cat([batch.action.unsqueeze(2), uniform, current, following], 2)
        values = values_of(self.critic, batch.observation, actions)
        logged, sampled = values[..., 0], values[..., 1:]
        log_densities = torch.cat([log_uniform, log_prob, next_log_prob], -1).unsqueeze(1)
        gap = (sampled - log_densities).logsumexp(-1) - logged
        if self.lowest_gap is not None:
            gap = gap.clamp(min=self.lowest_gap)
        return (bellman_error(logged, batch, next_value).square() + self.penalty(gap)).sum(1), logged, gap

    def penalty(self, gap: Tensor) -> Tensor:
        if self.lagrange_gap is None:
            return self.conservatism * gap
        return self.multiplier().clamp(max=MULTIPLIER_CAP).unsqueeze(1) * self.conservatism * (gap - self.lagrange_gap)

    def actor_loss(self, batch: Batch, action: Tensor, log_prob: Tensor) -> Tensor:
        return self.entropy_weight() * log_prob - self.critic(batch.observation, action).amin(1)

    def act(self, observation: Tensor) -> Tensor:
        return self.actor.mode(observation)

    def state_value(self, observation: Tensor) -> Tensor:
        return self.critic(observation, self.act(observation)).amin(1)


def values_of(critic: Critics, observation: Tensor, actions: Tensor) -> Tensor:
    """Several actions [seeds, batch, n, action] at each observation: [seeds, members, batch, n]."""
    observations = observation.unsqueeze(2).expand(-1, -1, actions.shape[2], -1)
    return critic(observations.flatten(1, 2), actions.flatten(1, 2)).unflatten(-1, actions.shape[1:3])
