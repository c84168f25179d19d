"""robomimic's low-dimensional files: one group per demonstration, with dict observations."""

import re
from typing import Any

import h5py

from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.episodic import from_episodes
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin

_REQUIRED = {"observations": "obs", "actions": "actions"}
_OPTIONAL = {"rewards": "rewards", "next_observations": "next_obs", "terminated": "dones"}


def recognises(file: h5py.File) -> bool:
    return bool(_demos(file))


def read(file: h5py.File, options: ReadOptions) -> Dataset:
    demos = _demos(file)
    rows = sum(len(file["data"][demo].get("actions", ())) for demo in demos)
    return from_episodes(((demo, _episode(file, demo)) for demo in demos), rows, file.filename, options)


def _demos(file: h5py.File) -> list[str]:
    names = file["data"] if isinstance(file.get("data"), h5py.Group) else []
    return sorted((name for name in names if re.fullmatch(r"demo_\d+", name)), key=lambda name: int(name[5:]))


def _episode(file: h5py.File, demo: str) -> dict[str, Any]:
    group = file["data"][demo]
    for stored in _REQUIRED.values():
        if stored not in group:
            raise Origin(file.filename).error(
                f"{demo} has no {stored!r}. robomimic's dataset_states_to_obs.py adds observations and rewards."
            )
    return {field: group[stored] for field, stored in (_REQUIRED | _OPTIONAL).items() if stored in group}
