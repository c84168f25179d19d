"""Hands a file to the reader of its format."""

from pathlib import Path

import h5py

from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.formats import d3rlpy, d4rl, npz, robomimic
from cuorl_lightning.data.formats.suffixes import suffix_of, table_files
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.errors import UserError

_HDF5 = (".h5", ".hdf5", ".hdf")
_FORMATS = "HDF5 (D4RL, d3rlpy, robomimic), Minari, NPZ, CSV, TSV and Parquet"


def read_file(path: Path, options: ReadOptions) -> Dataset:
    """A folder is one table, in several files."""
    suffix, files = suffix_of(path), table_files(path)
    if files and not h5py.is_hdf5(path):
        from cuorl_lightning.data.formats import tables  # the table libraries are slow to import

        return tables.read(path, files, options)
    if suffix in _HDF5 or h5py.is_hdf5(path):
        with h5py.File(path) as file:
            for reader in (d3rlpy, robomimic):
                if reader.recognises(file):
                    return reader.read(file, options)
            return d4rl.read(file, options)
    if suffix == ".npz":
        return npz.read(path, options)
    raise UserError(f"{path} is not in a supported format. Those are {_FORMATS}.")
