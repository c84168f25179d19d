"""Minari datasets. The files are read directly, since Minari's loader builds the environment that a file names."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import h5py
import numpy as np
from gymnasium.envs.registration import EnvSpec

from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.episodic import from_episodes
from cuorl_lightning.data.observations import image_problem, is_image, leaves
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin
from cuorl_lightning.errors import UserError

MAIN_FILE = "main_data.hdf5"
_FIELDS = {"observations": "observations", "actions": "actions", "rewards": "rewards", "terminated": "terminations"}

Episodes = Iterator[tuple[str, dict[str, Any]]]


def data_folder(path: Path) -> Path | None:
    """The folder that holds the data, given that folder, a file in it or the dataset's own folder."""
    if path.is_file():
        return path.parent if path.name in (MAIN_FILE, "metadata.json") else None
    for folder in (path / "data", path):
        if (folder / "metadata.json").is_file() or (folder / MAIN_FILE).is_file():
            return folder
    return None


def read_episodes(folder: Path, metadata: Mapping[str, Any], options: ReadOptions) -> Dataset:
    if _has_choices(metadata, options.observation_keys, Origin(str(folder))) and options.actions == "auto":
        options = replace(options, actions="discrete")
    storage = metadata.get("data_format", "hdf5")
    episodes = _hdf5_episodes(folder) if storage == "hdf5" else _arrow_episodes(folder, storage)
    return from_episodes(episodes, int(metadata.get("total_steps", 0)), str(folder), options)


def with_metadata(data: Dataset, metadata: Mapping[str, Any]) -> Dataset:
    """Adds the environment and the reference returns."""
    notes = list(data.notes)
    if (stated := metadata.get("total_steps", len(data))) != len(data):
        notes.append(f"The metadata counts {stated:,} steps, but the episodes hold {len(data):,}.")
    env = _env_spec(metadata.get("eval_env_spec") or metadata.get("env_spec"), notes)
    low, high = metadata.get("ref_min_score"), metadata.get("ref_max_score")
    references = (float(low), float(high)) if low is not None and high is not None and low < high else None
    return replace(data, env=env, reference_returns=references, notes=tuple(notes))


def read_metadata(folder: Path) -> dict[str, Any]:
    if not (path := folder / "metadata.json").exists():
        with h5py.File(folder / MAIN_FILE) as file:  # where early releases kept it
            return dict(file.attrs)
    metadata = json.loads(path.read_bytes())
    if not isinstance(metadata, dict):
        raise UserError(f"{path} is not the metadata of a Minari dataset.")
    return {key: value for key, value in metadata.items() if value is not None}


def _has_choices(metadata: Mapping[str, Any], keys: Sequence[str] | None, origin: Origin) -> bool:
    """Refuses spaces that are no vectors. Only the spaces tell: Minari stores images as JPEG bytes or as flat rows."""

    def spaces(name: str) -> dict[str, Any]:
        def unwrap(space: dict[str, Any]) -> Any:
            inner = space.get("subspaces")
            if isinstance(inner, list):
                return tuple(map(unwrap, inner))
            return {key: unwrap(child) for key, child in inner.items()} if inner else [space]

        return {key: space for key, [space] in leaves(unwrap(json.loads(metadata.get(name, "{}")))).items()}

    if any(actions := spaces("action_space")):
        raise origin.error("the actions are dicts or tuples, and only vectors are supported.")
    for key, space in spaces("observation_space").items():
        if (not keys or key in keys) and is_image(space.get("shape", ()), np.dtype(space.get("dtype"))):
            raise origin.error(image_problem(key or "observations", space["shape"]))
    return bool(actions[""].get("type", "Box") != "Box")


def _hdf5_episodes(folder: Path) -> Episodes:
    def arrays(node: Any) -> Any:
        if isinstance(node, h5py.Group):
            return {key.removeprefix("_index_"): arrays(child) for key, child in node.items()}
        return node

    with h5py.File(folder / MAIN_FILE) as file:
        for number in sorted(int(name[8:]) for name in file if re.fullmatch(r"episode_\d+", name)):
            group = file[f"episode_{number}"]
            yield f"episode {number}", {field: arrays(group[stored]) for field, stored in _FIELDS.items()}


def _arrow_episodes(folder: Path, storage: str) -> Episodes:
    import pyarrow.dataset

    from cuorl_lightning.data.formats.arrow import to_numpy

    for number in sorted(int(path.name) for path in folder.iterdir() if path.name.isdecimal()):
        files = pyarrow.dataset.dataset(folder / str(number), format=storage, ignore_prefixes=[".", "metadata.json"])
        table = files.to_table(columns=list(_FIELDS.values()), use_threads=False)
        # All columns are padded to the length of the observations, which include the final one.
        episode = {field: to_numpy(table[stored][:-1]) for field, stored in _FIELDS.items()}
        yield f"episode {number}", episode | {"observations": to_numpy(table["observations"])}


def _env_spec(text: str | None, notes: list[str]) -> EnvSpec | None:
    """Parses the spec as data. Nothing that it names is imported."""
    if not text:
        return None
    known = {field.name for field in dataclasses.fields(EnvSpec) if field.init}  # Gymnasium has dropped some
    try:
        stored = {key: value for key, value in json.loads(text).items() if key in known}
        return EnvSpec.from_json(json.dumps({"additional_wrappers": []} | stored))
    except (ValueError, TypeError, AttributeError, gymnasium.error.Error):
        notes.append("The stored environment spec cannot be parsed, so the data names no environment.")
        return None
