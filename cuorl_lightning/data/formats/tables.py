"""What CSV and Parquet share: batches of rows become a dataset."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cuorl_lightning.data.assembly import assemble
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin, listing
from cuorl_lightning.data.stacking import Stack


def from_batches(batches: Iterable[dict[str, np.ndarray]], rows: int, origin: Origin, options: ReadOptions) -> Dataset:
    """Each batch holds a [rows, columns] array per field, and the episode ids as they are written."""
    stack, numbers = Stack(rows, origin), dict[object, int]()
    for batch in batches:
        if "episode" in batch:
            ids = np.ravel(batch["episode"])
            firsts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1]))
            for row, value in zip(firsts.tolist(), ids[firsts].tolist(), strict=True):
                if value is None or value == "" or value != value:
                    raise origin.error(f"{origin.cell('episode', stack.rows + row)} is empty; every row needs an id.")
            runs = [numbers.setdefault(value, len(numbers)) for value in ids[firsts].tolist()]
            batch["episode"] = np.repeat(runs, np.diff(firsts, append=len(ids)))[:, None]
        stack.append(batch)
    data = assemble(stack.finish(), options)

    notes = [f"Columns not used: {listing(origin.unused)}."] if origin.unused and data.rewarded else []
    for field in ("observations", "actions"):
        named = [name for name in origin.columns[field] if not any(map(str.isdigit, name))]
        if 0 < len(named) < len(origin.columns[field]):
            notes.append(f"The {field} include {listing(named)} beside the numbered columns.")
    return replace(data, notes=(*data.notes, *notes))
