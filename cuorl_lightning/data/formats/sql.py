"""The table engine."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,  # more would run ahead of the reader, and hold their batches in memory
}


@contextmanager
def connect() -> Iterator[duckdb.DuckDBPyConnection]:
    """A database in memory, which downloads and writes nothing. Its errors become ValueError."""
    try:
        with duckdb.connect(config=dict(_SETTINGS)) as database:  # type: ignore[arg-type]
            yield database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    except duckdb.Error as error:
        raise ValueError(str(error).partition("\n\n")[0]) from error


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literal_path(path: Path) -> str:
    """DuckDB would take "run[1].csv" for a pattern, and read run1.csv."""
    return literal(glob.escape(str(path.absolute())))
