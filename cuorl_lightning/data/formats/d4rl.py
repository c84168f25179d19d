"""D4RL's HDF5 files, and any other HDF5 file of equally long arrays."""

import h5py

from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.formats.flat import from_named_arrays
from cuorl_lightning.data.observations import leaves
from cuorl_lightning.data.options import ReadOptions


def read(file: h5py.File, options: ReadOptions) -> Dataset:
    used = {key: file[key] for key in file if options.columns or key not in ("infos", "metadata")}
    return from_named_arrays(leaves(used), file.filename, options)
