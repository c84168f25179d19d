"""Datasets that need no download: they are made on first use from our policies, or by OGBench's scripts."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym

from cuorl_lightning.collect import ogbench
from cuorl_lightning.collect.behaviour import Behaviour
from cuorl_lightning.collect.recording import in_parallel, roll_out, write_minari
from cuorl_lightning.collect.waypoints import CALM, ROUGH, Gait, Variant, follow_waypoints
from cuorl_lightning.envs.playing import Episode
from cuorl_lightning.errors import UserError
from cuorl_lightning.system.messages import say
from cuorl_lightning.system.storage import cache_dir, cache_entry

POLICIES = Path(__file__).parent / "policies"
VERSION = 0  # of the recipes and policies; part of each dataset's Minari id
JOBS = 100


@dataclass(frozen=True)
class Recipe:
    env_id: str
    episodes: int
    policy: str | None
    variant: Variant | None = None
    gait: Gait = CALM

    def recorder(self) -> Callable[[range], list[Episode]]:
        behaviour = Behaviour.load(POLICIES / f"{self.policy}.npz") if self.policy else None
        if self.variant and behaviour:
            return partial(follow_waypoints, self.env_id, self.variant, behaviour, gait=self.gait)
        return partial(roll_out, partial(gym.make, gym.spec(self.env_id)), behaviour)


RECIPES = {
    "antmaze-umaze": Recipe("cuorl/AntMaze-UMaze-v2", 1429, "ant", "fixed"),
    "antmaze-umaze-diverse": Recipe("cuorl/AntMaze-UMaze-v2", 1429, "ant", "diverse"),
    "antmaze-medium-play": Recipe("cuorl/AntMaze-Medium-v2", 1000, "ant", "play"),
    "antmaze-medium-diverse": Recipe("cuorl/AntMaze-Medium-v2", 1000, "ant", "diverse"),
    "antmaze-large-play": Recipe("cuorl/AntMaze-Large-v2", 1000, "ant", "play"),
    "antmaze-large-diverse": Recipe("cuorl/AntMaze-Large-v2", 1000, "ant", "diverse"),
    "antmaze-medium-rough": Recipe("cuorl/AntMaze-Medium-v2", 1000, "ant-sprint", "diverse", ROUGH),
    "antmaze-large-rough": Recipe("cuorl/AntMaze-Large-v2", 1000, "ant-sprint", "diverse", ROUGH),
    "hopper-random": Recipe("cuorl/Hopper-v2", 20_000, None),
    "hopper-medium": Recipe("cuorl/Hopper-v2", 400, "hopper-medium"),
    "hopper-expert": Recipe("cuorl/Hopper-v2", 50, "hopper-expert"),
}


def ensure(name: str) -> Path:
    """The path of a bundled dataset. Each episode has its own seed, so the number of cores changes nothing."""
    if name in ogbench.RECIPES:
        return _ensure_ogbench(name)
    if name not in RECIPES:
        raise UserError(f"There is no bundled:{name}. Choose from {', '.join([*RECIPES, *ogbench.RECIPES])}.")
    recipe, dataset_id = RECIPES[name], f"cuorl/{name}-v{VERSION}"
    folder = cache_dir() / "bundled" / dataset_id
    with cache_entry(folder) as draft:
        if draft:
            say(f"Making bundled:{name}, once, in {folder}")
            first, size = zlib.crc32(name.encode()), math.ceil(recipe.episodes / JOBS)
            seeds, record = range(first, first + recipe.episodes), recipe.recorder()
            jobs = [partial(record, seeds[start : start + size]) for start in range(0, len(seeds), size)]
            with gym.make(recipe.env_id) as env:
                write_minari(draft, dataset_id, env, in_parallel(jobs, name), "Made by cuorl_lightning; not D4RL.")
    return folder


def _ensure_ogbench(name: str) -> Path:
    path = cache_dir() / "bundled" / "ogbench" / f"{name}-v{VERSION}.npz"
    with cache_entry(path) as draft:
        if draft:
            if not find_spec("ogbench"):
                raise UserError(
                    f"bundled:{name} is made in OGBench's simulator. In the checkout, run: "
                    "pip install '.[ogbench]' && pip install --no-deps ogbench dm_control"
                )
            say(f"Making bundled:{name}, once, in {path}")
            ogbench.RECIPES[name].write(draft, name)
    return path
