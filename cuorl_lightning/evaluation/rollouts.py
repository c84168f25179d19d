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
from cuorl_lightning.envs.actions import as_actions
from cuorl_lightning.envs.goals import spread_over_goals
from cuorl_lightning.envs.playing import play
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.policy import Agent, Policy
from cuorl_lightning.spaces import Spaces
from cuorl_lightning.system import workers

LARGEST_GROUP = 25
Purpose = Literal["selection", "play-off", "fresh", "evaluate", "tune"]


@dataclass(frozen=True)
class Rollout:
    total_reward: float
    steps: int
    path: np.ndarray | None  # the position at each step, where there is one
    goal: np.ndarray | None
    travel: np.ndarray  # each action's mean change per step


def episode_seeds(purpose: Purpose, seed: int, count: int, updates: int = 0) -> list[int]:
    """Each purpose has its own episodes, so a policy is never scored on those that selected it."""
    return np.random.SeedSequence([*purpose.encode(), seed, updates]).generate_state(count).tolist()


def group_count(episodes: int) -> int:
    """It depends on the number of episodes alone, because a matmul's rounding can depend on its batch size."""
    return min(episodes, 2 * math.ceil(episodes / (2 * LARGEST_GROUP)))


def require_goals(agent: Agent, task: Task) -> None:
    if agent.takes_goal and not task.goals:
        raise UserError(f"{task.env_id} lists no goals to score this method on. Use another, or --data.env none.")


def start_rollouts(policy: Policy, task: Task, seeds: Sequence[int]) -> Callable[[], list[Rollout]]:
    """Starts one episode per seed, and returns the function that waits for them."""
    require_goals(policy.agent, task)
    seeds = spread_over_goals(seeds, task.goals) if task.goals else seeds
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
        episodes = play(envs, seeds, Player(policy, task, envs), task.env_id)
    plane = plane_of(policy, task)
    return [
        Rollout(
            total_reward=sum(episode.rewards.tolist()),
            steps=len(episode.rewards),
            path=flat_observations(policy.spaces, episode.observations)[:, plane] if plane else None,
            travel=np.abs(np.diff(episode.actions, axis=0)).sum(0).ravel() / max(1, len(episode.actions) - 1),
            goal=flat_observations(policy.spaces, [env.get_wrapper_attr("goal")])[0] if task.goals else None,
        )
        for episode, env in zip(episodes, envs, strict=False)
    ]


def plane_of(policy: Policy, task: Task) -> list[int] | None:
    """The two observation columns in which paths can be drawn."""
    if task.floor_plan or (task.goals and policy.spaces.observation.size == 2):
        return [0, 1]
    position = getattr(policy.agent, "position", ())
    return list(position) if len(position) == 2 else None


@dataclass
class Player:
    """Gives a policy all that it takes, for episodes that run side by side."""

    policy: Policy
    task: Task
    envs: Sequence[gym.Env]

    def __post_init__(self) -> None:
        """An environment has no action before its first step, so that is taken to be the middle of the range."""
        self._last = np.tile(self.policy.spaces.action.centre.numpy(), (len(self.envs), 1))
        self._memory = np.zeros((len(self.envs), self.policy.memory_size), np.float32)

    def __call__(self, running: list[int], observations: list[Any]) -> np.ndarray:
        policy, flat, goal = self.policy, flat_observations(self.policy.spaces, observations), None
        if not np.isfinite(flat).all():
            raise UserError(f"{self.task.env_id} returned an observation that is NaN or infinite.")
        if policy.agent.takes_goal:
            goal = flat_observations(policy.spaces, [self.envs[index].get_wrapper_attr("goal") for index in running])
        if policy.memory_size:
            actions, self._memory[running] = policy.step(flat, self._last[running], self._memory[running])
            self._last[running] = actions
        else:
            actions = policy.act(flat, goal)
        return as_actions(actions, self.envs[0].action_space)


def flat_observations(spaces: Spaces, observations: Any) -> np.ndarray:
    if keys := spaces.observation.keys:
        return np.array([flatten_observation(observation, keys) for observation in observations])
    return np.reshape(observations, (len(observations), -1))


@cache
def _idle_envs(task: str) -> list[gym.Env]:
    """Building an environment can cost more than an episode, so each process keeps its own."""
    return []
