"""What CSV and Parquet share: the batches of one table, or of several in a row, become a dataset."""

import bisect
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from cuorl_lightning.data.account import DATES
from cuorl_lightning.data.assembly import assemble
from cuorl_lightning.data.columns import find_again
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.expressions.recipe import Recipe
from cuorl_lightning.data.formats import csv, parquet, sql, words
from cuorl_lightning.data.formats.suffixes import PARQUET, suffix_of
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin, listing
from cuorl_lightning.data.stacking import Stack
from cuorl_lightning.errors import UserError

_LIKE_A_DATE = re.compile(r"\d[-/:_ T]\w|\d\.\d+\.\d")


class Table(Protocol):
    names: list[str]
    is_named: bool  # or else the names only count the columns
    most_rows: int
    origin: Origin

    def batches(self, origin: Origin) -> Iterator[dict[str, Any]]:
        """A [rows, columns] array for each of the origin's fields, but Arrow texts for labels and choices."""

    def first_cells(self) -> dict[str, list[str]]:
        """The top of each column that could hold dates or words, as text."""

    def scalar_names(self, origin: Origin) -> Origin:
        """With one name per number, where a column holds lists."""


def open_table(path: Path, options: ReadOptions) -> Table:
    return parquet.Table(path) if suffix_of(path) in PARQUET else csv.Table(path, options)


def read(source: Path, files: Sequence[Path], options: ReadOptions) -> Dataset:
    if options.observation_keys:
        raise UserError(f"{source}: a table's observations are chosen with a column map, not observation_keys.")
    tables = [open_table(file, options) for file in files]
    first, starts = tables[0], list[int]()
    recipe = Recipe.of(first.names, options, first.origin if options.time_key else _with_dates(first))

    def place(row: int) -> str:
        index = bisect.bisect_right(starts, row) - 1
        return tables[index].origin.row(row - starts[index]) + (f" of {files[index].name}" if files != [source] else "")

    worded = words.worded(recipe.origin.columns["actions"], first.first_cells(), options.actions)
    to_read = words.read_apart(recipe.origin, worded)
    origin = replace(first.scalar_names(to_read), name=str(source), row=place)
    if worded:
        origin = replace(origin, columns={**origin.columns, "actions": recipe.origin.columns["actions"]})
    computes = recipe.where or recipe.reward or recipe.observations
    if computes and (lists := [f for f in ("observations", "actions", "tags") if _has_lists(f, origin, recipe)]):
        raise origin.error(f"expressions need one number per column, but {recipe.origin.column(lists[0])} has lists.")
    stack, ids, texts = Stack(sum(table.most_rows for table in tables), origin), dict[object, int](), {"": 0}
    for table in tables:
        starts.append(stack.rows)
        for batch in table.batches(find_again(to_read, table.names, table.origin)):
            if "episode" in batch:
                batch["episode"] = _episode_numbers(np.ravel(batch["episode"]), ids, stack)
            for field in sorted(batch.keys() & {"labels", "choices"}):
                batch[field] = np.stack([_text_codes(column, texts) for column in batch[field]], 1)
            batch.setdefault("actions", np.empty((len(batch["observations"]), 0), np.float32))
            if len(tables) > 1:
                batch["file"] = np.full((len(batch["actions"]), 1), len(starts), np.min_scalar_type(len(tables)))
            stack.append(batch)
    log = stack.finish()
    log.texts = list(texts)
    if worded:
        words.put_back(log, worded, options.actions)
    data = assemble(log, options, recipe if computes else None)
    data = replace(data, notes=(*data.notes, *_notes(origin, data.rewarded)))
    return data if first.is_named or recipe.observations else replace(data, observation_names=(), action_names=())


def _with_dates(table: Table) -> Origin:
    """A date that seldom changes, such as the day of each episode, tells nothing about the order of rows."""
    candidates = {
        name: cells
        for name, cells in table.first_cells().items()
        if len(set(filter(_LIKE_A_DATE.search, cells))) > max(1, len(cells) / 5)
    }
    if not candidates:
        return table.origin
    with sql.connect() as database:
        seconds = {name: sql.seconds_of(database, pa.array(cells)) for name, cells in candidates.items()}
    return replace(table.origin, dates=[name for name in seconds if (seconds[name] > DATES[0]).any(1).mean() > 0.9])


def _has_lists(field: str, origin: Origin, recipe: Recipe) -> bool:
    return len(origin.columns.get(field, ())) != len(recipe.origin.columns.get(field, ()))


def _episode_numbers(ids: np.ndarray, numbers: dict[object, int], stack: Stack) -> np.ndarray:
    firsts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
    for row, value in zip(firsts.tolist(), ids[firsts].tolist(), strict=True):
        if value is None or value == "" or value != value:
            cell = stack.origin.cell("episode", stack.rows + row)
            raise stack.origin.error(f"{cell} is empty; every row needs an id.")
    runs = [numbers.setdefault(value, len(numbers)) for value in ids[firsts].tolist()]
    return np.repeat(runs, np.diff(firsts, append=len(ids)))[:, None]


def _text_codes(column: pa.Array, codes: dict[str, int]) -> np.ndarray:
    encoded = column.cast(pa.string()).fill_null("").dictionary_encode()
    own = [codes.setdefault(text.strip(), len(codes)) for text in encoded.dictionary.to_pylist()]
    return np.asarray(np.array(own, np.min_scalar_type(len(codes)))[encoded.indices.to_numpy()])


def _notes(origin: Origin, rewarded: bool) -> list[str]:
    notes = [f"Columns not used: {listing(origin.unused)}."] if origin.unused and rewarded else []
    for field in ("observations", "actions"):
        named = [name for name in origin.columns[field] if not any(map(str.isdigit, name))]
        if field in origin.detected and 0 < len(named) < len(origin.columns[field]):
            notes.append(f"The {field} include {listing(named)} beside the numbered columns.")
    return notes
