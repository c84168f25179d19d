"""AntMaze data by D4RL's recipe: a noisy ant follows waypoints, and rewards are relabelled for one fixed goal."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import gymnasium as gym
import numpy as np

from cuorl_lightning.collect.behaviour import Behaviour
from cuorl_lightning.envs.antmaze import AntMaze
from cuorl_lightning.envs.maze import GOAL_RADIUS, Cell, Maze
from cuorl_lightning.envs.playing import Episode
from cuorl_lightning.envs.steering import egocentric

ACTION_NOISE = 0.2
MEAN_GOAL_OFFSET = 0.75
# D4RL's ant keeps moving at its goal. Ours would stand still, so it circles, tightly enough to clear the walls.
ORBIT = 0.3
Variant = Literal["fixed", "play", "diverse"]


@dataclass(frozen=True)
class Gait:
    gain: float = 1.0  # on the controller's actions
    tries: int = 1  # an episode that ends on its feet is drawn again, up to so many times in all


CALM = Gait()
ROUGH = Gait(gain=1.6, tries=2)  # with the sprinter: D4RL's size of actions, and its time spent on the back


def draw_trip(maze: Maze, variant: Variant, rng: np.random.Generator) -> tuple[Cell, Cell]:
    """A start and a goal. `play` goes to the task's goal or a dead end, and `diverse` anywhere."""
    if variant == "fixed":
        return (0, 0), maze.goal
    landmarks = [cell for cell in maze.free if cell == maze.goal or len(maze.neighbours(cell)) == 1]
    goals = landmarks if variant == "play" else maze.free
    return maze.free[rng.integers(len(maze.free))], goals[rng.integers(len(goals))]


def follow_waypoints(
    env_id: str, variant: Variant, controller: Behaviour, seeds: Iterable[int], gait: Gait = CALM
) -> list[Episode]:
    """Episodes run to the time limit: an ant that has arrived keeps circling its goal."""
    episodes = []
    with gym.make(env_id) as wrapped:
        env, steps = wrapped.unwrapped, gym.spec(env_id).max_episode_steps
        assert isinstance(env, AntMaze) and steps
        for seed in seeds:
            rng = np.random.default_rng([seed, 1])
            trip = draw_trip(env.maze, variant, rng)
            for _ in range(gait.tries):
                env.reset(seed=seed)
                episode = _walk(env, *trip, controller, gait.gain, rng.normal(0, ACTION_NOISE, (steps, env.model.nu)))
                if is_on_its_back(episode.observations[-1]):
                    break
            episodes.append(episode)
    return episodes


def is_on_its_back(observations: np.ndarray) -> np.ndarray:
    return np.asarray(observations[..., 4] ** 2 + observations[..., 5] ** 2 > 0.5)


def _walk(env: AntMaze, start: Cell, goal: Cell, controller: Behaviour, gain: float, noises: np.ndarray) -> Episode:
    maze = env.maze
    routes, target = maze.routes_to(goal), maze.centre(goal) + MEAN_GOAL_OFFSET
    env.data.qpos[:2] += maze.centre(start)
    observations, actions = [env.observe()], []
    for noise in noises:
        position = observations[-1][:2]
        cell = routes.get(maze.cell_at(position), goal)
        x, y = (target if cell == goal else maze.centre(cell)) - position
        swerve = math.pi / 2 * min(2, ORBIT**2 / (x * x + y * y)) if cell == goal else 0
        action = gain * controller.act(egocentric(observations[-1], math.atan2(y, x) + swerve))
        actions.append((action + noise).clip(-1, 1).astype(np.float32))
        env.simulate(actions[-1])
        observations.append(env.observe())
    states = np.array(observations, np.float32)
    arrived = np.linalg.norm(states[1:, :2] - maze.centre(maze.goal) - MEAN_GOAL_OFFSET, axis=1) <= GOAL_RADIUS
    return Episode(states, np.array(actions), arrived.astype(np.float32), arrived)
