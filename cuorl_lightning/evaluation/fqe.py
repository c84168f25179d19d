"""Judging a policy from logged data alone, by fitted Q evaluation (Le et al., 2019)."""

import copy
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from cuorl_lightning.engine import Batch, Engine, Learner, Optimisers, Step
from cuorl_lightning.engine.losses import bellman_error
from cuorl_lightning.engine.ranks import rank
from cuorl_lightning.evaluation.probes import PROBES
from cuorl_lightning.networks import Blueprint, Critics, frozen_copy
from cuorl_lightning.policy import Policy
from cuorl_lightning.replay import Draw, Episodes, Replay, Steps, Transform
from cuorl_lightning.replay.replay import block_sizes
from cuorl_lightning.replay.rewards import unit_free
from cuorl_lightning.replay.transforms import next_logged_action
from cuorl_lightning.replay.transitions import take

DISCOUNT, HIDDEN, RATE, BATCH_SIZE, BLOCK = 0.99, (128, 128), 1e-3, 256, 50
POLYAK = 0.1  # values spread one step per 1 / POLYAK updates, and must cross several horizons
SHRINK = 0.1  # on rewards of size 1, which keeps values near 10


class Estimate(NamedTuple):
    value: float  # the discounted return, in raw reward units, averaged over held-out states
    diverged: bool  # whether the value is one that the logged rewards cannot add up to


class FittedQ(Learner):
    def __init__(self, blueprint: Blueprint, updates: int) -> None:
        super().__init__()
        inputs = blueprint.observation_size + blueprint.action_size
        self.critic = Critics(blueprint, inputs, HIDDEN, members=1, norm=True)
        self.target_critic = frozen_copy(self.critic)
        self.optimisers = Optimisers(self, 1, updates)

    def update(self, batch: Batch, step: Step) -> None:
        next_value = self.target_critic(batch.next_observation, batch.extra["next_action"]).squeeze(1)
        error = bellman_error(self.critic(batch.observation, batch.action), batch, next_value).squeeze(1)
        known = batch.extra["has_next_action"].maximum(1 - batch.discount.sign())
        step.minimise(self.critic, error.square() * known, RATE, cosine=True)
        step.track(self.target_critic, self.critic, POLYAK)


class FittedQEvaluation:
    """Fits on the training episodes and reports on the held-out ones. Every policy gets the same random numbers."""

    def __init__(self, training: Episodes, held_out: Episodes, updates: int, compiled: bool = True) -> None:
        self._training, self._transitions, self._updates = training, training.transitions, updates
        rows, _ = held_out.spread_rows(PROBES)
        self._observations, self._actions = self._transitions.observations(rows), self._transitions.actions(rows)
        self._learner = FittedQ(Blueprint([0], self._transitions.spaces), updates).to(self._transitions.device)
        self._untrained = copy.deepcopy(self._learner.state_dict())
        self._engine = Engine(self._learner, compile=compiled)
        rewards = self._transitions.raw_rewards.cpu().numpy()
        self._scale = unit_free(rewards, endless=not self._transitions.terminated.any())
        extremes = [
            0,
            *(self._scale.factor * float(each) + self._scale.shift for each in (rewards.min(), rewards.max())),
        ]
        self._bounds = min(extremes) / (1 - DISCOUNT), max(extremes) / (1 - DISCOUNT)

    def estimate(self, policy: Policy | None) -> Estimate:
        """The value of a policy, or with None that of the policy which made the log."""
        policy = policy and self._on_device(policy)
        following: Transform = next_logged_action if policy is None else partial(self._next_action, policy)
        replay = Replay(self._training, [0], BATCH_SIZE, [Steps(1, DISCOUNT), self._reward, following])
        self._learner.load_state_dict(self._untrained)
        for block in replay.blocks(block_sizes(self._updates, BLOCK), None, rank()):
            self._engine.run(block, 0)
        actions = self._actions[None] if policy is None else self._act(policy, self._observations[None])
        with torch.no_grad():
            value = float(self._learner.critic(self._observations[None], actions).mean()) / SHRINK
        low, high = self._bounds
        diverged = not low - 0.1 * (high - low) <= value <= high + 0.1 * (high - low)
        return Estimate((value - self._scale.shift / (1 - DISCOUNT)) / self._scale.factor, diverged)

    def _reward(self, draw: Draw) -> None:
        draw.columns["reward"] = SHRINK * self._scale.of(take(self._transitions.raw_rewards, draw.rows))

    def _next_action(self, policy: Policy, draw: Draw) -> None:
        following = draw.columns["next_observation"] = self._transitions.next_observations(draw.rows)
        draw.columns["next_action"] = torch.stack([self._act(policy, batch) for batch in following])
        draw.columns["has_next_action"] = torch.ones_like(draw.columns["discount"])

    def _on_device(self, policy: Policy) -> Policy:
        return copy.deepcopy(policy).to(self._transitions.device)

    @staticmethod
    def _act(policy: Policy, observations: Tensor) -> Tensor:
        return policy.spaces.action.decided(policy.agent.act(observations))
