"""Hands a file to the reader of its format."""

from pathlib import Path

import h5py

from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.formats import d3rlpy, d4rl, npz, robomimic
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.errors import UserError

_HDF5 = (".h5", ".hdf5", ".hdf")
_PARQUET = (".parquet", ".pq")
_TEXT = (".csv", ".tsv", ".txt", ".tab")
_FORMATS = "HDF5 (D4RL, d3rlpy, robomimic), Minari, NPZ, CSV, TSV and Parquet"


def read_file(path: Path, options: ReadOptions) -> Dataset:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _HDF5 or h5py.is_hdf5(path):
        with h5py.File(path) as file:
            for reader in (d3rlpy, robomimic):
                if reader.recognises(file):
                    return reader.read(file, options)
            return d4rl.read(file, options)
    if suffix == ".npz":
        return npz.read(path, options)
    if suffix in _TEXT + _PARQUET:
        if options.observation_keys:
            raise UserError(f"{path}: a table's observations are chosen with a column map, not observation_keys.")
        from cuorl_lightning.data.formats import csv, parquet  # the table libraries are slow to import

        return csv.read(path, options) if suffix in _TEXT else parquet.read(path, options)
    raise UserError(f"{path} is not in a supported format. Those are {_FORMATS}.")
