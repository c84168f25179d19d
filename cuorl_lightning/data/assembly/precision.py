"""Stores numbers as float32 wherever that keeps the resolution of every column."""

import numpy as np

from cuorl_lightning.data.memory import blocks

_STEPS = 2**13  # that float32 must have across a column's range
_ROUNDING = 1e-14  # a column that varies by less than this share of its size is a constant with rounding errors
_SMALLEST, _LARGEST = 1e-30, 1e18  # nearer to float32's limits, products and squares vanish or overflow


def needs_float64(values: np.ndarray) -> bool:
    if values.dtype == np.float32:
        return False
    table = values.reshape(len(values), -1)
    low, high = np.fmin.reduce(table), np.fmax.reduce(table)
    size, half_range = np.maximum(-low, high), high / 2 - low / 2
    if ((size > _LARGEST) | ((size < _SMALLEST) & (half_range > 0))).any():
        return True
    coarse = (np.spacing(size.astype(np.float32)) * _STEPS > 2 * half_range) & (half_range > _ROUNDING * size)
    doubtful = (table[rows][:, coarse] for rows in blocks(*table.shape))
    return bool(coarse.any()) and any((np.abs(block - block.astype(np.float32)) > 0).any() for block in doubtful)


def narrowed(values: np.ndarray) -> np.ndarray:
    return values if needs_float64(values) else as_float32(values)


def as_float32(values: np.ndarray) -> np.ndarray:
    """Converts within the array's own memory and gives half of it back, so no view of `values` may be used again."""
    if values.dtype == np.float32:
        return values
    shape, size = values.shape, values.size
    with np.errstate(over="ignore"):
        for part in blocks(size, 1):
            values.reshape(-1).view(np.float32)[part] = values.reshape(-1)[part].astype(np.float32)
    values.resize((size + 1) // 2, refcheck=False)
    return values.view(np.float32)[:size].reshape(shape)
