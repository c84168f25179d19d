"""Soft actor-critic (Haarnoja et al., 2018), online, on the engine that the offline algorithms use."""

from collections.abc import Iterator, Sequence

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cuorl_lightning.collect.behaviour import Behaviour
from cuorl_lightning.engine import Batch, Engine, Learner, Optimisers, Step
from cuorl_lightning.engine.losses import bellman_error
from cuorl_lightning.networks import Blueprint, Critics, LogScalar, TanhGaussian, frozen_copy
from cuorl_lightning.spaces import Spaces
from cuorl_lightning.system.streams import stream

DISCOUNT, POLYAK, RATE, BATCH_SIZE = 0.99, 0.005, 1e-3, 256
BLOCK = 50  # environment steps, then as many updates
RANDOM_STEPS = 5000


class SAC(Learner):
    def __init__(self, blueprint: Blueprint, hidden: Sequence[int], updates: int) -> None:
        super().__init__()
        self.actor = TanhGaussian(blueprint, hidden)
        self.critic = Critics(blueprint, blueprint.observation_size + blueprint.action_size, hidden, norm=True)
        self.target_critic = frozen_copy(self.critic)
        self.temperature = LogScalar(blueprint)
        self.optimisers = Optimisers(self, 1, updates)

    def update(self, batch: Batch, step: Step) -> None:
        step.minimise(self.critic, self.critic_loss(batch), RATE)
        action, log_prob = self.actor.sample(batch.observation, batch.noise[:, :, 0])
        value = self.critic(batch.observation, action).amin(1)
        step.minimise(self.actor, self.temperature() * log_prob - value, RATE, cosine=True)
        step.minimise(self.temperature, self.temperature.entropy_loss(log_prob, action), RATE)
        step.track(self.target_critic, self.critic, POLYAK)

    def critic_loss(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            action, log_prob = self.actor.sample(batch.next_observation, batch.noise[:, :, 1])
            soft_value = self.target_critic(batch.next_observation, action).amin(1) - self.temperature() * log_prob
        return bellman_error(self.critic(batch.observation, batch.action), batch, soft_value).square().sum(1)

    def behaviour(self) -> Behaviour:
        arrays = [parameter.detach()[0, 0].numpy().copy() for parameter in self.actor.parameters()]
        return Behaviour(arrays[0::2], [bias[0] for bias in arrays[1::2]])


def train(
    env: gym.Env, steps: int, checkpoints: int, hidden: Sequence[int], seed: int, compile: bool
) -> Iterator[Behaviour]:
    """Yields the policy at evenly spaced steps. `env` has flat observations and takes actions in [-1, 1]."""
    observation, _ = env.reset(seed=seed)
    action_size = gym.spaces.flatdim(env.action_space)
    agent = SAC(Blueprint([seed], Spaces.unscaled(len(observation), action_size)), hidden, steps)
    engine, rng, generator = Engine(agent, compile=compile), np.random.default_rng(seed), stream(seed, "sac")
    shapes = {"observation": observation.shape, "action": (action_size,), "next_observation": observation.shape}
    shapes |= {"reward": (), "discount": ()}
    replay = {name: np.zeros((steps, *shape), np.float32) for name, shape in shapes.items()}
    saves = {steps * (index + 1) // checkpoints for index in range(checkpoints)}
    random_steps, behaviour, episode_return = min(RANDOM_STEPS, steps // 10), agent.behaviour(), 0.0

    for step in (bar := tqdm(range(1, steps + 1), desc="SAC", unit="step", disable=None)):
        action = behaviour.act(observation, rng) if step > random_steps else rng.uniform(-1, 1, action_size)
        following, reward, terminated, truncated, _ = env.step(action.astype(np.float32))
        for column, value in zip(
            replay.values(), (observation, action, following, reward, DISCOUNT * (not terminated)), strict=True
        ):
            column[step - 1] = value
        observation, episode_return = following, episode_return + float(reward)
        if terminated or truncated:
            bar.set_postfix_str(f"return {episode_return:.0f}", refresh=False)
            (observation, _), episode_return = env.reset(), 0.0
        if step >= random_steps and step % BLOCK == 0:
            rows = rng.integers(step, size=(BLOCK, 1, BATCH_SIZE))
            block = {name: torch.from_numpy(column.take(rows, 0)) for name, column in replay.items()}
            block["has_next"] = torch.ones(rows.shape)
            block["noise"] = torch.randn(*rows.shape, 2, action_size, generator=generator)
            engine.run(block, step)
            behaviour = agent.behaviour()
        if step in saves:
            yield behaviour
