"""A ball in the medium maze, and a log of trips that are too short to cross it, so that a policy must stitch them.

usage: python -m experiments.ball_maze sparse|dense OUTPUT.npz
"""

import sys
from collections.abc import Callable

import gymnasium as gym
import numpy as np

from cuorl_lightning.envs.maze import CELL, Cell, Maze

MAZE, STEPS, TRIP, TRIPS = Maze("Medium"), 200, 60, 3000
TOP_SPEED, NOISE = 0.4, 0.5


class BallMaze(gym.Env):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (2,), np.float64)

    def __init__(self, dense: bool) -> None:
        self.dense = dense
        self.reference_returns = (0.0, sum(self.drive((0, 0), MAZE.goal, STEPS, lambda: 0.0)[2]))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        start = MAZE.centre((options or {}).get("start", (0, 0)))
        self.state = np.append(start + self.np_random.uniform(-1, 1, 2), [0, 0])
        return self.state, {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        place, speed = self.state[:2], 0.7 * self.state[2:] + 0.3 * TOP_SPEED * np.clip(action, -1, 1)
        for axis in np.eye(2):
            if MAZE.cell_at(place + axis * speed) in MAZE.walls:
                speed = speed * (1 - axis)
            place = place + axis * speed
        self.state = np.append(place, speed)
        away = np.linalg.norm(place - MAZE.centre(MAZE.goal)) / CELL
        return self.state, float(np.exp(-away) if self.dense else away < 0.5), False, False, {}

    def drive(self, start: Cell, goal: Cell, steps: int, noise: Callable, seed: int = 0) -> tuple[list, list, list]:
        routes = MAZE.routes_to(goal)
        states, actions, rewards = [self.reset(seed=seed, options={"start": start})[0]], [], []
        for _ in range(steps):
            way = MAZE.centre(routes[MAZE.cell_at(self.state)]) - self.state[:2]
            actions.append((way / max(1, *abs(way)) + noise()).clip(-1, 1))
            state, reward, *_ = self.step(actions[-1])
            states.append(state)
            rewards.append(reward)
        return states, actions, rewards


for name in ("sparse", "dense"):
    gym.register(f"Ball-{name}-v0", BallMaze, max_episode_steps=STEPS, kwargs={"dense": name == "dense"})

if __name__ == "__main__":
    env, rng = BallMaze(sys.argv[1] == "dense"), np.random.default_rng(0)
    ends = rng.integers(len(MAZE.free), size=(TRIPS, 2))
    trips = [
        env.drive(MAZE.free[start], MAZE.free[goal], TRIP, lambda: rng.normal(0, NOISE, 2), seed)
        for seed, (start, goal) in enumerate(ends)
    ]
    states, actions, rewards = (np.array(part, np.float32) for part in zip(*trips, strict=True))
    np.savez(
        sys.argv[2],
        observations=states[:, :-1].reshape(-1, 4),
        next_observations=states[:, 1:].reshape(-1, 4),
        actions=actions.reshape(-1, 2),
        rewards=rewards.ravel(),
        timeouts=np.arange(rewards.size) % TRIP == TRIP - 1,
    )
