"""Where caches live, and writes that a crash cannot leave half done."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from cuorl_lightning.errors import UserError


def cache_dir() -> Path:
    return Path(os.environ.get("CUORL_CACHE", "~/.cache/cuorl")).expanduser()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which becomes `path` only if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    scratch.mkdir(parents=True, exist_ok=True)
    draft = scratch / path.name
    try:
        yield draft
        for file in [draft, *draft.rglob("*")]:
            if file.is_file():
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
        draft.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Deletes what killed writers left behind. The caller must hold the lock that those writers held."""
    for scratch in folder.glob(f".{name}.*.partial"):
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def cache_entry(path: Path) -> Iterator[Path | None]:
    """Yields a scratch path to the one process that must fill `path`, and None once it is there."""
    if path.exists():
        yield None
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if path.exists():
            yield None
        else:
            remove_drafts(path.parent, path.name)
            with atomic(path) as draft:
                yield draft


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def check_version(path: Path | str, content: object, newest: int) -> None:
    version = content.get("format_version") if isinstance(content, Mapping) else None
    if not isinstance(version, int):
        raise UserError(f"{path} was not written by cuorl_lightning: it has no format version.")
    if version > newest:
        raise UserError(f"{path} has format version {version}; this release reads up to {newest}. Upgrade to open it.")
