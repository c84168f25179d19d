"""Seeded episodes, batched for the policy and spread over cores and DDP ranks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import gymnasium as gym
import numpy as np

from cuorl_lightning.data import flatten_observation
from cuorl_lightning.engine.ranks import join_shares, my_share
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.policy import Policy
from cuorl_lightning.system import workers

LARGEST_GROUP = 25
Purpose = Literal["selection", "fresh", "evaluate"]


@dataclass(frozen=True)
class Rollout:
    total_reward: float
    path: np.ndarray  # the first two observation values at each step: in a maze, the position


def episode_seeds(purpose: Purpose, seed: int, count: int, updates: int = 0) -> list[int]:
    """Each purpose has its own episodes, so a policy is never scored on those that selected it."""
    return np.random.SeedSequence([*purpose.encode(), seed, updates]).generate_state(count).tolist()


def start_rollouts(policy: Policy, task: Task, seeds: Sequence[int]) -> Callable[[], list[Rollout]]:
    """Starts one episode per seed, and returns the function that waits for them.

    The groups depend on the number of episodes alone, because a matmul's rounding can depend on its batch size.
    """
    count = min(len(seeds), 2 * math.ceil(len(seeds) / (2 * LARGEST_GROUP)))
    groups = [group.tolist() for group in np.array_split(seeds, count)]
    futures = [workers.submit(run_group, policy, task, group) for group in my_share(groups)]
    return lambda: join_shares([rollout for future in futures for rollout in future.result()])


def returns_of(rollouts: Sequence[Rollout]) -> np.ndarray:
    return np.array([rollout.total_reward for rollout in rollouts])


def run_group(policy: Policy, task: Task, seeds: list[int]) -> list[Rollout]:
    envs = _idle_envs(repr(task))
    envs += [task.make() for _ in range(len(seeds) - len(envs))]
    keys, action_shape = policy.observation_keys, envs[0].action_space.shape or ()
    first = [flatten_observation(env.reset(seed=seed)[0], keys) for env, seed in zip(envs, seeds, strict=False)]
    observations = np.array(first, np.float32)
    returns, lengths, positions = [0.0] * len(seeds), [0] * len(seeds), [observations[:, :2].copy()]
    running = list(range(len(seeds)))
    while running:
        actions = policy.act(observations[running]).reshape(-1, *action_shape)
        for index, action in zip(running.copy(), actions, strict=True):
            observation, reward, terminated, truncated, _ = envs[index].step(action)
            observations[index] = flatten_observation(observation, keys) if keys else observation.ravel()
            returns[index] += float(reward)
            if terminated or truncated:
                lengths[index] = len(positions) + 1
                running.remove(index)
        positions.append(observations[:, :2].copy())
    paths = np.stack(positions, 1)
    return [Rollout(total, path[:length]) for total, path, length in zip(returns, paths, lengths, strict=True)]


@cache
def _idle_envs(task: str) -> list[gym.Env]:
    """Building an environment can cost more than an episode, so each process keeps its own."""
    return []
