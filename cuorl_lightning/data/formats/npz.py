"""NumPy archives of named arrays. Nothing is ever unpickled."""

import math
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.formats import ogbench
from cuorl_lightning.data.formats.flat import from_named_arrays
from cuorl_lightning.data.options import ReadOptions


def read(path: Path, options: ReadOptions) -> Dataset:
    with zipfile.ZipFile(path) as archive, ExitStack() as members:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name[:-4]: _Member(members.enter_context(archive.open(name))) for name in names}
        dates = [name for name, array in arrays.items() if array.dtype.kind == "M"]
        options = ogbench.trusting_a_simulator(arrays, options)
        return from_named_arrays(ogbench.in_usual_names(arrays, options), str(path), options, dates)


class _Member:
    """An array whose shape is known before it is read, and whose rows are read on demand; `np.load` offers neither."""

    def __init__(self, file: IO[bytes]) -> None:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        self.shape, self._by_column, self.dtype = read_header(file)
        self._file, self._start = file, file.tell()
        self._whole: np.ndarray | None = None

    def __getitem__(self, rows: slice) -> np.ndarray:
        if self.dtype.hasobject:
            raise ValueError("it holds Python objects, which are never unpickled. Save plain numbers or text.")
        start, stop, _ = rows.indices(self.shape[0] if self.shape else 0)
        if self._by_column:  # rows are not contiguous, so hold the array until its last row is read
            self._file.seek(0)
            whole = npy.read_array(self._file, allow_pickle=False) if self._whole is None else self._whole
            self._whole = whole if stop < len(whole) else None
            return whole[rows]
        row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])
        self._file.seek(self._start + start * row_bytes)
        values = np.frombuffer(self._file.read((stop - start) * row_bytes), self.dtype)
        return values.reshape(stop - start, *self.shape[1:])
