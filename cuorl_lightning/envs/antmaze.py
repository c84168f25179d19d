"""D4RL's ant, on open ground and in its mazes."""

import math
from typing import Any, ClassVar

import mujoco
import numpy as np

from cuorl_lightning.envs.maze import CELL, GOAL_RADIUS, Maze
from cuorl_lightning.envs.physics import D4RLEnv, Step

WALL_HEIGHT = 2.0


class Ant(D4RLEnv):
    """The maze's robot: weaker motors, a longer time step and softer contacts than Gymnasium's ant."""

    model_file = "ant.xml"
    substeps = 5
    camera: ClassVar[dict[str, Any]] = {"distance": 14.0, "elevation": -65.0}

    def edit(self, spec: mujoco.MjSpec) -> None:
        spec.option.timestep = 0.02
        for motor in spec.actuators:
            motor.gear[0] = 30
        for geom in spec.geoms:
            geom.solref = [0.02, 1]
            geom.solimp[:3] = [0.8, 0.8, 0.01]

    def observe(self) -> np.ndarray:
        return np.concatenate((self.data.qpos, self.data.qvel))


class AntMaze(Ant):
    """Reward 1, and the end of the episode, on reaching a goal that is drawn at each reset and not observed."""

    reference_returns = (0.0, 1.0)
    pass_or_fail = True

    def __init__(self, maze: str, **render_options: Any) -> None:
        self.maze = Maze(maze)
        self.floor_plan = self.maze.floor_plan()
        self.goal = self.maze.centre(self.maze.goal)
        super().__init__(**render_options)

    def edit(self, spec: mujoco.MjSpec) -> None:
        for cell in self.maze.walls:
            spec.worldbody.add_geom(
                type=mujoco.mjtGeom.mjGEOM_BOX,
                pos=[*self.maze.centre(cell), WALL_HEIGHT / 2],
                size=[CELL / 2, CELL / 2, WALL_HEIGHT / 2],
                conaffinity=1,
                rgba=[0.7, 0.5, 0.3, 1],
            )
        super().edit(spec)

    def reset_model(self) -> np.ndarray:
        self.goal = self.maze.draw_goal(self.maze.goal, self.np_random)
        return super().reset_model()

    def step(self, action: np.ndarray) -> Step:
        self.simulate(action)
        observation = self.observe()
        arrived = math.dist(observation[:2], self.goal) <= GOAL_RADIUS
        return observation, float(arrived), arrived, False, {}
