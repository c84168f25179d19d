"""Which files are tables. The readers themselves are slow to import."""

from pathlib import Path

PARQUET = (".parquet", ".pq")
TABLES = (".csv", ".tsv", ".tab", ".txt", *PARQUET)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def table_files(path: Path) -> list[Path]:
    """A table itself, or those directly in a folder. Beside other tables, a .txt file is taken for a note."""
    if not path.is_dir():
        return [path] if suffix_of(path) in TABLES else []
    shown = [file for file in sorted(path.iterdir()) if not file.name.startswith((".", "~$"))]
    files = [file for file in shown if suffix_of(file) in TABLES and file.is_file() and file.stat().st_size]
    return [file for file in files if suffix_of(file) != ".txt"] or files
