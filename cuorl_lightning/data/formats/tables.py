"""What CSV and Parquet share: batches of named columns become a dataset."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cuorl_lightning.data.assembly import assemble
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.observations import Joined
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin, listing
from cuorl_lightning.data.stacking import Stack


def from_batches(
    batches: Iterable[Mapping[str, Any]], rows: int, names: Sequence[str], origin: Origin, options: ReadOptions
) -> Dataset:
    """Each batch holds the columns that `origin.columns` lists; `names` are all those of the table."""
    stack, episode_numbers = Stack(rows, origin), dict[object, int]()
    for batch in batches:
        piece = {}
        for field, chosen in origin.columns.items():
            if field != "episode":
                joined = Joined({name: batch[name] for name in chosen}, origin)
                piece[field] = joined[:]
                if not stack.rows:
                    stack.origin = replace(origin, columns={**stack.origin.columns, field: joined.names()})
                continue
            ids = np.ravel(batch[chosen[0]]).tolist()
            for row, value in enumerate(ids):
                if value is None or value == "" or value != value:
                    raise origin.error(f"{origin.cell(field, stack.rows + row)} is empty; every row needs an id.")
            piece[field] = np.array([episode_numbers.setdefault(value, len(episode_numbers)) for value in ids])[:, None]
        stack.append(piece)
    data = assemble(stack.finish(), options)

    notes = []
    used = {name for chosen in origin.columns.values() for name in chosen}
    if unused := [name for name in names if name not in used and name.strip()]:
        notes.append(f"Columns not used: {listing(unused)}.")
    for field in ("observations", "actions"):
        named = [name for name in origin.columns[field] if not any(map(str.isdigit, name))]
        if 0 < len(named) < len(origin.columns[field]):
            notes.append(f"The {field} include {listing(named)} beside the numbered columns.")
    return replace(data, notes=(*data.notes, *notes))
