"""AntMaze data by D4RL's recipe: a noisy ant follows waypoints, and rewards are relabelled for one fixed goal."""

import math
from collections.abc import Iterable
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


def draw_trip(maze: Maze, variant: Variant, rng: np.random.Generator) -> tuple[Cell, Cell]:
    """A start and a goal. `play` goes to the task's goal or a dead end, and `diverse` anywhere."""
    if variant == "fixed":
        return (0, 0), maze.goal
    landmarks = [cell for cell in maze.free if cell == maze.goal or len(maze.neighbours(cell)) == 1]
    goals = landmarks if variant == "play" else maze.free
    return maze.free[rng.integers(len(maze.free))], goals[rng.integers(len(goals))]


def follow_waypoints(env_id: str, variant: Variant, controller: Behaviour, seeds: Iterable[int]) -> list[Episode]:
    """Episodes run to the time limit: an ant that has arrived keeps circling its goal."""
    episodes = []
    with gym.make(env_id) as wrapped:
        env, steps = wrapped.unwrapped, gym.spec(env_id).max_episode_steps
        assert isinstance(env, AntMaze) and steps
        maze = env.maze
        for seed in seeds:
            rng = np.random.default_rng([seed, 1])
            start, goal = draw_trip(maze, variant, rng)
            routes, target = maze.routes_to(goal), maze.centre(goal) + MEAN_GOAL_OFFSET
            env.reset(seed=seed)
            env.data.qpos[:2] += maze.centre(start)
            observations, actions = [env.observe()], []
            for noise in rng.normal(0, ACTION_NOISE, (steps, env.model.nu)):
                position = observations[-1][:2]
                cell = routes.get(maze.cell_at(position), goal)
                x, y = (target if cell == goal else maze.centre(cell)) - position
                swerve = math.pi / 2 * min(2, ORBIT**2 / (x * x + y * y)) if cell == goal else 0
                action = controller.act(egocentric(observations[-1], math.atan2(y, x) + swerve))
                actions.append((action + noise).clip(-1, 1).astype(np.float32))
                env.simulate(actions[-1])
                observations.append(env.observe())
            states = np.array(observations, np.float32)
            arrived = np.linalg.norm(states[1:, :2] - maze.centre(maze.goal) - MEAN_GOAL_OFFSET, axis=1) <= GOAL_RADIUS
            episodes.append(Episode(states, np.array(actions), arrived.astype(np.float32), arrived))
    return episodes
