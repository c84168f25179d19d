"""A table's actions that are text, such as OPEN and SHUT."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from cuorl_lightning.data.choices import MOST_CHOICES, in_order, places_in
from cuorl_lightning.data.formats import sql
from cuorl_lightning.data.formats.arrow import to_numpy
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.origin import Origin

_FAILED = {"", "nan", "null", "n/a", "#n/a", "bad", "bad input", "no data", "error", "i/o timeout", "comm fail"}


def worded(names: Sequence[str], first_cells: Mapping[str, list[str]]) -> list[str]:
    """The columns that start with no number."""
    tops = {name: first_cells[name] for name in names if name in first_cells}
    return [name for name, cells in tops.items() if not np.isfinite(_numbers(cells)).any()]


def read_apart(origin: Origin, names: Sequence[str]) -> Origin:
    """Makes these actions a field of texts, "choices"."""
    numbers = [name for name in origin.columns["actions"] if name not in names]
    columns = {**origin.columns, "actions": numbers, "choices": names}
    return replace(origin, columns={field: own for field, own in columns.items() if own})


def put_back(log: Log, names: Sequence[str]) -> None:
    """Gives each text its place among the column's sorted texts."""
    columns, labels = [], []
    codes, numbers = iter(log.rows.pop("choices").T), iter(log.rows["actions"].T)
    for name in log.origin.columns["actions"]:
        values, own = _decoded(next(codes), log.texts, name, log.origin) if name in names else (next(numbers), ())
        columns.append(values)
        labels.append(own)
    log.rows["actions"], log.action_labels = np.stack(columns, 1), tuple(labels) if any(labels) else ()


def _decoded(codes: np.ndarray, texts: list[str], name: str, origin: Origin) -> tuple[np.ndarray, tuple[str, ...]]:
    counts, numbers = np.bincount(codes, minlength=len(texts)), _numbers(texts)
    usable = np.array([text.casefold() not in _FAILED for text in texts]) & (counts > 0)
    if counts[np.isfinite(numbers)].sum() > 0.9 * counts[usable].sum():  # its first readings had only failed
        return numbers[codes], ()
    labels = in_order([texts[code] for code in np.argsort(-counts, kind="stable") if usable[code]])
    if len(labels) > MOST_CHOICES:
        raise origin.error(f"the action {name!r} holds {len(labels):,} different texts, and the limit is 1,024.")
    return places_in(labels, texts)[codes], labels


def _numbers(texts: list[str]) -> np.ndarray:
    with sql.connect() as database:
        return np.asarray(to_numpy(sql.of_texts(database, "number", pa.array(texts, pa.string()))))
