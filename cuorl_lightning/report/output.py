"""Writes a report's folder, replacing only what an earlier report wrote there and nobody has changed since."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cuorl_lightning.errors import UserError
from cuorl_lightning.report import formats
from cuorl_lightning.report.tables import Table
from cuorl_lightning.system.storage import atomic, write_json
from cuorl_lightning.training.run_folder import read_versioned

MANIFEST = ".cuorl-report.json"
MANIFEST_VERSION = 1
MARKDOWN, LATEX = "report.md", "tables.tex"
OWN_NOTES = ("Repeated seeds left out", "Settings of ", "Unfinished runs left out")  # of reports with no manifest
SHEET_HEADERS = (b"dataset,method,score_type,", b"datasets,method,kind,")


def write_folder(folder: Path, files: dict[str, bytes], known_names: Iterable[str]) -> None:
    """Also deletes those of `known_names` that an earlier report wrote and this one does not."""
    present = [name for name in dict.fromkeys([*files, *known_names]) if os.path.lexists(folder / name)]
    found = {name: (folder / name).read_bytes() for name in present if _is_plain_file(folder / name)}
    listed = _read_manifest(folder)
    own = [name for name in found if _digest(found[name]) in listed or found[name] == files.get(name)]
    own += [] if listed else _recognised(folder, found)
    if foreign := [name for name in present if name in files and name not in own]:
        raise UserError(
            f"{folder} holds {', '.join(foreign)}, which `report` did not write or which changed since. "
            "Move that away, or run `cuorl report` with another --output."
        )
    _write_manifest(folder, [*(found[name] for name in own), *files.values()])  # true wherever a kill comes
    for name, content in files.items():
        with atomic(folder / name) as draft:
            draft.write_bytes(content)
    for stale in set(own) - set(files):
        (folder / stale).unlink()
    _write_manifest(folder, files.values())


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_manifest(folder: Path) -> list[str]:
    with suppress(FileNotFoundError, UserError, KeyError, TypeError):
        return list(read_versioned(folder / MANIFEST)["sha256"])
    return []


def _write_manifest(folder: Path, contents: Iterable[bytes]) -> None:
    write_json(folder / MANIFEST, {"format_version": MANIFEST_VERSION, "sha256": sorted(map(_digest, contents))})


def _recognised(folder: Path, found: dict[str, bytes]) -> list[str]:
    """Release 0.4 left no manifest. Its two texts vouch for each other, and for the files written with them."""
    try:
        markdown = found[MARKDOWN].decode()
        tables, notes, pictures = _parse(markdown)
        is_intact = formats.as_markdown(tables, notes) + formats.as_links(pictures) == markdown
        is_intact &= formats.as_latex(tables).encode() == found[LATEX]
    except (KeyError, ValueError):
        return []
    if not (is_intact and tables and all(note.startswith(OWN_NOTES) for note in notes)):
        return []
    written = (folder / MARKDOWN).stat().st_mtime
    alike = [name for name in found if name in pictures or found[name].startswith(SHEET_HEADERS)]
    return [MARKDOWN, LATEX, *(name for name in alike if (folder / name).stat().st_mtime < written + 1)]


def _parse(markdown: str) -> tuple[list[Table], list[str], list[str]]:
    def plain(text: str) -> str:
        return re.sub(r"\\(.)", r"\1", text.strip())

    tables = []
    for title, caption, lines in re.findall(r"^## (.+)\n\n(.+)\n\n((?:\| .+\n)+)", markdown, re.MULTILINE):
        header, _, *rows = ([plain(cell) for cell in line[2:-2].split(" | ")] for line in lines.splitlines())
        tables.append(Table(title, plain(caption), header, rows))
    notes = [plain(note) for note in re.findall(r"^- (.+)", markdown, re.MULTILINE)]
    return tables, notes, re.findall(r"^!\[\w+\]\((.+)\)$", markdown, re.MULTILINE)
