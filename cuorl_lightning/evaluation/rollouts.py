"""Seeded episodes, batched for the policy and spread over cores and DDP ranks."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from cuorl_lightning.data import flatten_observation
from cuorl_lightning.engine.ranks import join_shares, my_share
from cuorl_lightning.envs.playing import play
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.policy import Policy
from cuorl_lightning.system import workers

LARGEST_GROUP = 25
Purpose = Literal["selection", "fresh", "evaluate"]


@dataclass(frozen=True)
class Rollout:
    total_reward: float
    path: np.ndarray | None  # the position at each step, where the task has a floor plan


def episode_seeds(purpose: Purpose, seed: int, count: int, updates: int = 0) -> list[int]:
    """Each purpose has its own episodes, so a policy is never scored on those that selected it."""
    return np.random.SeedSequence([*purpose.encode(), seed, updates]).generate_state(count).tolist()


def group_count(episodes: int) -> int:
    """It depends on the number of episodes alone, because a matmul's rounding can depend on its batch size."""
    return min(episodes, 2 * math.ceil(episodes / (2 * LARGEST_GROUP)))


def start_rollouts(policy: Policy, task: Task, seeds: Sequence[int]) -> Callable[[], list[Rollout]]:
    """Starts one episode per seed, and returns the function that waits for them."""
    count = len(seeds) if isinstance(task.own, gym.Env) else group_count(len(seeds))
    groups = my_share([group.tolist() for group in np.array_split(seeds, count)])
    if task.own is None:
        waits = [workers.submit(run_group, policy, task, group).result for group in groups]
    else:  # a user's object may hold anything, so it stays in this process
        waits = [partial(run_group, policy, task, group) for group in groups]
    return lambda: join_shares([rollout for wait in waits for rollout in wait()])


def returns_of(rollouts: Sequence[Rollout]) -> np.ndarray:
    return np.array([rollout.total_reward for rollout in rollouts])


def run_group(policy: Policy, task: Task, seeds: list[int]) -> list[Rollout]:
    with ExitStack() as borrowed:
        if task.own is None:
            envs = _idle_envs(repr(task))
            envs += [task.make() for _ in range(len(seeds) - len(envs))]
        else:
            envs = [borrowed.enter_context(task.make()) for _ in seeds]
        episodes = play(envs, seeds, partial(actions_of, policy, task, envs[0].action_space.shape), task.env_id)
    paths = [_flat(policy, each.observations)[:, :2].copy() if task.floor_plan else None for each in episodes]
    return [Rollout(sum(each.rewards.tolist()), path) for each, path in zip(episodes, paths, strict=True)]


def actions_of(policy: Policy, task: Task, shape: tuple[int, ...] | None, observations: list[Any]) -> np.ndarray:
    flat = _flat(policy, observations)
    if not np.isfinite(flat).all():
        raise UserError(f"{task.env_id} returned an observation that is NaN or infinite.")
    return policy.act(flat).reshape(-1, *shape or ())


def _flat(policy: Policy, observations: Any) -> np.ndarray:
    if keys := policy.spaces.observation.keys:
        return np.array([flatten_observation(observation, keys) for observation in observations])
    return np.reshape(observations, (len(observations), -1))


@cache
def _idle_envs(task: str) -> list[gym.Env]:
    """Building an environment can cost more than an episode, so each process keeps its own."""
    return []
