"""The environment that a policy is scored in, and the scale of its score."""

import importlib
import io
import warnings
from contextlib import redirect_stderr
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np

from cuorl_lightning.data import Dataset, flatten_observation
from cuorl_lightning.envs.antmaze import AntMaze
from cuorl_lightning.errors import UserError
from cuorl_lightning.system.messages import say

NO_ENV = "none"


@dataclass(frozen=True)
class Task:
    """Plain values only, so that results.json can rebuild it. Only registered ids are ever built."""

    env_id: str
    options: dict[str, Any] = field(default_factory=dict)
    reference_returns: tuple[float, float] | None = None
    maze: str | None = None  # the layout's name, in our own mazes

    @property
    def score_type(self) -> str:
        return "normalised" if self.reference_returns else "return"

    @property
    def best_score(self) -> float | None:
        return 100.0 if self.maze else None

    def score(self, returns: np.ndarray) -> np.ndarray:
        if self.reference_returns is None:
            return returns
        low, high = self.reference_returns
        return 100 * (returns - low) / (high - low)

    def make(self, **options: Any) -> gym.Env:
        return make_env(self.env_id, **self.options | options)


def make_env(env_id: str, **options: Any) -> gym.Env:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Gymnasium's advice to use newer versions, which have other rules
            if env_id not in gym.registry and ":" not in env_id and find_spec("gymnasium_robotics"):
                with redirect_stderr(io.StringIO()):  # it prints release notes
                    importlib.import_module("gymnasium_robotics")
            return gym.make(env_id, disable_env_checker=True, **options)
    except Exception as error:  # an environment's constructor may raise anything
        raise UserError(f"The environment {env_id} cannot be built: {' '.join(str(error).split())}") from error


def find_task(env: str | None, data: Dataset) -> Task | None:
    """The requested environment, which must work; or else the one that the data names, if it does."""
    if env is not None:
        if env.lower() == NO_ENV:
            return None
        if env != getattr(data.env, "id", data.env):
            return checked(Task(env), data.observations.shape[1], data.actions.shape[1], data.observation_keys)
    if data.env is None:
        return None
    if isinstance(data.env, str):
        task = Task(data.env, {}, data.reference_returns)
    else:
        options = {name: value for name, value in data.env.kwargs.items() if name != "render_mode"}
        task = Task(data.env.id, options | {"max_episode_steps": data.env.max_episode_steps}, data.reference_returns)
    try:
        if ":" in task.env_id:  # Gymnasium would import the module that the file names
            raise UserError(f"The data names the environment {task.env_id}, which is not a registered id.")
        return checked(task, data.observations.shape[1], data.actions.shape[1], data.observation_keys)
    except UserError as error:
        if env is not None:
            raise
        say(f"Training without rollouts. {error}")
        return None


def continuous_actions(env: gym.Env, env_id: str) -> gym.spaces.Box:
    """The action space of an environment that we can roll out in: a Box, and a time limit."""
    if not isinstance(env.action_space, gym.spaces.Box):
        raise UserError(f"{env_id} has {env.action_space} actions; only continuous ones are supported.")
    if env.spec is None or env.spec.max_episode_steps is None:
        raise UserError(f"{env_id} has no time limit. Register it with max_episode_steps.")
    return env.action_space


def checked(task: Task, observation_size: int, action_size: int, observation_keys: tuple[str, ...]) -> Task:
    """The task with the environment's own reference scores, once it is known to fit these sizes."""
    with task.make() as env:
        actions = continuous_actions(env, task.env_id)
        sizes = flatten_observation(env.reset(seed=0)[0], observation_keys).size, gym.spaces.flatdim(actions)
        if sizes != (observation_size, action_size):
            raise UserError(
                f"{task.env_id} has {sizes[0]} observation and {sizes[1]} action values, "
                f"but the data has {observation_size} and {action_size}."
            )
        references = getattr(env.unwrapped, "reference_returns", task.reference_returns)
        maze = env.unwrapped.layout if isinstance(env.unwrapped, AntMaze) else None
    return replace(task, reference_returns=references, maze=maze)
