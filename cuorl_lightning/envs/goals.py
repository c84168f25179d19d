"""Environments with a list of goals, by OGBench's protocol."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.random import mtrand

from cuorl_lightning.envs.floor_plan import FloorPlan


def goal_count(env: gym.Env) -> int:
    return int(getattr(env.unwrapped, "num_tasks", 0))


def spread_over_goals(seeds: Sequence[int], goals: int) -> list[int]:
    """Nearby seeds that take the goals in turn."""
    return [seed - seed % goals + place % goals for place, seed in enumerate(seeds)]


class Goals(gym.Wrapper):
    """The seed chooses the goal, and reaching it ends the episode with a reward of 1."""

    reference_returns = (0.0, 1.0)
    pass_or_fail = True

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        maze: Any = env.unwrapped
        if hasattr(maze, "maze_map"):
            walls = tuple(maze.ij_to_xy(cell) for cell in np.argwhere(maze.maze_map == 1).tolist())
            self.floor_plan = FloorPlan(walls, maze.ij_to_xy((0, 1))[0] - maze.ij_to_xy((0, 0))[0])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._numbers = np.random.MT19937(seed)
        self.action_space.seed(seed)
        with as_global(self._numbers):
            observation, info = self.env.reset(seed=seed, options={"task_id": (seed or 0) % goal_count(self) + 1})
        self.goal = info["goal"]
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        with as_global(self._numbers):
            observation, _, terminated, truncated, info = self.env.step(action)
        return observation, float(info["success"]), terminated or bool(info["success"]), truncated, info


@contextmanager
def as_global(numbers: np.random.BitGenerator) -> Iterator[None]:
    """OGBench's starts, goals, teleports and plans draw from NumPy's global generator, whatever `reset` is given."""
    before = mtrand.get_bit_generator()
    mtrand.set_bit_generator(numbers)
    try:
        yield
    finally:
        mtrand.set_bit_generator(before)
