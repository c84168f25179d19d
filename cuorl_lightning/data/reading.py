"""Finds a source and hands it to the reader of its format."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import h5py

from cuorl_lightning.data.columns import ColumnMap
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.formats import d3rlpy, d4rl, minari, npz, robomimic
from cuorl_lightning.errors import UserError

_HDF5 = (".h5", ".hdf5", ".hdf")
_PARQUET = (".parquet", ".pq")
_TEXT = (".csv", ".tsv", ".txt", ".tab")
_FORMATS = "HDF5 (D4RL, d3rlpy, robomimic), Minari, NPZ, CSV, TSV and Parquet"


def read(
    source: str | Path, columns: ColumnMap | None = None, observation_keys: Sequence[str] | None = None
) -> Dataset:
    """Reads one source.

    Args:
        source: A path, a Minari id or `d4rl:NAME`.
        columns: Which columns or arrays hold each field, in tables, NPZ and flat HDF5 files.
        observation_keys: The entries of dict observations to use, in order. By default all, alphabetically.
    """
    try:
        path, label = _locate(str(source))
        return replace(_read_path(path, columns, observation_keys), sources=(label,))
    except (OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        # What h5py, Arrow, zipfile and json raise on a damaged or incomplete file.
        raise UserError(f"{source} cannot be read: {' '.join(str(error).split())}") from error


def _locate(source: str) -> tuple[Path, str]:
    """The local path of a source, and a short label for it."""
    if not source.strip():
        raise UserError("The data source is empty. Give a path, a Minari id, d4rl:NAME or bundled:NAME.")
    if source.startswith("d4rl:"):
        return d4rl.fetch(source[5:]), source[5:]
    path = Path(source).expanduser()
    if not path.exists():
        if minari.ID.fullmatch(source):
            return minari.fetch(source), source
        raise UserError(f"{source} does not exist. A source is a path, a Minari id, d4rl:NAME or bundled:NAME.")
    if folder := minari.data_folder(path):
        folder = folder.resolve()
        return path, (folder.parent if folder.name == "data" else folder).name
    return path, path.stem


def _read_path(path: Path, columns: ColumnMap | None, keys: Sequence[str] | None) -> Dataset:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if folder := minari.data_folder(path):
        return minari.read(folder, keys)
    if path.is_dir():
        raise UserError(f"{path} is a folder, but not a Minari dataset. Name a file, or a list of files, instead.")
    if suffix in _HDF5 or h5py.is_hdf5(path):
        with h5py.File(path) as file:
            for reader in (d3rlpy, robomimic):
                if reader.recognises(file):
                    return reader.read(file, keys)
            return d4rl.read(file, columns, keys)
    if suffix == ".npz":
        return npz.read(path, columns, keys)
    if suffix in _TEXT + _PARQUET:
        if keys:
            raise UserError(f"{path}: a table's observations are chosen with a column map, not observation_keys.")
        from cuorl_lightning.data.formats import csv, parquet  # Arrow is slow to import

        return csv.read(path, columns) if suffix in _TEXT else parquet.read(path, columns)
    raise UserError(f"{path} is not in a supported format. Those are {_FORMATS}.")
