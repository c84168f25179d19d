"""TD3+BC (Fujimoto and Gu, 2021)."""

import torch
from torch import Tensor

from cuorl_lightning.algorithms.base import ValueBased
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import bellman_error, huber_loss, imitation_error
from cuorl_lightning.networks import MLP, Blueprint, Critics, frozen_copy
from cuorl_lightning.settings import Count, Fraction, NonNegative, Positive, PositiveOrNone, Widths


class TD3BC(ValueBased):
    """TD3 whose actor is also pulled towards the logged action.

    Args:
        hidden: Widths of the hidden layers.
        alpha: The weight of the value against imitation.
        polyak: How far the target networks move in each of their updates.
        target_noise: The spread of the noise on the target action.
        noise_clip: The limit of that noise.
        delay: Critic updates per actor and target update.
        actor_rate: The actor's learning rate.
        critic_rate: The critics' learning rate.
        layer_norm: Whether the critics have layer normalisation.
        outlier_error: If set, larger Bellman errors count linearly (Huber's loss), so that what no action causes,
            such as a change of set point, does not drown what actions do.
        online_imitation: The factor on the imitation term falls geometrically from 1 to this over the online steps.
    """

    hidden: Widths = (256, 256)
    alpha: NonNegative = 2.5
    polyak: Fraction = 0.005
    target_noise: NonNegative = 0.2
    noise_clip: NonNegative = 0.5
    delay: Count = 2
    actor_rate: Positive = 3e-4
    critic_rate: Positive = 3e-4
    layer_norm: bool = False
    outlier_error: PositiveOrNone = None
    online_imitation: Positive = 0.04

    @property
    def period(self) -> int:
        return self.delay

    @property
    def settling_rate(self) -> float:
        return self.polyak / self.delay * self.forgetting

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        return (action_size,)

    def build(self, blueprint: Blueprint) -> None:
        observations, actions = blueprint.observation_size, blueprint.action_size
        self.actor = MLP(blueprint, observations, self.hidden, actions)
        self.critic = Critics(blueprint, observations + actions, self.hidden, norm=self.layer_norm)
        self.target_actor, self.target_critic = frozen_copy(self.actor), frozen_copy(self.critic)
        share = blueprint.spaces.move_share
        self.move_share = None if share is None else blueprint.fixed(share[None])

    def update(self, batch: Batch, step: Step) -> None:
        values = self.critic(batch.observation, batch.action)
        step.record("q", values)
        step.minimise(self.critic, self.critic_loss(batch, values), self.critic_rate)
        if step.phase == self.delay - 1:
            action = self.act(batch.observation)
            step.record("imitation_error", imitation_error(action, batch))
            step.minimise(self.actor, self.actor_loss(batch, action), self.actor_rate)
            step.track(self.target_actor, self.actor, self.polyak)
            step.track(self.target_critic, self.critic, self.polyak)

    def critic_loss(self, batch: Batch, values: Tensor) -> Tensor:
        noise = (self.target_noise * batch.noise).clamp(-self.noise_clip, self.noise_clip)
        next_action = (self.reference_action(batch.next_observation) + noise).clamp(-1, 1)
        return huber_loss(bellman_error(values, batch, self.next_value(batch, next_action)), self.outlier_error).sum(1)

    def next_value(self, batch: Batch, next_action: Tensor) -> Tensor:
        return self.target_critic(batch.next_observation, next_action).amin(1)

    def actor_loss(self, batch: Batch, action: Tensor) -> Tensor:
        value = self.critic(batch.observation, action, members=slice(1)).squeeze(1)
        return self.against_value(batch, action, self.imitation(batch, action).mean(-1), value)

    def against_value(self, batch: Batch, action: Tensor, imitation: Tensor, value: Tensor) -> Tensor:
        """Imitation, less α Q / mean |Q|. Where a curriculum doubts the critic, that may only nudge the action."""
        pull = self.alpha * value / batch.mean(value.abs())
        if "trust" not in batch.extra:
            return imitation - pull
        slopes = [torch.autograd.grad(term.sum(), action, retain_graph=True)[0] for term in (imitation, pull)]
        of_imitation, of_pull = (batch.mean(slope.square().sum(-1)) for slope in slopes)
        gentleness = batch.extra["nudge"].square() * of_imitation / (of_pull + 1e-20)  # under 1 past a nudge
        share = gentleness.clamp(max=1).maximum(batch.extra["trust"].minimum(batch.extra["settled"]))
        along_slope = (slopes[1] * (action - action.detach())).sum(-1)  # saves a second pass back through the critic
        return imitation - share * (pull.detach() + along_slope)

    def imitation(self, batch: Batch, action: Tensor) -> Tensor:
        distance = self.squared_distance(action, batch.action)
        return distance * self.online_imitation ** batch.extra["online"][..., None] if self.online_steps else distance

    def squared_distance(self, action: Tensor, logged: Tensor) -> Tensor:
        """Per action, and in the logged range's units, so that α means the same under any move limit."""
        return (action - logged if self.move_share is None else (action - logged) * self.move_share).square()

    def act(self, observation: Tensor) -> Tensor:
        return self.actor(observation).tanh()

    def reference_action(self, observation: Tensor) -> Tensor:
        return self.target_actor(observation).tanh()

    def state_value(self, observation: Tensor) -> Tensor:
        return self.action_value(observation, self.act(observation))

    def action_value(self, observation: Tensor, action: Tensor) -> Tensor:
        return self.critic(observation, action).amin(1)
