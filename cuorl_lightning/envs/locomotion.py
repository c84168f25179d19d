"""Hopper, HalfCheetah and Walker2d, by the rules of Gym's v2 tasks."""

from typing import Any, ClassVar

import numpy as np

from cuorl_lightning.envs.physics import D4RLEnv, Step


class Runner(D4RLEnv):
    """Earns its forward speed and a bonus for staying up, and pays for torque."""

    reference_returns: ClassVar[tuple[float, float]]  # D4RL's random and expert returns
    substeps = 4
    reset_noise = 0.005
    gaussian_velocity_noise = False
    alive_bonus = 1.0
    control_cost = 0.001
    velocity_limit: ClassVar[float | None] = 10.0
    camera: ClassVar[dict[str, Any]] = {"distance": 4.0, "elevation": -20.0}

    def has_fallen(self) -> bool:
        return False

    def observe(self) -> np.ndarray:
        limit = self.velocity_limit
        velocity = self.data.qvel if limit is None else np.minimum(np.maximum(self.data.qvel, -limit), limit)
        return np.concatenate((self.data.qpos[1:], velocity))

    def step(self, action: np.ndarray) -> Step:
        position = self.data.qpos
        start = position.item(0)
        self.simulate(action)
        speed = (position.item(0) - start) / self.dt
        reward = speed + self.alive_bonus - self.control_cost * float(np.dot(action, action))
        return self.observe(), reward, self.has_fallen(), False, {}


class Hopper(Runner):
    model_file = "hopper.xml"
    reference_returns = (-20.272305, 3234.3)

    def has_fallen(self) -> bool:
        _, height, angle, *joints = self.data.qpos.tolist()
        return not (height > 0.7 and abs(angle) < 0.2 and max(map(abs, joints + self.data.qvel.tolist())) < 100)


class Walker2d(Runner):
    model_file = "walker2d.xml"
    reference_returns = (1.629008, 4592.3)

    def has_fallen(self) -> bool:
        height, angle = self.data.qpos[1:3].tolist()
        return not (0.8 < height < 2.0 and abs(angle) < 1.0)


class HalfCheetah(Runner):
    model_file = "half_cheetah.xml"
    reference_returns = (-280.178953, 12135.0)
    substeps = 5
    reset_noise = 0.1
    gaussian_velocity_noise = True
    alive_bonus = 0.0
    control_cost = 0.1
    velocity_limit = None
