"""Minari ids, their downloads, and the cache of large Minari datasets."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path

from cuorl_lightning.data import Dataset
from cuorl_lightning.data.formats.minari import data_folder, read_episodes, read_metadata, with_metadata
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources.cache import cached
from cuorl_lightning.system.storage import cache_dir, cache_entry

ID = re.compile(r"([-\w]+/)*[-\w]+-v\d+")
_ROOT_VARIABLE = "MINARI_DATASETS_PATH"
_CACHE_FROM_EPISODES = 200  # fewer are parsed in a fraction of a second


def read(folder: Path, options: ReadOptions) -> Dataset:
    metadata = read_metadata(folder)
    parse = partial(read_episodes, folder, metadata, options)
    many = metadata.get("total_episodes", 0) >= _CACHE_FROM_EPISODES
    return with_metadata(cached(folder, options, parse) if many else parse(), metadata)


def fetch(dataset_id: str) -> Path:
    """The dataset's folder: Minari's own copy if there is one, or else ours, downloaded on first use."""
    existing = Path(os.environ.get(_ROOT_VARIABLE, "~/.minari/datasets")).expanduser() / dataset_id
    if data_folder(existing):
        return existing
    path = cache_dir() / "minari" / dataset_id
    try:
        with cache_entry(path) as draft:
            if draft is not None:
                import minari

                # Minari writes straight into its root, so it gets a scratch one.
                with _root(draft.with_name("root")) as root, redirect_stdout(sys.stderr):
                    minari.download_dataset(dataset_id)
                (root / dataset_id).rename(draft)
    except Exception as error:  # each of Minari's remotes raises its own kinds
        raise UserError(
            f"{dataset_id} is neither a path nor a local Minari dataset, and downloading it failed: "
            + " ".join(str(error).split())
        ) from error
    return path


@contextmanager
def _root(path: Path) -> Iterator[Path]:
    previous = os.environ.get(_ROOT_VARIABLE)
    os.environ[_ROOT_VARIABLE] = str(path)
    try:
        yield path
    finally:
        del os.environ[_ROOT_VARIABLE]
        if previous is not None:
            os.environ[_ROOT_VARIABLE] = previous
