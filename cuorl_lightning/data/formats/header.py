"""Finds a text table's header. DuckDB's own sniffer takes a table under a title for a single column."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from cuorl_lightning.data.columns import REQUIRED, match
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin

_DELIMITERS = ",;\t| "
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|(?i:nan|[-+]?inf)")
_CLOCK = re.compile(r"\d:\d\d")
_MOST_UNIT_ROWS = 5


@dataclass(frozen=True)
class Header:
    line: int  # the last one before the rows
    delimiter: str
    names: list[str]
    is_written: bool = True  # or else the names are the columns' numbers
    records: int = 0  # up to that line; a quoted title may take several lines


def find_header(lines: Sequence[str], options: ReadOptions, origin: Origin) -> Header:
    if not lines:
        raise origin.error("the file is empty.")
    vectors = [value for key, value in (options.columns or {}).items() if f"{key.removesuffix('s')}s" in REQUIRED]
    listed = [item for value in vectors for item in ([value] if isinstance(value, str | int) else value)]
    numbers = [item for item in listed if isinstance(item, int)]
    header = _above_numbers(lines, numbers, origin) if numbers else _naming_most_fields(lines, options, origin)
    header = replace(header, line=header.line + _rows_of_units(lines[header.line :], header.delimiter))
    return replace(header, records=len(list(csv.reader(_clipped(lines[: header.line]), delimiter=header.delimiter))))


def split_lines(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    return [[cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])] for line in _clipped(lines)]


def _rows_of_units(lines: Sequence[str], delimiter: str) -> int:
    """How many lines under the names hold no number or date, as units and descriptions do."""
    for count, cells in enumerate(split_lines(lines[: _MOST_UNIT_ROWS + 1], delimiter)):
        if any(map(_is_value, cells)):
            return count
    return 0


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _CLOCK.search(cell))


def _naming_most_fields(lines: Sequence[str], options: ReadOptions, origin: Origin) -> Header:
    @cache  # the rows of data differ only in their values
    def fields(words: tuple[str, ...]) -> tuple[int, int]:
        found = match(words, options, origin)
        return sum(field in found for field in REQUIRED), len(found)

    def words(header: Header) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name in header.names if name and not _is_value(name)))

    def merit(header: Header) -> tuple[int, int]:
        return fields(words(header))

    worded = [split for split in _splits(lines) if re.search(r"[^\W\d_eE]", lines[split.line - 1])]
    if not worded:
        raise origin.error(
            "found no header row that names the columns. Add one, or give a column map of numbers that count from 0, "
            "such as {observation: [0, 1], action: 2, reward: 3}."
        )
    # Spaces also split the words of a title, so they count only where they give a whole header.
    worded = [header for header in worded if header.delimiter != " " or merit(header)[0] == len(REQUIRED)] or worded
    return max(worded, key=lambda header: (merit(header), header.delimiter != " ", len(words(header))))


def _above_numbers(lines: Sequence[str], numbers: Sequence[int], origin: Origin) -> Header:
    """The rows begin where these columns first hold numbers. A line of names above them is the header."""
    above: dict[str, Header] = {}
    for split in _splits(lines):
        counts_columns = split.names == [str(place) for place in range(len(split.names))]  # as pandas writes
        is_number = [0 <= place < len(split.names) and _NUMBER.fullmatch(split.names[place]) for place in numbers]
        if all(is_number) and not counts_columns and not lines[split.line - 1].startswith("#"):
            if (header := above.get(split.delimiter)) and len(header.names) == len(split.names):
                return header
            names = [f"column {place}" for place in range(len(split.names))]
            return Header(split.line - 1, split.delimiter, names, is_written=False)
        if counts_columns or (any(split.names) and not any(is_number)):
            above[split.delimiter] = split
    raise origin.error(f"no line near the top has numbers in the columns {sorted(numbers)}, which count from 0.")


def _splits(lines: Sequence[str]) -> Iterator[Header]:
    for number, line in enumerate(_clipped(lines), start=1):
        text = line.removeprefix("#").lstrip(" ")  # NumPy comments its header
        for delimiter in filter(text.__contains__, _DELIMITERS):
            yield Header(number, delimiter, [name.strip() for name in next(csv.reader([text], delimiter=delimiter))])


def _clipped(lines: Sequence[str]) -> list[str]:
    return [line[: csv.field_size_limit()] for line in lines]
