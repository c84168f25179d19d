"""Delimited text, as spreadsheets and loggers write it. DuckDB splits the rows and parses numbers exactly."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cuorl_lightning.data.assembly.times import joined
from cuorl_lightning.data.formats import sql
from cuorl_lightning.data.formats.arrow import to_numpy
from cuorl_lightning.data.formats.header import find_header, split_lines
from cuorl_lightning.data.formats.text import LONGEST_LINE, TextFile
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin
from cuorl_lightning.data.stacking import FLAGS

_BATCH_CELLS = 1 << 18
_NOT_NUMBERS = ("episode", "time", "labels", "choices")
_MARKS = {"point": r"\d\.|\.\d", "comma": r"\d,|,\d"}
_NO_THOUSANDS = r"\d,(\d{1,2}(\D|$)|\d{4}|\d+[eE])|(^|\D)(0\d*|\d{4,})?,\d"


def _value(field: str, cells: list[str]) -> str:
    if field == "episode":
        return f"trim(replace({cells[0]}, chr(160), ' '), ' \t')"
    if field in ("time", "labels", "choices"):
        return f"struct_pack({', '.join(dict.fromkeys(cells))})"
    return f"list_transform([{', '.join(cells)}], lambda cell: {'flag' if field in FLAGS else 'number'}(cell))"


def _arrays(field: str, column: Any, database: Any) -> Any:
    if field == "time":
        return joined([sql.seconds_of(database, texts) for texts in column.flatten()])
    return column.flatten() if field in ("labels", "choices") else to_numpy(column)


class Table:
    """The rows under the header, which can be read once."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.file = TextFile(path)
        self.header = find_header(self.file.top, options, self.file.origin)
        self.names, self.is_named = self.header.names, self.header.is_written
        self.most_rows = self.file.length - self.header.line
        self.origin = replace(self.file.origin, row=lambda row: f"line {self._line(row)}")
        self._places = {name: place for place, name in enumerate(self.header.names)}
        self._rows = 0
        self._skipped: list[int] = []  # for each record without data, the number of rows before it
        self._marks: dict[str, int] = {}  # the first row with each decimal mark

    def first_cells(self) -> dict[str, list[str]]:
        rows = split_lines(self.file.top[self.header.line :], self.header.delimiter)
        return {name: [row[place] for row in rows if place < len(row)] for name, place in self._places.items()}

    def scalar_names(self, origin: Origin) -> Origin:
        return origin

    def batches(self, origin: Origin) -> Iterator[dict[str, Any]]:
        self.origin = origin
        self._numeric = {field: names for field, names in origin.columns.items() if field not in _NOT_NUMBERS}
        with sql.connect() as database, database.cursor() as beside:
            query = database.sql(self._query())
            for batch in query.to_arrow_reader(_BATCH_CELLS // len(self._places) + 1):
                skip = to_numpy(batch["skip"])
                self._skipped += (self._rows + np.cumsum(~skip)[skip]).tolist()
                if not skip.all():
                    rows = batch.filter(~skip) if skip.any() else batch
                    self._check(rows)
                    yield {field: _arrays(field, rows[field], beside) for field in self.origin.columns}
                    self._rows += len(rows)
        if "comma" in self._marks and "decimal_comma" not in self._marks:
            raise self.origin.error(
                f"{self._marked('comma')}, where the comma could mark decimals or thousands. "
                "Write decimal points instead."
            )

    def _query(self) -> str:
        """The cells are c0, c1... and NULL only if their line ends early. One more catches lines that are too long."""
        count = len(self.header.names)
        every = [f"c{place}" for place in range(count + 1)]
        cells = {field: [f"c{self._places[name]}" for name in names] for field, names in self.origin.columns.items()}
        used = {f"c{self._places[name]}": name for names in self.origin.columns.values() for name in names}
        numbers = ", ".join(cell for field in self._numeric for cell in cells[field]) or "''"
        first, titles = next(iter(used)), "".join("".join(used.values()).split())
        return rf"""
            SELECT {", ".join(f'{_value(field, own)} AS "{field}"' for field, own in cells.items())},
                c{count - 1} IS NULL OR coalesce(c{count}, '') <> '' AS ragged,
                CASE WHEN ragged THEN regexp_matches(squeezed(concat({", ".join(every)})), '^(#|$)')
                    WHEN try_cast({first} AS DOUBLE) IS NOT NULL AND {first} <> {sql.literal(used[first])} THEN false
                    -- an empty row, or the header again, from a logger that restarted
                    ELSE squeezed(concat({", ".join(used)})) IN ('', {sql.literal(titles)}) END AS skip,
                has(numbers, '.', '{_MARKS["point"]}') AS point,
                has(numbers, ',', '{_MARKS["comma"]}') AS comma,
                has(numbers, ',', '{_NO_THOUSANDS}') AS decimal_comma
            FROM (SELECT *, concat_ws(' ', {numbers}) AS numbers FROM read_csv(
                {sql.literal_path(self.file.path)}, compression = '{"gzip" if self.file.compressed else "none"}',
                columns = {dict.fromkeys(every, "VARCHAR")},
                auto_detect = false, header = false, hive_partitioning = false, skip = {self.header.records},
                delim = {sql.literal(self.header.delimiter)}, quote = '"', escape = '"', nullstr = chr(1),
                null_padding = true, strict_mode = false,
                parallel = {not self.file.has_quoted_breaks},  -- or else DuckDB keeps the whole file in memory
                max_line_size = {LONGEST_LINE}, buffer_size = {2 * LONGEST_LINE}))"""

    def _check(self, rows: Any) -> None:
        if (ragged := to_numpy(rows["ragged"])).any():
            line = self._line(self._rows + int(ragged.argmax()))
            cells = self.file.cells(line, self.header.delimiter)
            raise self.origin.error(
                f"line {line} has {len(cells)} cell(s), but the table has {len(self.header.names)}: "
                f"{self.header.delimiter.join(cells)[:60]!r}. Complete or remove that line."
            )
        for field, names in self._numeric.items():
            if (values := rows[field].flatten()).null_count:
                row, index = divmod(int(to_numpy(values.is_null()).argmax()), len(names))
                kind = "a flag, such as 0 or 1" if field in FLAGS else "a plain number"
                cell = self._cell(self._rows + row, [names[index]])
                raise self.origin.error(f"{cell}, which is not {kind}.{self.origin.way_out(field)}")
        for mark in (*_MARKS, "decimal_comma"):
            if (marked := to_numpy(rows[mark])).any():
                self._marks.setdefault(mark, self._rows + int(marked.argmax()))
        if self._marks.keys() >= _MARKS.keys():
            raise self.origin.error(
                f"{self._marked('comma')} but {self._marked('point')}. "
                f"Use one decimal mark, and no thousands separators."
            )

    def _marked(self, mark: str) -> str:
        return self._cell(self._marks[mark], [name for names in self._numeric.values() for name in names], _MARKS[mark])

    def _cell(self, row: int, names: list[str], pattern: str = "") -> str:
        """Describes the first of these cells that matches."""
        line = self._line(row)
        cells = dict(zip(self.header.names, self.file.cells(line, self.header.delimiter), strict=False))
        name = next((name for name in names if re.search(pattern, cells.get(name, ""))), names[0])
        return f"{name!r}, line {line} is {cells.get(name, '')!r}"

    def _line(self, row: int) -> int:
        return self.file.line_of(row + bisect.bisect_right(self._skipped, row), self.header.line)
