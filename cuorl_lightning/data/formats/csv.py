"""Delimited text, as spreadsheets and loggers write it. Arrow splits the rows and parses numbers exactly."""

import csv
import gzip
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cuorl_lightning.data.columns import REQUIRED, match, resolve
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.formats.tables import from_batches
from cuorl_lightning.data.options import ColumnMap, ReadOptions
from cuorl_lightning.data.origin import Origin

_DELIMITERS = ",;\t| "
_HEADER_WITHIN_LINES = 100
_FLAG_WORDS = {"1": "true|t|yes|y|wahr|vrai|verdadero", "0": "false|f|no|n|falsch|faux|falso"}
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]


def read(path: Path, options: ReadOptions) -> Dataset:
    origin, columns = Origin(str(path)), options.columns
    try:
        with _open(path) as file:
            top = list(itertools.islice(file, _HEADER_WITHIN_LINES))
            lines = len(top) + sum(1 for _ in file)
    except UnicodeDecodeError:
        raise origin.error("this is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    header = _find_header(top, columns, origin)
    body = _Body(path, header, resolve(header.names, columns, origin))
    return from_batches(body, lines - header.line, header.names, body.origin, options)


def _open(path: Path) -> IO[str]:
    return gzip.open(path, "rt", encoding="utf-8-sig") if path.suffix == ".gz" else path.open(encoding="utf-8-sig")


def _find_header(lines: list[str], columns: ColumnMap | None, origin: Origin) -> _Header:
    """The line and delimiter that name the most fields, which passes over any title above the table."""

    def merit(header: _Header) -> tuple[int, int]:
        found = match(header.names, columns, origin)
        return sum(field in found for field in REQUIRED), len(found)

    candidates = [
        _Header(number, delimiter, [name.strip() for name in next(csv.reader([text], delimiter=delimiter))])
        for number, line in enumerate(lines, start=1)
        for text in [line.removeprefix("#").lstrip(" ")[: csv.field_size_limit()]]  # NumPy comments its header
        for delimiter in _DELIMITERS
        if delimiter in text and re.search(r"[^\W\d_eE]", text)
    ]
    if not candidates:
        raise origin.error("found no header row that names the columns." if lines else "the file is empty.")
    # Spaces also split the words of a title, so they count only where they give a whole header.
    candidates = [c for c in candidates if c.delimiter != " " or merit(c)[0] == len(REQUIRED)] or candidates
    return max(candidates, key=lambda header: (merit(header), header.delimiter != " ", len(header.names)))


class _Body:
    """The rows under the header, as batches of numbers."""

    def __init__(self, path: Path, header: _Header, fields: dict[str, list[str]]) -> None:
        self.origin = Origin(str(path), fields, self._line)
        self._path, self._header = path, header
        self._fields = {name: field for field, chosen in fields.items() for name in chosen}
        self._rows = 0
        self._skipped_lines: list[int] = []  # with the wrong number of cells, which Arrow never delivers
        self._skipped_rows: list[int] = []  # delivered, but holding no data
        self._ragged: Any = None
        self._marks: dict[str, str] = {}  # the first number written with each decimal mark
        self._commas_are_decimal = False

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self._text_batches():
            texts = {name: pc.utf8_trim_whitespace(batch[name]) for name in self._fields}
            blank, heading = (
                reduce(pc.and_, (pc.equal(cells, name if titled else "") for name, cells in texts.items()))
                for titled in (False, True)  # a logger that restarts writes its header again
            )
            skip = pc.or_(blank, heading).to_numpy(zero_copy_only=False)
            self._skipped_rows += (np.flatnonzero(skip) + self._rows + len(self._skipped_rows)).tolist()
            if not skip.all():
                yield {name: self._parse(cells.filter(~skip), name) for name, cells in texts.items()}
            self._rows += int(np.count_nonzero(~skip))
        if "," in self._marks and not self._commas_are_decimal:
            raise self.origin.error(
                f"{self._marks[',']}, where the comma could mark decimals or thousands. Write decimal points instead."
            )

    def _text_batches(self) -> Iterator[pa.RecordBatch]:
        header = self._header
        names = [name if name in self._fields else f"\0{index}" for index, name in enumerate(header.names)]
        open_csv = partial(
            pyarrow.csv.open_csv,
            read_options=pyarrow.csv.ReadOptions(skip_rows=header.line, column_names=names, use_threads=False),
            parse_options=pyarrow.csv.ParseOptions(
                delimiter=header.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=self._on_ragged,
            ),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self._fields, pa.string()), include_columns=list(self._fields)
            ),
        )
        try:
            with open_csv(self._path) as batches:
                yield from batches
        except pa.ArrowInvalid:
            if (row := self._ragged) is None:
                raise
            raise self.origin.error(
                f"line {row.number} has {row.actual_columns} cell(s), but the header has {row.expected_columns}: "
                f"{row.text[:60]!r}. Complete or remove that line."
            ) from None

    def _on_ragged(self, row: Any) -> str:
        if row.text.strip(f" \t{self._header.delimiter}")[:1] in ("", "#"):
            self._skipped_lines.append(row.number)
            return "skip"
        self._ragged = row
        return "error"

    def _parse(self, cells: pa.Array, name: str) -> np.ndarray:
        field = self._fields[name]
        if field == "episode":
            return np.asarray(pc.replace_substring(cells, "\N{NO-BREAK SPACE}", " "))
        text = cells
        if field in ("terminated", "truncated", "done"):
            for digit, words in _FLAG_WORDS.items():
                text = pc.replace_substring_regex(text, f"(?i)^({words})$", digit)
            text = pc.if_else(pc.equal(text, ""), "0", text)  # people fill in only the flags that are set
        try:
            numbers = text.cast(pa.float64())
        except pa.ArrowInvalid:
            numbers = self._parse_localised(text, cells, name)
        self._note_mark(".", cells, name)
        return numbers.to_numpy()

    def _parse_localised(self, text: pa.Array, cells: pa.Array, name: str) -> pa.Array:
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
        try:
            numbers = text.cast(pa.float64())
        except pa.ArrowInvalid:
            row = next(row for row in range(len(text)) if not _is_number(text[row]))
            problem = ", which is not a plain number." if cells[row].as_py() else "; fill it in or remove the row."
            raise self.origin.error(self._describe(cells, name, row) + problem) from None
        self._note_mark(",", cells, name)
        with_comma = cells.filter(pc.match_substring(cells, ","))
        self._commas_are_decimal |= pc.match_substring_regex(with_comma, _THOUSANDS).false_count > 0
        return numbers

    def _note_mark(self, mark: str, cells: pa.Array, name: str) -> None:
        if mark not in self._marks and (row := pc.index(pc.match_substring(cells, mark), True).as_py()) >= 0:
            self._marks[mark] = self._describe(cells, name, row)
            if len(self._marks) > 1:
                raise self.origin.error(
                    f"{self._marks[',']} but {self._marks['.']}. Use one decimal mark, and no thousands separators."
                )

    def _describe(self, cells: pa.Array, name: str, row: int) -> str:
        value = cells[row].as_py()
        return f"{name!r}, {self._line(self._rows + row)} is {repr(value) if value else 'empty'}"

    def _line(self, row: int) -> str:
        """Where a row of data is in the file, counting as an editor does."""
        for skipped in self._skipped_rows:
            row += skipped <= row
        line = row + self._header.line + 1
        for skipped in self._skipped_lines:
            line += skipped <= line
        return f"line {line}"


def _is_number(cell: pa.Scalar) -> bool:
    try:
        cell.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True
