"""What makes two `fit` commands the same run, and the lock that keeps a second process out of it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cuorl_lightning.errors import DamagedFile, UserError
from cuorl_lightning.system.storage import remove_drafts, write_json
from cuorl_lightning.training.datamodule import OfflineData
from cuorl_lightning.training.run_folder import IDENTITY_VERSION, RunFolder

LOCK = ".lock"


def identity_of(settings: dict[str, Any], data: OfflineData, processes: int) -> dict[str, Any]:
    """Everything that decides the result. The data counts by content, so a dataset may be moved."""
    identity = {key: settings[key] for key in ("updates", "seeds", "model", "data", "evaluation")}
    identity["model"] = identity["model"] | {key: settings[key] for key in ("init_from", "online_steps")}
    identity["data"] = identity["data"] | {"source": data.fingerprint, "env": data.task and data.task.env_id}
    identity |= {"callbacks": _in_any_order(settings["trainer"]["callbacks"]), "processes": processes}
    return dict(_flattened(identity))


def defaults_of(parts: dict[str, Any]) -> dict[str, Any]:
    """The classes' own values, keyed as in an identity. A run that is older than a setting trained with that value."""
    named = {f"{name}.{field.name}": field.default for name, part in parts.items() if part for field in fields(part)}
    return json.loads(json.dumps(named, default=str))


def default_run_dir(preset: str, identity: dict[str, Any]) -> Path:
    return Path("runs", f"{preset}-{hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:6]}")


@contextmanager
def claim(folder: RunFolder, start: dict[str, Any], defaults: dict[str, Any], is_own_config: bool) -> Iterator[None]:
    """Holds the folder for the run that `start` describes. The lock goes when the process dies, however it dies."""
    if folder.has_outputs and not folder.identity.exists() and not is_own_config:
        raise UserError(f"{folder.path} holds files that this run would overwrite. Choose another --run_dir.")
    folder.path.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if not (folder.has_progress and _is_known(folder, is_own_config)):
            write_json(folder.identity, {"format_version": IDENTITY_VERSION} | start)
        refuse_changes(folder, start["identity"], defaults)
        remove_drafts(folder.path)
        yield


def locked(folder: RunFolder) -> AbstractContextManager[Any]:
    try:
        return FileLock(folder.path / LOCK).acquire(timeout=1)
    except Timeout:
        raise UserError(f"Another process is training in {folder.path}.") from None


def _is_known(folder: RunFolder, is_own_config: bool) -> bool:
    """A lost run.json is rebuilt only from the run's own config, which alone can say what it began with."""
    try:
        folder.read_identity()
    except (FileNotFoundError, DamagedFile):
        if not is_own_config:
            raise
        return False
    return True


def refuse_changes(folder: RunFolder, identity: dict[str, Any], defaults: dict[str, Any]) -> None:
    started_with = folder.read_identity()
    started_with["callbacks"] = _in_any_order(started_with["callbacks"])
    started_with |= {key: defaults[key] for key in identity if key in defaults and key not in started_with}
    changes = [
        "the data's content differs" if key == "data.source" else f"{key} was {before}, now {identity.get(key)}"
        for key, before in started_with.items()
        if key not in identity or identity[key] != before
    ]
    if changes:
        raise UserError(
            f"{folder.path} holds a different run: {'; '.join(changes[:4])}. "
            f"Choose another --run_dir. To go on with that run, use its config.yaml."
        )


def _in_any_order(callbacks: Any) -> list[Any]:
    """The last of each class, as a run uses them."""
    listed = callbacks if isinstance(callbacks, list) else [callbacks]
    by_class = {callback["class_path"]: callback for callback in listed if callback}
    return [by_class[name] for name in sorted(by_class)]


def _flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, prefix if key == "init_args" else f"{prefix}{key}.")
        else:
            yield prefix + key.replace("class_path", "class"), value
