"""The task that teaches the ant to walk where it is told, so that it can follow waypoints."""

import math

import numpy as np

from cuorl_lightning.envs.antmaze import Ant
from cuorl_lightning.envs.physics import Step

STEPS_PER_DIRECTION = 40


def egocentric(observation: np.ndarray, direction: float) -> np.ndarray:
    """The ant's state and the wanted direction in its own heading frame, so one gait serves every heading."""
    _, _, height, w, x, y, z, *rest = observation.tolist()
    heading = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    cos, sin = math.cos(heading), math.sin(heading)
    up = [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)]
    joints, (vx, vy), rates = rest[:8], rest[8:10], rest[10:]
    wanted = [math.cos(direction - heading), math.sin(direction - heading)]
    velocity = [cos * vx + sin * vy, cos * vy - sin * vx]
    return np.array([height, *up, *wanted, *joints, *velocity, *(rate / 3 for rate in rates)])


class AntSteering(Ant):
    """Rewards a calm, upright walk in a direction that changes at random."""

    direction = 0.0
    speed = 1.0  # metres a second. A faster gait is hard to imitate: learners flip over
    tilt_cost, effort_cost = 3.0, 0.05

    def observe(self) -> np.ndarray:
        return egocentric(super().observe(), self.direction)

    def reset_model(self) -> np.ndarray:
        self.direction = self.np_random.uniform(-math.pi, math.pi)
        return super().reset_model()

    def step(self, action: np.ndarray) -> Step:
        start = self.data.qpos[:2].copy()
        self.simulate(action)
        wanted = self.speed * np.array([math.cos(self.direction), math.sin(self.direction)])
        error = math.dist((self.data.qpos[:2] - start) / self.dt, wanted)
        if self.np_random.random() < 1 / STEPS_PER_DIRECTION:
            self.direction = self.np_random.uniform(-math.pi, math.pi)
        observation = self.observe()
        upright = observation[3]
        reward = (
            1 + self.speed - error - self.tilt_cost * (1 - upright) - self.effort_cost * float(np.dot(action, action))
        )
        return observation, reward, bool(upright < 0.3), False, {}


class AntSprinting(AntSteering):
    """Rewards speed alone, which gives a bounding gait like that of D4RL's ant."""

    speed = 2.5
    tilt_cost = effort_cost = 0.0
