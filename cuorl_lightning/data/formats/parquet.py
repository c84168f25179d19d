"""Parquet tables, whose columns hold numbers, lists of numbers, text or structs of those."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from cuorl_lightning.data.assembly.times import as_seconds, joined
from cuorl_lightning.data.columns import VECTORS
from cuorl_lightning.data.formats import sql
from cuorl_lightning.data.formats.arrow import UnevenRows, to_numpy
from cuorl_lightning.data.observations import Joined
from cuorl_lightning.data.origin import Origin
from cuorl_lightning.data.stacking import FLAGS

_BATCH_ROWS = 16384
_TOP_ROWS = 100
_TEXT_TYPES = (pa.types.is_string, pa.types.is_large_string, pa.types.is_dictionary)
_DATE_TYPES = (pa.types.is_timestamp, pa.types.is_date, *_TEXT_TYPES)


class Table:
    is_named = True

    def __init__(self, path: Path) -> None:
        self._path, self.origin = path, Origin(str(path))
        with pyarrow.parquet.ParquetFile(path) as file:
            self.names, self.most_rows = _flat(file.schema_arrow.empty_table()).column_names, file.metadata.num_rows

    def batches(self, origin: Origin) -> Iterator[dict[str, Any]]:
        for columns in self._columns(origin):
            yield {field: each[:] if isinstance(each, Joined) else each for field, each in columns.items()}

    def first_cells(self) -> dict[str, list[str]]:
        with pyarrow.parquet.ParquetFile(self._path, pre_buffer=False) as file:
            names = [field.name for field in file.schema_arrow if any(fits(field.type) for fits in _DATE_TYPES)]
            top = next(file.iter_batches(_TOP_ROWS, columns=names, use_threads=False), None)
        columns = zip(top.column_names, top.columns, strict=True) if top else ()
        return {name: column.cast(pa.string()).fill_null("").to_pylist() for name, column in columns}

    def scalar_names(self, origin: Origin) -> Origin:
        first = next(self._columns(origin), {})
        vectors = {field: first[field].names() for field in (*VECTORS, "tags") if field in first}
        return replace(origin, columns={**origin.columns, **vectors})

    def _columns(self, origin: Origin) -> Iterator[dict[str, Any]]:
        used = list(dict.fromkeys(name for chosen in origin.columns.values() for name in chosen))
        first_row, shapes = 0, dict[str, tuple[int, ...]]()

        def numbers(field: str, name: str) -> np.ndarray:
            try:
                values = to_numpy(table[name])
                if shapes.setdefault(name, values.shape[1:]) != values.shape[1:]:
                    raise UnevenRows(0)
            except UnevenRows as error:
                row = first_row + error.row
                raise origin.error(f"{name!r}, row {row} differs in length from the rows before it.") from None
            if values.dtype != object or values.ndim > 1:
                return np.asarray(values)
            macro, kind = ("flag", "a flag, such as 0 or 1") if field in FLAGS else ("number", "a plain number")
            parsed = sql.of_texts(database, macro, table[name])  # one "Bad" makes text of a whole column
            if parsed.null_count:
                row = int(to_numpy(parsed.is_null()).argmax())
                cell = f"{name!r}, row {first_row + row} is {values[row]!r}"
                raise origin.error(f"{cell}, which is not {kind}.{origin.way_out(field)}")
            return np.asarray(to_numpy(parsed))

        def field_of(field: str, names: list[str]) -> Any:
            if field in ("labels", "choices"):
                return [table[name].combine_chunks() for name in names]
            if field == "episode":
                return to_numpy(table[names[0]]).reshape(-1, 1)
            if field == "time":
                return joined([as_seconds(to_numpy(table[name]).reshape(-1, 1), database) for name in names])
            return Joined({name: numbers(field, name) for name in names}, origin)

        with pyarrow.parquet.ParquetFile(self._path, pre_buffer=False) as file, sql.connect() as database:
            for batch in file.iter_batches(batch_size=_BATCH_ROWS, columns=used, use_threads=False):
                table = _flat(pa.table(batch))
                yield {field: field_of(field, list(names)) for field, names in origin.columns.items()}
                first_row += len(table)


def _flat(table: pa.Table) -> pa.Table:
    """Makes each field of a struct a column, named like "observation.position"."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table
