"""Soft actor-critic (Haarnoja et al., 2018), online, on the engine that the offline algorithms use."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cuorl_lightning.collect.behaviour import Behaviour
from cuorl_lightning.collect.recording import behaving
from cuorl_lightning.engine import Batch, Engine, Learner, Optimisers, Step
from cuorl_lightning.engine.losses import bellman_error, log_of
from cuorl_lightning.envs.actions import DISCRETE, every_choice
from cuorl_lightning.envs.playing import Episode
from cuorl_lightning.networks import Blueprint, Categorical, LogScalar, TanhGaussian, action_critics, frozen_copy
from cuorl_lightning.replay.experience import Columns, Experience
from cuorl_lightning.spaces import Choices, Space, Spaces
from cuorl_lightning.system.streams import stream

DISCOUNT, POLYAK, RATE, BATCH_SIZE = 0.99, 0.005, 1e-3, 256
BLOCK = 50  # updates between two looks at the environment
RANDOM_STEPS = 5000
CHOICE_ENTROPY = 0.3  # the target, as a share of the most that there can be


class SAC(Learner):
    def __init__(self, blueprint: Blueprint, hidden: Sequence[int], updates: int) -> None:
        super().__init__()
        self.discrete = blueprint.spaces.discrete
        self.actor = Categorical(blueprint, hidden) if self.discrete else TanhGaussian(blueprint, hidden)
        self.critic = action_critics(blueprint, hidden, norm=True)
        self.target_critic = frozen_copy(self.critic)
        self.temperature = LogScalar(blueprint)
        self.optimisers = Optimisers(self, 1, updates)

    def update(self, batch: Batch, step: Step) -> None:
        step.minimise(self.critic, self.critic_loss(batch), RATE)
        action, log_prob = self.sample(batch.observation, batch.noise[:, :, 0])
        value = self.critic(batch.observation, action).amin(1)
        step.minimise(self.actor, self.temperature() * log_prob - value, RATE, cosine=True)
        entropy = CHOICE_ENTROPY * math.log(action.shape[-1]) if self.discrete else -action.shape[-1]
        step.minimise(self.temperature, self.temperature.entropy_loss(log_prob, entropy), RATE)
        step.track(self.target_critic, self.critic, POLYAK)

    def sample(self, observation: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action and its log-density; for choices, the expectation of both."""
        if isinstance(self.actor, TanhGaussian):
            return self.actor.sample(observation, noise)
        probabilities = self.actor(observation)
        return probabilities, (probabilities * log_of(probabilities)).sum(-1)

    def critic_loss(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            action, log_prob = self.sample(batch.next_observation, batch.noise[:, :, 1])
            soft_value = self.target_critic(batch.next_observation, action).amin(1) - self.temperature() * log_prob
        return bellman_error(self.critic(batch.observation, batch.action), batch, soft_value).square().sum(1)

    def behaviour(self) -> Behaviour:
        arrays = [parameter.detach()[0, 0].numpy().copy() for parameter in self.actor.parameters()]
        return Behaviour(arrays[0::2], [bias[0] for bias in arrays[1::2]], self.discrete)


def train(
    env: gym.Env, steps: int, checkpoints: int, hidden: Sequence[int], seed: int, compile: bool
) -> Iterator[Behaviour]:
    """Yields the policy at evenly spaced steps. `env` has flat observations."""
    spaces = _spaces(env)
    agent = SAC(Blueprint([seed], spaces), hidden, steps)
    engine, generator = Engine(agent, compile=compile), stream(seed, "sac")
    experience, random_steps = (
        Experience(seed, steps, partial(_columns, spaces)),
        max(1, min(RANDOM_STEPS, steps // 10)),
    )
    experience.catch_up(random_steps, env, partial(behaving, env, None))
    done = 0
    with tqdm(total=steps, desc="SAC", unit="step", disable=None) as bar:
        for save in (steps * (index + 1) // checkpoints for index in range(checkpoints)):
            while done < save:
                size = min(BLOCK, save - done)
                if (done := done + size) > random_steps:
                    experience.catch_up(done, env, lambda rng: behaving(env, agent.behaviour(), rng))
                    noise = torch.randn(size, 1, BATCH_SIZE, 2, spaces.action.width, generator=generator)
                    engine.run(experience.sample((size, 1, BATCH_SIZE), generator) | {"noise": noise}, done)
                bar.set_postfix_str(f"return {experience.returns[-1][1]:.0f}", refresh=False)
                bar.update(size)
            yield agent.behaviour()


def _spaces(env: gym.Env) -> Spaces:
    """There is no data to measure, so observations stay as they are."""
    observation = Space.standardising(np.zeros((1, gym.spaces.flatdim(env.observation_space)), np.float32), None, ())
    if isinstance(space := env.action_space, DISCRETE):
        return Spaces(observation, Choices(torch.from_numpy(every_choice(space)).float()))
    assert isinstance(space, gym.spaces.Box)
    return Spaces(observation, Space.spanning(np.stack([space.low.ravel(), space.high.ravel()])))


def _columns(spaces: Spaces, episode: Episode) -> Columns:
    observations = torch.tensor(np.array(episode.observations), dtype=torch.float32)
    return {
        "observation": observations[:-1],
        "action": spaces.action.scaled(torch.from_numpy(episode.actions).reshape(len(episode.rewards), -1)),
        "reward": torch.from_numpy(episode.rewards).float(),
        "next_observation": observations[1:],
        "discount": DISCOUNT * (1 - torch.from_numpy(episode.terminations).float()),
        "has_next": torch.ones(len(episode.rewards)),
    }
