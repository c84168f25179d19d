"""Datasets from formats that store each episode apart."""

import bisect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cuorl_lightning.data.arrays import as_columns
from cuorl_lightning.data.assembly import assemble
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.observations import choose_keys
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin
from cuorl_lightning.data.stacking import Stack


def from_episodes(
    episodes: Iterable[tuple[str, Mapping[str, Any]]], rows: int, name: str, options: ReadOptions
) -> Dataset:
    """Reads (label, arguments of `from_arrays`) per episode. T + 1 observations include the final one."""
    labels, starts = list[str](), list[int]()

    def place(row: int) -> str:
        index = bisect.bisect_right(starts, row) - 1
        return f"{labels[index]}, row {row - starts[index]}"

    stack = Stack(rows, Origin(name, row=place))
    keys, widths = tuple(options.observation_keys or ()), dict[str, int]()
    for label, episode in episodes:
        origin = Origin(f"{name}, {label}")
        keys = choose_keys(episode["observations"], keys, origin)
        columns = {field: as_columns(field, values, keys, origin) for field, values in episode.items()}
        if keys and not labels:
            stack.origin = replace(stack.origin, columns={"observations": columns["observations"].names()})
        piece = {field: column[:] for field, column in columns.items()}
        steps = len(piece["actions"])
        if len(piece["observations"]) == steps + 1 and "next_observations" not in piece:
            piece["observations"], piece["next_observations"] = piece["observations"][:-1], piece["observations"][1:]
        widths = widths or {field: piece[field].shape[1] for field in piece if field != "next_observations"}
        _check_shapes(piece, widths, origin)
        labels.append(label)
        starts.append(stack.rows)
        stack.append(piece | {"episode": np.full((steps, 1), len(labels), np.int32)})
    return replace(assemble(stack.finish(), options), observation_keys=keys)


def _check_shapes(piece: Mapping[str, np.ndarray], widths: Mapping[str, int], origin: Origin) -> None:
    for field in {**widths, **piece}:
        expected = (len(piece["actions"]), widths.get(field.removeprefix("next_")))
        if field not in piece or expected[1] is None:
            raise origin.error(f"only some episodes have {field!r}.")
        if piece[field].shape != expected:
            raise origin.error(
                f"{field!r} has the shape {piece[field].shape}; its actions and the other episodes imply {expected}."
            )
