"""Finds what one source names, and reads it."""

import sys
import tempfile
import zipfile
import zlib
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from cuorl_lightning.data import Dataset
from cuorl_lightning.data.formats.minari import data_folder
from cuorl_lightning.data.formats.suffixes import table_files
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.reading import read_file
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import d4rl, minari, ogbench
from cuorl_lightning.system.storage import cache_dir

# What h5py, Arrow, zipfile and json raise on a damaged or incomplete file.
_DAMAGE = (OSError, KeyError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


def read(source: str, options: ReadOptions) -> Dataset:
    """A damaged download or bundled dataset is made again. The user's own files are never touched."""
    try:
        path, label = _locate(source)
        try:
            data = _read_path(path, options)
        except _DAMAGE:
            if not _is_cache_entry(source, path):
                raise
            print(f"{path} is damaged, so it is made again.", file=sys.stderr)
            data = _read_again(source, path, options)
        return replace(data, sources=(label,), env=data.env or ogbench.environment(source))
    except _DAMAGE as error:
        raise UserError(f"{source} cannot be read: {' '.join(str(error).split())}") from error


def _is_cache_entry(source: str, path: Path) -> bool:
    named = not Path(source).expanduser().exists()
    return named and any(path.is_relative_to(cache_dir() / kind) for kind in ("d4rl", "minari", "ogbench", "bundled"))


def _read_again(source: str, path: Path, options: ReadOptions) -> Dataset:
    """The old entry goes only once the new one is there: a download may fail, and the fault may be the machine's."""
    with tempfile.TemporaryDirectory(prefix=".damaged-", dir=path.parent) as folder:
        aside = path.rename(Path(folder, path.name))
        try:
            return _read_path(_locate(source)[0], options)
        finally:
            if not path.exists():
                aside.rename(path)


def _locate(source: str) -> tuple[Path, str]:
    """The local path of a source, and a short label for it."""
    if not source.strip():
        raise UserError("The data source is empty. Give a path, a Minari id, d4rl:NAME, ogbench:NAME or bundled:NAME.")
    name = source.partition(":")[2]
    if source.startswith("d4rl:"):
        return d4rl.fetch(name), name
    if source.startswith("ogbench:"):
        return ogbench.fetch(name), name
    if source.startswith("bundled:"):
        from cuorl_lightning.collect.bundled import ensure  # imports the simulator

        with redirect_stdout(sys.stderr):  # progress is no part of a command's output
            return ensure(name), name
    path = Path(source).expanduser()
    if not path.exists():
        if minari.ID.fullmatch(source):
            return minari.fetch(source), source
        raise UserError(
            f"{source} does not exist. A source is a path, a Minari id, d4rl:NAME, ogbench:NAME or bundled:NAME."
        )
    if folder := data_folder(path):
        folder = folder.resolve()
        return path, (folder.parent if folder.name == "data" else folder).name
    return path, path.resolve().name if path.is_dir() else path.stem


def _read_path(path: Path, options: ReadOptions) -> Dataset:
    if (options.reward, options.where, options.baseline) != (None,) * 3 and not table_files(path):
        raise UserError(f"{path}: reward, where and baseline are expressions over a CSV or Parquet table's columns.")
    if folder := data_folder(path):
        return minari.read(folder, options)
    if path.is_dir() and not table_files(path):
        raise IsADirectoryError("it is a folder, but not a Minari dataset, and holds no CSV or Parquet files.")
    name = d4rl.name_of_file(path)
    return replace(read_file(path, options), env=d4rl.OFFICIAL[name][1] if name else None)
