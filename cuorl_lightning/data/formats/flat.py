"""What NPZ and flat HDF5 files share: named arrays become a dataset."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cuorl_lightning.data.arrays import from_fields
from cuorl_lightning.data.columns import resolve
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.observations import Joined
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin


def from_named_arrays(arrays: Mapping[str, Any], name: str, options: ReadOptions, dates: Sequence[str] = ()) -> Dataset:
    """Arrays in a group, such as "observations/position", are a dict observation."""
    origin = resolve(list(arrays), options, Origin(name, dates=dates))
    found = {field: list(chosen) for field, chosen in origin.columns.items()}
    rows = arrays[found["actions"][0]].shape[:1]
    for field in {"episode", "step", "start", "time"} & set(found) - set(options.columns or ()):
        shape = arrays[found[field][0]].shape
        if shape[:1] != rows or math.prod(shape[1:]) != 1:  # metadata, such as the training step of a saved buffer
            del found[field]
    fields: dict[str, Any] = {}
    names = dict(found)
    for field, chosen in found.items():
        groups = {name.partition("/")[0] if "/" in name else None for name in chosen}
        if field.endswith("observations") and len(groups) == 1 and None not in groups:
            fields[field] = {name.partition("/")[2]: arrays[name] for name in chosen}
        elif len(chosen) == 1:
            fields[field] = arrays[chosen[0]]
        else:
            fields[field] = Joined({name: arrays[name] for name in chosen}, origin)
            names[field] = list(fields[field].names())
    return from_fields(fields, replace(origin, columns=names), options)
