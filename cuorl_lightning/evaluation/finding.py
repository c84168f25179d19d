"""Finds a run's task, and checks before training that it fits the data."""

import math
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from cuorl_lightning.data import Dataset, flatten_observation
from cuorl_lightning.envs.actions import DISCRETE, as_actions
from cuorl_lightning.envs.goals import goal_count
from cuorl_lightning.envs.wrappers import wrappings
from cuorl_lightning.errors import UserError, cause_of
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.spaces import Choices, Space, Spaces
from cuorl_lightning.system.messages import say

NO_ENV = "none"
FROM_PYTHON = "python/"  # starts the name of an environment that has no id to rebuild it from


def find_task(env: Any, data: Dataset, with_wrappers: bool = True) -> Task | None:
    """The requested environment, which must work; or else the one that the data names, if it does."""
    if (isinstance(env, str) and env.lower() == NO_ENV) or (env is None and data.env is None):
        return None
    spaces = Spaces.of(data, normalise_observations=False)
    if isinstance(env, gym.Env) or callable(env):
        return checked(_own_task(env, data), spaces)
    if not isinstance(env, str | None):
        raise UserError(f"env must be a Gymnasium id, an environment or a function that makes one, not {env!r}.")
    if env is not None and env != getattr(data.env, "id", data.env):
        return checked(Task(env), spaces)
    try:
        return checked(_stated_task(data, with_wrappers, trusted=env is not None), spaces)
    except UserError as error:
        if env is not None:
            raise
        say(f"Training without rollouts. {error}")
        return None


def _stated_task(data: Dataset, with_wrappers: bool, trusted: bool) -> Task:
    assert data.env is not None
    if isinstance(data.env, str):
        task = Task(data.env, {}, data.reference_returns)
    else:
        options = {name: value for name, value in data.env.kwargs.items() if name != "render_mode"}
        options["max_episode_steps"] = data.env.max_episode_steps
        task = Task(data.env.id, options, data.reference_returns, wrappings(data.env) if with_wrappers else [])
    if ":" in task.env_id and not trusted:  # Gymnasium would import the module that the file names
        raise UserError(f"The data names the environment {task.env_id}, which is not a registered id.")
    return task


def _own_task(env: Any, data: Dataset) -> Task:
    task = Task(FROM_PYTHON + getattr(env, "__name__", type(env).__name__), own=env)
    with task.make() as made:
        task = replace(task, env_id=FROM_PYTHON + type(made.unwrapped).__name__)
        if _time_limit(made) is None:
            limit = int(data.episode_lengths.max())
            say(f"{task.env_id} has no time limit, so it gets the log's longest episode, {limit:,} steps.")
            return replace(task, options={"max_episode_steps": limit})
    return task


def _time_limit(env: gym.Env) -> int | None:
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            return env._max_episode_steps
        env = env.env
    return None


def action_space_of(env: gym.Env, env_id: str) -> gym.Space:
    """The action space of an environment that we can roll out in: numbers, and a time limit."""
    if not isinstance(env.action_space, (gym.spaces.Box, *DISCRETE)):
        raise UserError(f"{env_id} has {env.action_space} actions; only numbers and vectors of them are supported.")
    if _time_limit(env) is None:
        raise UserError(f"{env_id} has no time limit. Register it with max_episode_steps.")
    return env.action_space


def _require_choices(actions: Space, space: gym.Space, env_id: str) -> None:
    if not isinstance(actions, Choices):
        raise UserError(f'{env_id} has {space} actions, but the data has amounts. If not, set actions to "discrete".')
    for choice in actions.choices.numpy():
        if (choice % 1).any() or not space.contains(as_actions(choice, space)[0]):
            raise UserError(f"The data has the action {choice.tolist()}, which is outside {env_id}'s {space}.")


def checked(task: Task, spaces: Spaces) -> Task:
    """The task with what its environment says of itself, once it is known to fit these spaces."""
    with task.make() as env:
        actions = action_space_of(env, task.env_id)
        try:
            first = env.reset(seed=0)[0]
        except Exception as error:  # an environment may raise anything
            raise UserError(f"{task.env_id} failed in a reset: {cause_of(error)}") from error
        sizes = flatten_observation(first, spaces.observation.keys).size, math.prod(actions.shape or ())
        if sizes != (spaces.input_size, spaces.action.size):
            raise UserError(
                f"{task.env_id} has {sizes[0]} observation and {sizes[1]} action values, "
                f"but the data has {spaces.input_size} and {spaces.action.size}."
            )
        if isinstance(actions, DISCRETE):
            _require_choices(spaces.action, actions, task.env_id)
        names = "reference_returns", "pass_or_fail", "floor_plan"
        stated = {name: env.get_wrapper_attr(name) for name in names if env.has_wrapper_attr(name)}
        goals = goal_count(env)
    return replace(task, **stated, goals=goals, spec=gym.registry.get(task.env_id))


def mismatches(task: Task, data: Dataset) -> list[str]:
    """Signs that the log is not from this environment, so that its scores would mislead."""
    with task.make() as env:
        space, limit, notes = action_space_of(env, task.env_id), _time_limit(env) or 0, []
    low, high = data.actions.min(0), data.actions.max(0)
    bounds = (space.low.ravel(), space.high.ravel()) if isinstance(space, gym.spaces.Box) else (low, high)
    slack = 1e-3 * (high - low)
    if (outside := np.flatnonzero((low < bounds[0] - slack) | (high > bounds[1] + slack))).size:
        column = outside[0]
        notes.append(
            f"{len(outside)} action column(s) leave the bounds of {task.env_id}: "
            f"{data.action_names[column] if data.action_names else column} is logged from {low[column]:g} to "
            f"{high[column]:g}, against {bounds[0][column]:g} to {bounds[1][column]:g}. Check the units."
        )
    if longer := np.count_nonzero(data.episode_lengths > limit + 1):  # some logs count the final observation as a step
        notes.append(
            f"{longer:,} episode(s) are longer than the {limit:,} steps that {task.env_id} allows (up to "
            f"{data.episode_lengths.max():,}), so its scores cannot be compared with the log's returns."
        )
    return notes
