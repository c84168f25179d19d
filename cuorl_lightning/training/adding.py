"""Adds seeds to a finished run. Seeds are independent, so the new ones train as a run of their own and then join it."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch

from cuorl_lightning import upgrades
from cuorl_lightning.errors import UserError
from cuorl_lightning.policy import load_weights_only
from cuorl_lightning.system.storage import atomic, write_json
from cuorl_lightning.training.identity import refuse_changes
from cuorl_lightning.training.run_folder import CHECKPOINT_VERSION, IDENTITY_VERSION, RunFolder, read_versioned


def missing_seeds(folder: RunFolder, identity: dict[str, Any], defaults: dict[str, Any]) -> list[int]:
    """The seeds that a finished run lacks, if that is all that tells it from this one."""
    with suppress(UserError, OSError):
        held = folder.read_identity()["seeds"]
        if folder.read_results() and folder.checkpoint.exists() and set(held) < set(identity["seeds"]):
            refuse_changes(folder, identity | {key: held for key in identity if key.endswith("seeds")}, defaults)
            return [seed for seed in identity["seeds"] if seed not in held]
    return []


def join(folder: RunFolder, added: RunFolder, seeds: Sequence[int]) -> None:
    """All but the run's identity and config. It can be repeated, so a kill on the way loses nothing."""
    for name in (folder.tensorboard.name, folder.policy(0).parent.name, folder.video(0).parent.name):
        if (added.path / name).is_dir():
            shutil.copytree(added.path / name, folder.path / name, dirs_exist_ok=True)
    with atomic(folder.checkpoint) as draft:
        torch.save(_joined_checkpoint([folder, added], seeds), draft)
    results = folder.read_results()
    rows = {row["seed"]: row for row in (*results["seeds"], *added.read_results()["seeds"])}
    settings = results["settings"] | {"seeds": list(seeds)}
    write_json(folder.results, results | {"settings": settings, "seeds": [rows[seed] for seed in seeds]})


def record_seeds(folder: RunFolder, seeds: Sequence[int]) -> None:
    """run.json keeps its format, which says by which release's presets the run began."""
    start = read_versioned(folder.identity, IDENTITY_VERSION)
    start["identity"] |= {key: list(seeds) for key in start["identity"] if key.endswith("seeds")}
    write_json(folder.identity, start)


def _joined_checkpoint(folders: Sequence[RunFolder], seeds: Sequence[int]) -> dict[str, Any]:
    parts = [load_weights_only(folder.checkpoint, CHECKPOINT_VERSION) for folder in folders]
    for part in parts:
        upgrades.checkpoint(part)
    homes = {seed: (part, place) for part in parts for place, seed in enumerate(part["journal"]["curves"])}
    lanes = [homes[seed] for seed in seeds]
    whole = _merged(*sorted(parts, key=lambda part: part["journal"]["updates"]))
    whole["state_dict"] = {
        name: torch.stack([part["state_dict"][name][place] for part, place in lanes])
        for name in parts[-1]["state_dict"]
    }
    whole["data"] |= {"uses": torch.stack([part["data"]["uses"][place] for part, place in lanes])}
    whole["journal"]["curves"] = {seed: whole["journal"]["curves"][seed] for seed in seeds}
    return dict(whole, format_version=CHECKPOINT_VERSION, precision=parts[-1]["precision"])


def _merged(shorter: Any, longer: Any) -> Any:
    """What is kept by seed is united. Otherwise the run that went further has its say."""
    if isinstance(shorter, dict) and isinstance(longer, dict):
        return shorter | {key: _merged(shorter.get(key), value) for key, value in longer.items()}
    return shorter if longer is None else longer
