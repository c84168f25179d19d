"""A table's actions that are text, such as OPEN and SHUT."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from cuorl_lightning.data.choices import MOST_CHOICES, MOST_NUMBERED, in_order, places_in
from cuorl_lightning.data.formats import sql
from cuorl_lightning.data.formats.arrow import to_numpy
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.options import ActionKind
from cuorl_lightning.data.origin import Origin, listing

# What spreadsheets and historians write in place of a reading.
_FAILED = re.compile(
    r"(|nan|null|n/a|#.*|\[-?\d+\].*|(bad|error)\b.*|no (good )?data|scan off|calc failed|pt created|not connect(ed)?"
    r"|i/o timeout|comm fail|intf shut|configure|(over|under) range)",
    re.IGNORECASE,
)


def worded(names: Sequence[str], first_cells: Mapping[str, list[str]], kind: ActionKind) -> list[str]:
    """The columns that may hold text: those that start with no number, or with a word among them."""

    def may_be(cells: list[str]) -> bool:
        numbers = np.isfinite(_numbers(cells))
        return kind == "discrete" or not numbers.any() or bool((_are_readings(cells) & ~numbers).any())

    return [name for name in names if kind != "continuous" and name in first_cells and may_be(first_cells[name])]


def read_apart(origin: Origin, names: Sequence[str]) -> Origin:
    """Makes these actions a field of texts, "choices"."""
    numbers = [name for name in origin.columns["actions"] if name not in names]
    columns = {**origin.columns, "actions": numbers, "choices": names}
    return replace(origin, columns={field: own for field, own in columns.items() if own})


def put_back(log: Log, names: Sequence[str], kind: ActionKind) -> None:
    """Gives each text its place among the column's sorted texts."""
    columns, labels = [], []
    codes, numbers = iter(log.rows.pop("choices").T), iter(log.rows["actions"].T)
    for name in log.origin.columns["actions"]:
        values, own = _decoded(next(codes), log, name, kind) if name in names else (next(numbers), ())
        columns.append(values)
        labels.append(own)
    log.rows["actions"], log.action_labels = np.stack(columns, 1), tuple(labels) if any(labels) else ()


def _decoded(codes: np.ndarray, log: Log, name: str, kind: ActionKind) -> tuple[np.ndarray, tuple[str, ...]]:
    texts, origin = [unicodedata.normalize("NFKC", text) for text in log.texts], log.origin
    counts, numbers = np.bincount(codes, minlength=len(texts)), _numbers(texts)
    usable = _are_readings(texts) & (counts > 0)
    words, amounts = np.flatnonzero(usable & ~np.isfinite(numbers)), numbers[usable & np.isfinite(numbers)]
    if not len(words) or (kind == "auto" and not np.isin(amounts, range(MOST_NUMBERED)).all()):
        if spoilt := [texts[code] for code in words if texts[code][0].isdigit()]:
            raise origin.error(f"the action {name!r} holds {spoilt[0]!r}, which is not a plain number.")
        return numbers[codes], ()  # any words are failed readings
    if len(spoilt := [texts[code] for code in words if texts[code].lstrip("+-")[:1].isdigit()]) > MOST_NUMBERED:
        raise origin.error(f"the action {name!r} holds texts such as {spoilt[0]!r}, which is not a plain number.")
    labels = in_order([texts[code] for code in np.argsort(-counts, kind="stable") if usable[code]])
    if len(labels) > MOST_CHOICES:
        raise origin.error(f"the action {name!r} holds {len(labels):,} different texts, and the limit is 1,024.")
    log.notes.append(
        f"The action {name!r} is a choice among {listing(labels, 12)}. Blank any that is a failed reading."
    )
    return places_in(labels, texts)[codes], labels


def _are_readings(texts: list[str]) -> np.ndarray:
    return np.array([not _FAILED.fullmatch(text.strip()) for text in texts], bool)


def _numbers(texts: list[str]) -> np.ndarray:
    with sql.connect() as database:
        return np.asarray(to_numpy(sql.of_texts(database, "number", pa.array(texts, pa.string()))))
