"""Flattens dict and tuple observations, in one order for data and environments."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cuorl_lightning.data.origin import Origin, listing
from cuorl_lightning.errors import UserError


def flatten_observation(observation: Any, keys: Sequence[str] = ()) -> np.ndarray:
    """One observation from an environment as a float32 vector, laid out like data with these `observation_keys`."""
    if not keys and not is_nested(observation):
        return np.asarray(observation, np.float32).ravel()
    parts = leaves(observation)
    if not keys or not all(key in parts for key in keys):
        raise UserError(
            f"The data's observations are {_layout(keys)}, but the environment's are {_layout(list(parts))}."
        )
    return np.concatenate([np.ravel(parts[key]) for key in keys], dtype=np.float32)


def is_nested(value: Any) -> bool:
    return isinstance(value, Mapping | tuple)


def leaves(value: Any, path: str = "") -> dict[str, Any]:
    """The arrays in nested dicts and tuples by path, such as "arm/0". A plain array has the path ""."""
    if not is_nested(value):
        return {path: value}
    found = {}
    for key, child in value.items() if isinstance(value, Mapping) else enumerate(value):
        found.update(leaves(child, f"{path}/{key}" if path else str(key)))
    return found


def choose_keys(observations: Any, requested: Sequence[str] | None, origin: Origin) -> tuple[str, ...]:
    """The requested keys, or else all of them in alphabetical order."""
    available = sorted(leaves(observations)) if is_nested(observations) else []
    if requested and not available:
        raise origin.error("observation_keys was given, but the observations are not dicts.")
    return tuple(requested or available)


def join(observations: Any, keys: Sequence[str], origin: Origin) -> "Joined":
    parts = leaves(observations)
    for key in keys or [""]:
        if key not in parts:
            raise origin.error(f"there is no observation key {key!r}; the observations are {_layout(list(parts))}.")
    return Joined({key or "observations": parts[key] for key in keys or [""]}, origin)


class Joined:
    """Arrays side by side as one [rows, columns] array, read only when it is sliced."""

    def __init__(self, parts: Mapping[str, Any], origin: Origin) -> None:
        self.parts = {name: as_column(part, name, origin) for name, part in parts.items()}
        lengths = {name: part.shape[0] for name, part in self.parts.items()}
        if len(set(lengths.values())) != 1:
            raise origin.error(f"the arrays differ in length: {lengths}.")
        self.widths = {name: math.prod(part.shape[1:]) for name, part in self.parts.items()}
        self.shape = (max(lengths.values()), sum(self.widths.values()))
        self.dtype = np.result_type(*(part.dtype for part in self.parts.values()))

    def __getitem__(self, rows: slice) -> np.ndarray:
        pieces = [np.reshape(part[rows], (-1, self.widths[name])) for name, part in self.parts.items()]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)

    def names(self) -> tuple[str, ...]:
        return tuple(name if n == 1 else f"{name}[{i}]" for name, n in self.widths.items() for i in range(n))


def as_column(values: Any, name: str, origin: Origin) -> Any:
    """A numeric array with one entry per row. Arrays on disk stay there."""
    if not isinstance(getattr(values, "dtype", None), np.dtype) or hasattr(values, "to_numpy"):
        try:
            values = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
        except ValueError:
            raise origin.error(f"the rows of {name!r} differ in size.") from None
    if not values.shape:
        raise origin.error(f"{name!r} is a single value; it needs one entry per row.")
    row = values.shape[1:]
    if values.dtype.kind not in "fiub":
        raise origin.error(f"{name!r} holds {values.dtype} values, not numbers.")
    if 0 in row:
        raise origin.error(f"{name!r} has no columns.")
    if is_image(row, values.dtype):
        raise origin.error(image_problem(name, row))
    return values


def is_image(shape: Sequence[int], dtype: Any) -> bool:
    sides = [side for side in shape if side > 1]
    return len(sides) >= 3 or (len(sides) == 2 and (dtype == np.uint8 or min(sides) >= 16))


def image_problem(name: str, shape: Sequence[int]) -> str:
    return (
        f"{name!r} holds images of shape {tuple(shape)}, and only vectors are supported. "
        "In dict observations, choose the other entries with observation_keys."
    )


def _layout(keys: Sequence[str]) -> str:
    return f"dicts with the keys {listing(keys)}" if any(keys) else "plain arrays"
