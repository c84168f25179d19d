"""Conservative Q-learning (Kumar et al., 2020)."""

import math

import torch
from torch import Tensor

from cuorl_lightning.algorithms.base import ValueBased
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import bellman_error, huber_loss, imitation_error
from cuorl_lightning.networks import (
    Blueprint,
    ChoiceCritics,
    Ensemble,
    LogScalar,
    TanhGaussian,
    action_critics,
    frozen_copy,
)
from cuorl_lightning.replay.transforms import Return, Transform
from cuorl_lightning.settings import Count, Fraction, NonNegative, Positive, PositiveOrNone, Widths
from cuorl_lightning.spaces.choices import likeliest

MULTIPLIER_CAP = 1e6


class CQL(ValueBased):
    """SAC whose critics also push down the values of actions that are not in the data.

    With discrete actions it is double Q-learning with the same penalty, and needs neither an actor nor samples.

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
        layer_norm: Whether the critics have layer normalisation.
        outlier_error: If set, larger Bellman errors count linearly (Huber's loss).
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
    layer_norm: bool = False
    outlier_error: PositiveOrNone = None

    takes_choices = True

    @property
    def settling_rate(self) -> float:
        return self.polyak * self.forgetting

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        return (0,) if self.discrete else (3 * self.samples + 1, action_size)

    def transforms(self) -> list[Transform]:
        return [*super().transforms(), *([Return(self.discount)] if self.online_steps else [])]

    def build(self, blueprint: Blueprint) -> None:
        self.discrete = blueprint.spaces.discrete
        if not self.discrete:
            self.actor = TanhGaussian(blueprint, self.hidden)
        self.critic = action_critics(blueprint, self.critic_hidden, self.layer_norm)
        self.target_critic = frozen_copy(self.critic)
        self.entropy_weight = LogScalar(blueprint).requires_grad_(not self.discrete)
        self.multiplier = LogScalar(blueprint).requires_grad_(self.lagrange_gap is not None)

    def update(self, batch: Batch, step: Step) -> None:
        critic_loss, values, gap = self.critic_loss(batch)
        step.record("q", values)
        step.record("gap", gap)
        step.minimise(self.critic, critic_loss, self.critic_rate, cosine=self.discrete)
        if self.lagrange_gap is not None:
            step.minimise(self.multiplier, -self.penalty(gap.detach()).mean(1), self.critic_rate)
        if not self.discrete:
            action, log_prob = self.actor.sample(batch.observation, batch.noise[:, :, -1])
            step.record("imitation_error", imitation_error(action, batch))
            step.minimise(self.actor, self.actor_loss(batch, action, log_prob), self.actor_rate)
            step.minimise(
                self.entropy_weight, self.entropy_weight.entropy_loss(log_prob, -action.shape[-1]), self.actor_rate
            )
        step.track(self.target_critic, self.critic, self.polyak)

    def critic_loss(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, then each critic's value of the logged action and its gap, both [seeds, members, batch]."""
        logged, others, next_value = self.listed_values(batch) if self.discrete else self.sampled_values(batch)
        gap = others.logsumexp(-1) - logged
        if self.lowest_gap is not None:
            gap = gap.clamp(min=self.lowest_gap)
        error = huber_loss(bellman_error(logged, batch, next_value), self.outlier_error)
        return (error + self.penalty(gap)).sum(1), logged, gap

    def listed_values(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The value of the logged choice, those of all choices, and the next state's."""
        values = self.choice_values(batch.observation)
        next_value = self.target_critic(batch.next_observation, likeliest(self.act(batch.next_observation))).amin(1)
        return (values * batch.action.unsqueeze(1)).sum(-1), self.calibrated(values, batch), next_value

    def sampled_values(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The value of the logged action, those of sampled actions less their log-densities, and the next state's."""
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
        logged, of_uniform, of_policy = values.split([1, self.samples, 2 * self.samples], -1)
        sampled = torch.cat([of_uniform, self.calibrated(of_policy, batch)], -1)
        log_densities = torch.cat([log_uniform, log_prob, next_log_prob], -1).unsqueeze(1)
        return logged.squeeze(-1), sampled - log_densities, next_value

    def calibrated(self, values: Tensor, batch: Batch) -> Tensor:
        """Cal-QL's floor (Nakamoto et al., 2023): no value is pushed under the return that followed in the data."""
        return values.maximum(batch.extra["return"][:, None, :, None]) if "return" in batch.extra else values

    def penalty(self, gap: Tensor) -> Tensor:
        if self.lagrange_gap is None:
            return self.conservatism * gap
        return self.multiplier().clamp(max=MULTIPLIER_CAP).unsqueeze(1) * self.conservatism * (gap - self.lagrange_gap)

    def actor_loss(self, batch: Batch, action: Tensor, log_prob: Tensor) -> Tensor:
        value = self.critic(batch.observation, action).amin(1)
        if "settled" in batch.extra:  # its authors, too, start by imitating
            value = torch.lerp(self.actor.log_prob(batch.observation, batch.action), value, batch.extra["settled"])
        return self.entropy_weight() * log_prob - value

    def act(self, observation: Tensor) -> Tensor:
        if self.discrete:  # the penalty is the cross-entropy of these probabilities
            return self.choice_values(observation).mean(1).softmax(-1)
        return self.actor.mode(observation)

    def choice_values(self, observation: Tensor) -> Tensor:
        assert isinstance(self.critic, ChoiceCritics)
        return self.critic.each(observation)

    def state_value(self, observation: Tensor) -> Tensor:
        action = self.act(observation)
        return self.action_value(observation, likeliest(action) if self.discrete else action)

    def action_value(self, observation: Tensor, action: Tensor) -> Tensor:
        return self.critic(observation, action).amin(1)


def values_of(critic: Ensemble, observation: Tensor, actions: Tensor) -> Tensor:
    """Several actions [seeds, batch, n, action] at each observation: [seeds, members, batch, n]."""
    observations = observation.unsqueeze(2).expand(-1, -1, actions.shape[2], -1)
    return critic(observations.flatten(1, 2), actions.flatten(1, 2)).unflatten(-1, actions.shape[1:3])
