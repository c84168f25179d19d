"""d3rlpy's dumps: flat arrays up to its release 1, and one set of arrays per episode since release 2."""

import itertools
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from cuorl_lightning.data.arrays import from_fields
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.episodic import from_episodes
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin


def recognises(file: h5py.File) -> bool:
    return any(key in file for key in ("episode_terminals", "discrete_action")) or _is_episodic(file)


def read(file: h5py.File, options: ReadOptions) -> Dataset:
    if not _is_episodic(file):
        return _read_flat(file, options)
    numbers = range(int(file["num_episodes"][()]))
    rows = sum(len(file[f"rewards_{number}"]) for number in numbers)
    episodes = ((f"episode {number}", _episode(file, number)) for number in numbers)
    return from_episodes(episodes, rows, file.filename, options)


def _is_episodic(file: h5py.File) -> bool:
    return "num_episodes" in file and "columns" in file


def _read_flat(file: h5py.File, options: ReadOptions) -> Dataset:
    origin = Origin(file.filename, {"terminated": ["terminals"], "truncated": ["episode_terminals"]})
    if "discrete_action" in file and file["discrete_action"][()] and options.actions == "auto":
        options = replace(options, actions="discrete")
    arrays = {key: file[key] for key in ("observations", "actions", "rewards")} | {"terminated": file["terminals"]}
    ends = file.get("episode_terminals", file["terminals"])
    episode = np.cumsum(np.append(False, np.ravel(ends)[:-1] != 0))  # these alone are borders; terminals may repeat
    data = from_fields(arrays | {"truncated": ends, "episode": episode}, origin, options)
    if "version" in file:
        return data
    note = "This dump has no version. Before its release 1.0, d3rlpy stored each reward one row after its action."
    return replace(data, notes=(*data.notes, note))


def _episode(file: h5py.File, number: int) -> dict[str, Any]:
    observations = file.get(f"observations_{number}")
    if observations is None:  # a tuple, stored as one array per entry
        names = (f"observations_{number}_{index}" for index in itertools.count())
        observations = tuple(file[name] for name in itertools.takewhile(file.__contains__, names))
    rewards = file[f"rewards_{number}"]
    terminated = np.zeros(len(rewards), bool)
    terminated[-1:] = file[f"terminated_{number}"][()]
    actions = file[f"actions_{number}"]
    return {"observations": observations, "actions": actions, "rewards": rewards, "terminated": terminated}
