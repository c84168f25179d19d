"""Arrow columns as NumPy arrays, for Minari's Arrow storage and for Parquet."""

from typing import Any

import numpy as np
import pyarrow as pa


def to_numpy(column: Any) -> Any:
    """Lists become a further axis, structs become dicts and missing numbers or lists become NaN."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_struct(array.type):
        return {field.name: to_numpy(child) for field, child in zip(array.type, array.flatten(), strict=True)}
    if pa.types.is_decimal(array.type) or (pa.types.is_boolean(array.type) and array.null_count):
        array = array.cast(pa.float64())  # NumPy would get Python objects
    if not pa.types.is_nested(array.type):
        return array.to_numpy(zero_copy_only=False)
    lengths = array.value_lengths().fill_null(0).to_numpy()
    present = array.is_valid().to_numpy(zero_copy_only=False)
    width = lengths[present.argmax()] if len(array) else 0
    if (uneven := present & (lengths != width)).any():
        raise UnevenRows(int(uneven.argmax()))
    values = to_numpy(array.flatten())
    values = values.reshape(np.count_nonzero(present), width, *values.shape[1:])
    if present.all():
        return values
    padded = np.full((len(array), *values.shape[1:]), np.nan, np.result_type(values, np.float32))
    padded[present] = values
    return padded


class UnevenRows(ValueError):
    def __init__(self, row: int) -> None:
        super().__init__(f"the list in row {row} differs in length from those before it")
        self.row = row
