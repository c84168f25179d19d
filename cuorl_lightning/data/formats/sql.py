"""The table engine, with the functions that turn text into numbers, flags and times."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cuorl_lightning.data.formats.arrow import to_numpy

_START = "SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false;"
_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,  # more would run ahead of the reader, and hold their batches in memory
}
# `number` and `flag` are NULL for a cell that is refused. Words, also after a code, are a failed reading.
_CELLS = r"""
    CREATE MACRO number(cell) AS coalesce(
        try_cast(cell AS DOUBLE),
        try_cast(replace(replace(trim(cell), ',', '.'), '−', '-') AS DOUBLE),
        CASE WHEN lower(trim(cell)) = 'true' THEN 1 WHEN lower(trim(cell)) = 'false' THEN 0
            WHEN NOT regexp_matches(cell, '^[^#]*\pN') OR regexp_matches(cell, '^\s*(\[-?\d+\]\s*)?\pL')
            THEN 'NaN'::DOUBLE END);
    CREATE MACRO flag(cell) AS coalesce(try_cast(cell AS DOUBLE), CASE
        WHEN lower(trim(cell)) IN ('', 'false', 'f', 'no', 'n', 'falsch', 'faux', 'falso') THEN 0
        WHEN lower(trim(cell)) IN ('true', 't', 'yes', 'y', 'wahr', 'vrai', 'verdadero') THEN 1
        ELSE nullif(number(cell), 'NaN') END);
    CREATE MACRO squeezed(text) AS regexp_replace(text, '[\s\pZ]', '', 'g');
    CREATE MACRO has(text, mark, pattern) AS
        CASE WHEN contains(text, mark) THEN regexp_matches(text, pattern) ELSE false END;
"""
# `seconds` is a list of two readings, with the day first and with the month first. Either may be NULL.
_TIMES = r"""
    CREATE MACRO twice(value) AS list_transform([value], lambda same: [same, same])[1];
    CREATE MACRO iso_time(text) AS epoch(CASE WHEN regexp_matches(text, ':.*([-+]|\pL)')
        THEN try_cast(text AS TIMESTAMPTZ)::TIMESTAMP ELSE try_cast(text AS TIMESTAMP) END);
    CREATE MACRO on_dial(span, half) AS CASE half WHEN '' THEN span ELSE span % 43200 + 43200 * (half = 'pm')::INT END;
    CREATE MACRO clock(part) AS CASE WHEN part.clock = '' THEN 0
        ELSE on_dial(epoch(try_cast(translate(part.clock, ',', '.') AS INTERVAL)), part.half) END
        + CASE part.zone WHEN '' THEN 0 ELSE iso_time('1970-01-01 00:00:00' || part.zone) END;
    CREATE MACRO calendar(year, month, day) AS epoch(try_cast(concat_ws('-',
        CASE length(year) WHEN 2 THEN '20' || year ELSE year END,
        coalesce(try_cast(month AS INT), list_position(
            ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'], month[:3]), 0),
        day) AS DATE));
    CREATE MACRO written(text) AS list_transform(
        [regexp_extract(lower(trim(text)),
            '^(?:(?:mon|tue|wed|thu|fri|sat|sun)\pL*[., ]+)?' ||
            '(?:(\d+|\pL+)[-./ ]*(\d+|\pL+)[-./, ]*(\d+)\.?(?:[,:_t ]+|$))?(\d+:[\d:.,]+)? ?([ap]m)?' ||
            ' ?(?:z|[a-z]{3,4})?([-+][\d:]+)?$', ['first', 'second', 'year', 'clock', 'half', 'zone'])],
        lambda part: CASE WHEN length(part.first) = 4 AND part.first < 'a'
                THEN twice(calendar(part.first, part.second, part.year) + clock(part))
            WHEN part.year <> '' THEN [
                calendar(part.year, part.second, part.first) + clock(part),
                calendar(part.year, part.first, part.second) + clock(part)]
            WHEN part.clock <> '' THEN twice(clock(part)) END)[1];
    CREATE MACRO packed(text) AS epoch(try_strptime(regexp_replace(text, '\D', '', 'g'), '%Y%m%d%H%M%S'));
    CREATE MACRO year_before_clock(text) AS regexp_replace(text, ' (\d+:[\d:.]+(?: \pL+)?) (\d{4})\s*$', ' \2 \1');
    CREATE MACRO seconds(text) AS CASE
        WHEN regexp_matches(text, '^20\d\d([-_]?\d\d){2}[-T_ ]?\d\d([-_:]?\d\d){2}Z?$') THEN twice(packed(text))
        WHEN regexp_matches(text, '^\s*\d{4}[-/]\d') AND iso_time(text) IS NOT NULL THEN twice(iso_time(text))
        WHEN regexp_matches(text, '^\s*[-+]?\d*[.,]?\d*([eE][-+]?\d+)?$') THEN twice(number(text))
        WHEN regexp_matches(text, '\d days? \d') THEN twice(epoch(try_cast(text AS INTERVAL)))
        ELSE coalesce(written(year_before_clock(text)), twice(number(text))) END;
"""
_HOURS = r"""
    regexp_matches(cell, '^[^:]*\d:[0-5]\d:[0-5]\d([^:\d]|$)') AS splits,
    CASE WHEN splits THEN cell[:colon] || '00:00' || cell[colon + 6:] ELSE cell END AS hour,
    CASE WHEN splits THEN 60 * cell[colon + 1:colon + 2]::INT + cell[colon + 4:colon + 5]::INT ELSE 0 END AS past
"""


@contextmanager
def connect(reads: bool = True) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database in memory, which downloads and writes nothing. Its errors become ValueError.

    One that `reads` may open files and has the functions above. Users' expressions run in one that does not.
    """
    try:
        with duckdb.connect(config=_SETTINGS | {"enable_external_access": reads}) as database:  # type: ignore[arg-type]
            yield database.execute(_START + (_CELLS + _TIMES) * reads)
    except duckdb.Error as error:
        raise ValueError(str(error).partition("\n\n")[0]) from error


def of_texts(database: duckdb.DuckDBPyConnection, macro: str, texts: pa.Array) -> pa.Array:
    return _cells(database, texts).project(f"{macro}(cell)").to_arrow_table()[0].combine_chunks()


def seconds_of(database: duckdb.DuckDBPyConnection, texts: pa.Array) -> np.ndarray:
    """[rows, 2]. Reading a date is slow, so each hour is read once, and the minutes and seconds are added."""
    parts = _cells(database, texts).project("cell, strpos(cell, ':') AS colon").project(_HOURS).to_arrow_table()
    hours = parts["hour"].combine_chunks().dictionary_encode()
    readings = to_numpy(of_texts(database, "seconds", pc.replace_substring_regex(hours.dictionary, r"\pZ", " ")))
    return np.asarray(readings[to_numpy(hours.indices)] + to_numpy(parts["past"])[:, None])


def _cells(database: duckdb.DuckDBPyConnection, texts: pa.Array) -> duckdb.DuckDBPyRelation:
    return database.from_arrow(pa.table({"cell": texts.cast(pa.string()).fill_null("")}))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literal_path(path: Path) -> str:
    """DuckDB would take "run[1].csv" for a pattern, and read run1.csv."""
    return literal(glob.escape(str(path.absolute())))
