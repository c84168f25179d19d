"""Films an episode. It runs in a process of its own, because a graphics driver that fails can abort its process."""

import os
import sys
from pathlib import Path
from typing import Any

import loky
import numpy as np
from lightning_utilities.core.imports import module_available

from cuorl_lightning.envs.playing import play
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.rollouts import Player
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.policy import Policy
from cuorl_lightning.system.storage import atomic


def check_rendering(task: Task) -> None:
    if not module_available("imageio_ffmpeg"):
        raise UserError("Video needs the `video` extra: pip install '.[video]'.")
    _in_own_process(task, None, None, 0)


def film(task: Task, policy: Policy, path: Path, seed: int) -> None:
    with atomic(path) as draft:
        _in_own_process(task, policy, draft, seed)


def _in_own_process(task: Task, policy: Policy | None, path: Path | None, seed: int) -> None:
    headless = sys.platform == "linux" and not os.environ.get("DISPLAY")
    backends = [os.environ["MUJOCO_GL"]] if "MUJOCO_GL" in os.environ else ["egl", "osmesa"] if headless else ["glfw"]
    for backend in backends:
        with loky.ProcessPoolExecutor(1, initializer=_silence, env={"MUJOCO_GL": backend}) as process:
            job = process.submit(_film, task, policy, path, seed)
            if (error := job.exception()) is None:
                return
    cause = str(error).strip().partition("\n")[0]
    raise UserError(
        f"{task.env_id} cannot be rendered with MUJOCO_GL={' or '.join(backends)} ({cause}). "
        "Without a display, install libosmesa6 and set MUJOCO_GL=osmesa, or on a GPU MUJOCO_GL=egl."
    )


def _silence() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def _film(task: Task, policy: Policy | None, path: Path | None, seed: int) -> None:
    """Without a policy, only draws one frame."""
    import imageio

    with task.make(render_mode="rgb_array") as env:
        env.reset(seed=seed)
        if env.render() is None:
            raise UserError('it draws nothing; make it with render_mode="rgb_array"')
        if policy is None or path is None:
            return
        act = Player(policy, task, [env])
        with imageio.get_writer(path, fps=env.metadata.get("render_fps", 30)) as video:

            def film_and_act(running: list[int], observations: list[Any]) -> np.ndarray:
                video.append_data(np.asarray(env.render()))
                return act(running, observations)

            play([env], [seed], film_and_act, task.env_id)
