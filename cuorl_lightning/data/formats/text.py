"""The lines of a text file, within limits on their length and on how far a gzip expands."""

import csv
import gzip
import io
import itertools
from collections.abc import Iterator
from pathlib import Path

from cuorl_lightning.data.origin import Origin

LONGEST_LINE = 2_000_000
_MOST_EXPANSION, _ALWAYS_FITS = 200, 20_000_000
_TOP_LINES = 100  # within which the header must be


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path, self.origin, self.compressed = path, Origin(str(path)), path.suffix.lower() == ".gz"
        self.top = list(itertools.islice(self._lines(), _TOP_LINES))
        if any("\0" in line for line in self.top[:1]):
            raise self.origin.error("this is not UTF-8 text. Save it as 'CSV UTF-8'.")
        self.length, self._without_row, quoted = 0, list[int](), False
        self.has_quoted_breaks = False
        for line in self._lines():
            self.length += 1
            if quoted or line == "\n":
                self._without_row.append(self.length)
            if '"' in line:
                quoted ^= line.count('"') % 2 == 1
                self.has_quoted_breaks |= quoted

    def _lines(self) -> Iterator[str]:
        with self.path.open("rb") as raw:
            size, consumed = 0, raw.tell
            with io.TextIOWrapper(gzip.open(raw) if self.compressed else raw, "utf-8-sig", "replace") as file:
                while line := file.readline(LONGEST_LINE):
                    if len(line) == LONGEST_LINE:
                        raise self.origin.error(f"a line is longer than the limit of {LONGEST_LINE:,} characters.")
                    if (
                        self.compressed
                        and (size := size + len(line)) > _ALWAYS_FITS
                        and size > _MOST_EXPANSION * consumed()
                    ):
                        raise self.origin.error(
                            f"it expands to more than {_MOST_EXPANSION} times its size, which is the limit. "
                            "If it is a real log, unpack it first."
                        )
                    yield line

    def line_of(self, record: int, header_line: int) -> int:
        """Counts as an editor does; DuckDB's records pass over empty lines and line breaks in quotes."""
        line = header_line + 1 + record
        for skipped in self._without_row:
            line += header_line < skipped <= line
        return line

    def cells(self, line: int, delimiter: str) -> list[str]:
        records = csv.reader(
            (text[: csv.field_size_limit()] for text in itertools.islice(self._lines(), line - 1, line)),
            delimiter=delimiter,
        )
        return [cell.strip() for cell in next(records, [])]
