"""D4RL's official names and files."""

import difflib
import os
from pathlib import Path

import h5py

from cuorl_lightning.errors import UserError
from cuorl_lightning.sources.download import download
from cuorl_lightning.system.storage import cache_dir

_BASE_URL = "http://rail.eecs.berkeley.edu/datasets/offline_rl"
_MAZE_FILE = "ant_maze_v2/Ant_maze_{}_noisy_multistart_{}_multigoal_{}_sparse_fixed.hdf5"

# Name: the file on D4RL's server, and the environment.
OFFICIAL = {
    f"{robot.lower()}-{quality.replace('_', '-')}-v2": (
        f"gym_mujoco_v2/{robot.lower()}_{quality}-v2.hdf5",
        f"cuorl/{robot}-v2",
    )
    for robot in ("Hopper", "HalfCheetah", "Walker2d")
    for quality in ("random", "medium", "medium_replay", "medium_expert", "expert", "full_replay")
} | {
    f"antmaze-{variant}-v2": (_MAZE_FILE.format(layout, many_starts, many_goals), f"cuorl/AntMaze-{maze}-v2")
    for variant, maze, layout, many_starts, many_goals in (
        ("umaze", "UMaze", "u-maze", False, False),
        ("umaze-diverse", "UMaze", "u-maze", True, True),
        ("medium-play", "Medium", "big-maze", True, False),
        ("medium-diverse", "Medium", "big-maze", True, True),
        ("large-play", "Large", "hardest-maze", True, False),
        ("large-diverse", "Large", "hardest-maze", True, True),
    )
}
_NAME_OF_FILE = {file: name for name, (remote, _) in OFFICIAL.items() for file in (Path(remote).name, f"{name}.hdf5")}


def official_name(name: str) -> str | None:
    """The key in `OFFICIAL` of a name in any spelling, with or without "d4rl:" and "-v2"."""
    plain = name.removeprefix("d4rl:").lower().replace("_", "-").removesuffix("-v2") + "-v2"
    return plain if plain in OFFICIAL else None


def name_of_file(path: Path) -> str | None:
    """The key in `OFFICIAL` of a file that has exactly its official name."""
    return _NAME_OF_FILE.get(path.name)


def fetch(name: str) -> Path:
    """The file of an official dataset: D4RL's own copy if there is one, or else ours, downloaded on first use."""
    if (known := official_name(name)) is None:
        nearest = ", ".join(difflib.get_close_matches(name.lower(), OFFICIAL, cutoff=0))
        raise UserError(f"d4rl:{name} is not a known dataset; the nearest are {nearest}. Give any other by its path.")
    remote = OFFICIAL[known][0]
    file = Path(remote).name
    existing = Path(os.environ.get("D4RL_DATASET_DIR", "~/.d4rl/datasets")).expanduser() / file
    if existing.is_file():
        return existing
    mirror = os.environ.get("CUORL_D4RL_URL", "").rstrip("/")
    urls = [f"{mirror}/{remote}", f"{mirror}/{file}"] if mirror else [f"{_BASE_URL}/{remote}"]  # a mirror may be flat
    advice = "name a mirror in CUORL_D4RL_URL"
    return download(urls, cache_dir() / "d4rl" / file, lambda path: h5py.File(path).close(), advice)
