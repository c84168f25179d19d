"""Parquet tables, whose columns hold numbers, lists of numbers or structs of those."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from cuorl_lightning.data.columns import VECTORS, resolve
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.formats.arrow import UnevenRows, to_numpy
from cuorl_lightning.data.formats.tables import from_batches
from cuorl_lightning.data.observations import Joined
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin
from cuorl_lightning.data.times import as_seconds


def read(path: Path, options: ReadOptions) -> Dataset:
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
        names = _flat(file.schema_arrow.empty_table()).column_names
        origin = resolve(names, options, Origin(str(path)))
        if (first := next(_columns(file, origin), None)) is None:
            raise origin.error("there are no rows.")
        vectors = {field: _joined(first, field, origin).names() for field in VECTORS if field in origin.columns}
        batches = (
            {field: _field(arrays, field, origin) for field in origin.columns} for arrays in _columns(file, origin)
        )
        named = replace(origin, columns={**origin.columns, **vectors})
        return from_batches(batches, file.metadata.num_rows, named, options)


def _field(arrays: dict[str, Any], field: str, origin: Origin) -> Any:
    if field in ("episode", "time"):
        labels = arrays[origin.columns[field][0]].reshape(-1, 1)
        return as_seconds(labels) if field == "time" else labels
    return _joined(arrays, field, origin)[:]


def _joined(arrays: dict[str, Any], field: str, origin: Origin) -> Joined:
    return Joined({name: arrays[name] for name in origin.columns[field]}, origin)


def _flat(table: pa.Table) -> pa.Table:
    """Makes each field of a struct a column, named like "observation.position"."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _columns(file: pyarrow.parquet.ParquetFile, origin: Origin) -> Iterator[dict[str, Any]]:
    used = list(dict.fromkeys(name for chosen in origin.columns.values() for name in chosen))
    first_row, shapes = 0, dict[str, tuple[int, ...]]()
    for batch in file.iter_batches(batch_size=16384, columns=used, use_threads=False):
        table, arrays = _flat(pa.table(batch)), {}
        for name in used:
            try:
                arrays[name] = to_numpy(table[name])
                if shapes.setdefault(name, arrays[name].shape[1:]) != arrays[name].shape[1:]:
                    raise UnevenRows(0)
            except UnevenRows as error:
                row = first_row + error.row
                raise origin.error(f"{name!r}, row {row} differs in length from the rows before it.") from None
        yield arrays
        first_row += len(table)
