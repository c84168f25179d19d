"""OGBench's scripted datasets (Park et al., 2025), by its authors' recipe and in their environments."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from cuorl_lightning.collect.recording import in_parallel
from cuorl_lightning.envs.goals import as_global
from cuorl_lightning.envs.maze import Cell

MAZE_NOISE = 0.5
STITCH_CELLS = 4
JOBS = 100

Step = tuple[np.ndarray, np.ndarray, dict[str, Any]]  # an observation, the action taken there, and that step's info
Script = Callable[[int], Iterator[Step]]  # from a seed to steps without end
Columns = dict[str, np.ndarray]


def maze_script(env: gym.Env, stitch: bool) -> Script:
    """A noisy point heads for the next cell on its way. `stitch` makes one short trip, and otherwise goals go on."""
    maze: Any = env.unwrapped
    walls = maze.maze_map
    free = [(i, j) for i, j in np.argwhere(walls == 0).tolist()]
    corridors = [1, 1, 0, 0], [0, 0, 1, 1]
    landmarks = [(i, j) for i, j in free if walls[[i - 1, i + 1, i, i], [j, j, j - 1, j + 1]].tolist() not in corridors]

    @cache
    def route(here: Cell, goal: Cell) -> tuple[np.ndarray, np.ndarray]:
        """The centre of the next cell, and every cell's distance from the goal."""
        return maze.get_oracle_subgoal(maze.ij_to_xy(here), maze.ij_to_xy(goal))

    def steps(seed: int) -> Iterator[Step]:
        rng = np.random.default_rng([seed, 1])

        def one_of(cells: list[Cell]) -> Cell:
            return cells[rng.integers(len(cells))]

        start = one_of(free)
        distances = route(start, start)[1]
        goal = one_of(([cell for cell in free if distances[cell] == STITCH_CELLS] or [start]) if stitch else landmarks)
        observation, _ = maze.reset(seed=seed, options={"task_info": {"init_ij": start, "goal_ij": goal}})
        while True:
            position = maze.get_xy()
            offset = route(maze.xy_to_ij(position.tolist()), goal)[0] - position
            action = (offset / (math.hypot(*offset) + 1e-6) + rng.normal(0, MAZE_NOISE, 2)).clip(-1, 1)
            following, *_, info = maze.step(action)
            yield observation, action, info
            observation = following
            if info["success"] and not stitch:
                maze.set_goal(goal := one_of(landmarks))

    return steps


def cube_script(env: gym.Env) -> Script:
    """An arm follows noisy plans, each of which carries the cube to a new place."""
    from ogbench.manipspace.oracles.plan.cube_plan import CubePlanOracle

    arm: Any = env.unwrapped
    oracle = CubePlanOracle(env, noise=0.1, noise_smoothing=0.5)

    def steps(seed: int) -> Iterator[Step]:
        observation, info = arm.reset(seed=seed)
        oracle.reset(observation, info)
        while True:
            action = oracle.select_action(observation, info).clip(-1, 1)
            following, *_, info = arm.step(action)
            yield observation, action, info
            observation = following
            if oracle.done:
                oracle.reset(*arm.set_new_target(p_stack=0))

    return steps


@dataclass(frozen=True)
class Recipe:
    env_id: str
    episodes: int
    rows: int  # of each episode
    script: Callable[[gym.Env], Script]
    mode: str | None = None

    def record(self, seeds: Iterable[int]) -> list[Columns]:
        options: dict[str, Any] = {"mode": self.mode} if self.mode else {}
        episodes = []
        with gym.make(f"ogbench:{self.env_id}", terminate_at_goal=False, **options) as env:
            script = self.script(env)
            for seed in seeds:
                with as_global(np.random.MT19937()):
                    np.random.seed([seed % 2**32, 2])  # noqa: NPY002
                    steps = script(seed)
                    observations, actions, infos = zip(*(next(steps) for _ in range(self.rows)), strict=True)
                states = {name: [info[f"prev_{name}"] for info in infos] for name in ("qpos", "qvel")}
                numbers = {"observations": observations, "actions": actions, **states}
                columns = {name: np.array(column, np.float32) for name, column in numbers.items()}
                episodes.append(columns | {"terminals": np.arange(self.rows) == self.rows - 1})
        return episodes

    def write(self, path: Path, name: str) -> None:
        """An `.npz` in OGBench's layout. Each episode has its own seed, so the number of cores changes nothing."""
        first, size = zlib.crc32(name.encode()), math.ceil(self.episodes / JOBS)
        seeds = range(first, first + self.episodes)
        jobs = [partial(self.record, seeds[start : start + size]) for start in range(0, len(seeds), size)]
        episodes = in_parallel(jobs, name)
        columns: dict[str, Any] = {key: np.concatenate([each[key] for each in episodes]) for key in episodes[0]}
        np.savez(path, **columns)


def maze_recipe(maze: str, stitch: bool) -> Recipe:
    episodes, rows = (5000, 201) if stitch else (500, 2001) if maze == "giant" else (1000, 1001)
    return Recipe(f"pointmaze-{maze}-v0", episodes, rows, partial(maze_script, stitch=stitch))


RECIPES = {
    f"pointmaze-{maze}-{kind}": maze_recipe(maze, kind == "stitch")
    for maze in ("medium", "large", "giant", "teleport")
    for kind in ("navigate", "stitch")
} | {"cube-single-play": Recipe("cube-single-v0", 1000, 1001, cube_script, mode="data_collection")}
