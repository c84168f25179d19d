"""Judging a policy from logged data alone, by fitted Q evaluation (Le et al., 2019)."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor

from cuorl_lightning.engine import Batch, Engine, Learner, Optimisers, Step
from cuorl_lightning.engine.losses import bellman_error
from cuorl_lightning.engine.ranks import rank
from cuorl_lightning.networks import Blueprint, Critics, frozen_copy
from cuorl_lightning.policy import Policy
from cuorl_lightning.replay.episodes import Episodes, Sampler
from cuorl_lightning.replay.transitions import take
from cuorl_lightning.system.streams import stream

DISCOUNT, HIDDEN, RATE, BATCH_SIZE, BLOCK = 0.99, (128, 128), 1e-3, 256, 50
POLYAK = 0.1  # values spread one step per 1 / POLYAK updates, and must cross several horizons
PROBES = 64  # steps of each held-out episode that are scored


@dataclass(frozen=True)
class Estimate:
    value: float  # the discounted return, in raw reward units, averaged over held-out states
    diverged: bool  # whether the value is one that the logged rewards cannot add up to


class FittedQ(Learner):
    def __init__(self, blueprint: Blueprint, updates: int) -> None:
        super().__init__()
        inputs = blueprint.observation_size + blueprint.action_size
        self.critic = Critics(blueprint, inputs, HIDDEN, members=1, norm=True)
        self.target_critic = frozen_copy(self.critic)
        self.optimisers = Optimisers(self, updates)

    def update(self, batch: Batch, step: Step) -> None:
        next_value = self.target_critic(batch.next_observation, batch.extra["next_action"]).squeeze(1)
        error = bellman_error(self.critic(batch.observation, batch.action), batch, DISCOUNT, next_value).squeeze(1)
        step.minimise(self.critic, error.square() * batch.extra["known"], RATE, cosine=True)
        step.track(self.target_critic, self.critic, POLYAK)


class OfflineJudge:
    """Fits on the training episodes and reports on the held-out ones. Every policy gets the same random numbers."""

    def __init__(self, training: Episodes, held_out: Episodes, updates: int, compiled: bool = True) -> None:
        self._transitions, self._updates = training.transitions, updates
        self._sampler = Sampler(training, torch.ones_like(training.returns)[None])
        rows, _ = (held_out if len(held_out) else training).spread_rows(PROBES)
        self._observations, self._actions = self._transitions.observations(rows), self._transitions.actions(rows)
        blueprint = Blueprint([0], self._observations.shape[1], self._actions.shape[1])
        self._learner = FittedQ(blueprint, updates).to(self._transitions.device)
        self._untrained = copy.deepcopy(self._learner.state_dict())
        self._engine = Engine(self._learner, compile=compiled)
        rewards = self._transitions.raw_rewards
        self._bounds = min(0, float(rewards.min())) / (1 - DISCOUNT), max(0, float(rewards.max())) / (1 - DISCOUNT)
        self._unit = 10 * float(rewards.square().mean().sqrt()) or 1.0  # keeps values near 10, whatever the rewards

    def action_distance(self, policy: Policy) -> float:
        """The mean distance from the logged action, where each action's logged range is [-1, 1]."""
        actions = self._act(self._on_device(policy), self._observations[None])
        return float((actions - self._actions).norm(dim=-1).mean())

    def estimate(self, policy: Policy | None) -> Estimate:
        """The value of a policy, or with None that of the policy which made the log."""
        transitions, policy = self._transitions, policy and self._on_device(policy)
        self._learner.load_state_dict(self._untrained)
        streams = [stream(0, "fqe", rank(), device=transitions.device)]
        for done in range(0, self._updates, BLOCK):
            rows = self._sampler.draw(min(BLOCK, self._updates - done), BATCH_SIZE, streams)
            block = transitions.gather(rows)
            block["reward"], block["noise"] = take(transitions.raw_rewards, rows) / self._unit, block["alive"]
            if policy is None:
                block["next_action"], has_next_action = transitions.next_actions(rows)
                block["known"] = torch.maximum(has_next_action, 1 - block["alive"])
            else:
                block["next_action"] = torch.stack([self._act(policy, batch) for batch in block["next_observation"]])
                block["known"] = torch.ones_like(block["alive"])
            self._engine.run(block, done)
        actions = self._actions[None] if policy is None else self._act(policy, self._observations[None])
        with torch.no_grad():
            value = float(self._learner.critic(self._observations[None], actions).mean()) * self._unit
        low, high = self._bounds
        return Estimate(value, not low - 0.1 * (high - low) <= value <= high + 0.1 * (high - low))

    def _on_device(self, policy: Policy) -> Policy:
        return copy.deepcopy(policy).to(self._transitions.device)

    @staticmethod
    def _act(policy: Policy, observations: Tensor) -> Tensor:
        return policy.agent.act(observations).clamp(-1, 1)
