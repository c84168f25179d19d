"""Gymnasium's robots with the masses and contacts of MuJoCo 2.0, which D4RL was recorded on."""

from functools import cached_property
from typing import Any, ClassVar

import mujoco
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv
from gymnasium.spaces import Box

Step = tuple[np.ndarray, Any, bool, bool, dict[str, Any]]


def compile_as_mujoco_2(spec: mujoco.MjSpec) -> mujoco.MjModel:
    total_mass, spec.compiler.settotalmass = spec.compiler.settotalmass, -1  # deprecated, so applied below

    # Before 2.1.2, a capsule weighed as much as a cylinder extended by half the radius at each end.
    twin = spec.copy()
    for geom in twin.geoms:
        if geom.type == mujoco.mjtGeom.mjGEOM_CAPSULE:
            geom.type = mujoco.mjtGeom.mjGEOM_CYLINDER
            if np.isnan(geom.fromto[0]):
                geom.size[1] += geom.size[0] / 2
            else:
                axis = geom.fromto[3:] - geom.fromto[:3]
                extension = axis / np.linalg.norm(axis) * geom.size[0] / 2
                geom.fromto = geom.fromto + np.concatenate([-extension, extension])
    masses = twin.compile()
    if total_mass > 0:
        mujoco.mj_setTotalmass(masses, total_mass)

    # Margins used to combine as the larger of two, and now combine as the sum.
    for geom in spec.geoms:
        geom.margin /= 2
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    for index, body in enumerate(spec.bodies[1:], start=1):
        body.explicitinertial = True
        body.mass, body.inertia = masses.body_mass[index], masses.body_inertia[index]
        body.ipos, body.iquat = masses.body_ipos[index], masses.body_iquat[index]
    return spec.compile()


class D4RLEnv(MujocoEnv):
    """A robot whose reset perturbs its rest pose. Subclasses define `observe` and `step`."""

    model_file: ClassVar[str]
    substeps: ClassVar[int]
    reset_noise: ClassVar[float] = 0.1
    gaussian_velocity_noise: ClassVar[bool] = True
    camera: ClassVar[dict[str, Any]] = {}

    def __init__(self, **render_options: Any) -> None:
        self.metadata = {"render_modes": ["human", "rgb_array", "depth_array"]}
        self.render_mode = render_options.get("render_mode")
        render_options.setdefault("default_camera_config", self.camera)
        super().__init__(self.model_file, self.substeps, None, **render_options)
        self.metadata["render_fps"] = round(1 / self.dt)
        self.observation_space = Box(-np.inf, np.inf, self.observe().shape, np.float64)

    @cached_property
    def dt(self) -> float:
        return super().dt

    def observe(self) -> np.ndarray:
        raise NotImplementedError

    def edit(self, spec: mujoco.MjSpec) -> None:
        """Changes Gymnasium's model before it is compiled."""

    def simulate(self, action: np.ndarray) -> None:
        """`do_simulation` without the contact forces, which no task here observes."""
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data, self.frame_skip)
        if self.render_mode == "human":
            self.render()

    def reset_model(self) -> np.ndarray:
        rng, noise = self.np_random, self.reset_noise
        position = self.init_qpos + rng.uniform(-noise, noise, self.model.nq)
        if self.gaussian_velocity_noise:
            velocity = noise * rng.standard_normal(self.model.nv)
        else:
            velocity = rng.uniform(-noise, noise, self.model.nv)
        self.set_state(position, velocity)
        return self.observe()

    def _initialize_simulation(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
        spec = mujoco.MjSpec.from_file(self.fullpath)
        spec.visual.global_.offwidth, spec.visual.global_.offheight = self.width, self.height
        if self.render_mode is None:
            for texture in spec.textures:  # most of the time and memory of a model that is never drawn
                texture.width = texture.height = 1
        self.edit(spec)
        model = compile_as_mujoco_2(spec)
        return model, mujoco.MjData(model)
