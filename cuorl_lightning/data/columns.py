"""Matches the column names of a table, or the array names of a file, to the fields of a transition."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from cuorl_lightning.data.options import ColumnMap
from cuorl_lightning.data.origin import Origin, listing

# Field: the names that need no map, best first. Next observations go first, or "obs_*" would take "obs_next_0".
_USUAL_NAMES = {
    "next_observations": ("next[_./]obs(ervations?)?", "obs(ervations?)?_next", "next_states?"),
    "observations": ("obs(ervations?)?", "states?"),
    "actions": ("actions?", "acts?"),
    "rewards": ("rewards?", "rews?", "next[./]reward"),
    "terminated": ("terminated", "terminals?|terminations?", "next[./]terminated"),
    "truncated": ("truncated", "timeouts?|truncations?", "next[./]truncated"),
    "done": ("dones?", "next[./]done"),
    "episode": ("episode", "episode_?(ids?|index|idx|number)", "traj(ectory)?(_ids?)?"),
    "step": ("step", "step_index", "time_?step"),
}
VECTORS = ("next_observations", "observations", "actions")
REQUIRED = ("observations", "actions")


def match(names: Sequence[str], columns: ColumnMap | None, origin: Origin) -> dict[str, list[str]]:
    """The names that make up each field, in order. Fields that are not found are left out."""
    mapped = {
        _field(key, origin): [value] if isinstance(value, str) else value for key, value in (columns or {}).items()
    }
    found: dict[str, list[str]] = {}
    for field in sorted(_USUAL_NAMES, key=lambda field: field not in mapped):
        taken = {name for chosen in found.values() for name in chosen}
        free = sorted((name for name in names if name not in taken), key=_natural)
        if field in mapped:
            found[field] = [name for pattern in mapped[field] for name in _expand(pattern, names, free)]
        else:
            found[field] = _usual(field, free)
    return {field: chosen for field, chosen in found.items() if chosen}


def resolve(names: Sequence[str], columns: ColumnMap | None, origin: Origin) -> dict[str, list[str]]:
    """Like `match`, but refuses anything missing or ambiguous."""
    for key, patterns in (columns or {}).items():
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            if not _expand(pattern, names, names):
                raise origin.error(f"no column matches {pattern!r}, given for {key}. The columns are {listing(names)}.")
    found = match(names, columns, origin)
    if missing := [field.removesuffix("s") for field in REQUIRED if field not in found]:
        raise origin.error(
            f"found no {' or '.join(missing)} among {listing(names) or 'no columns'}. "
            f"Name it in a column map, such as {{{missing[0]}: NAME}}."
        )
    for field, chosen in found.items():
        if repeated := [name for name in chosen if names.count(name) > 1]:
            raise origin.error(f"the column {repeated[0]!r} appears more than once.")
        if len(chosen) > 1 and field not in VECTORS:
            raise origin.error(f"{listing(chosen)} could each be the {field}. Choose one in a column map.")
    return found


def _field(key: str, origin: Origin) -> str:
    for field in _USUAL_NAMES:
        if key in (field, field.removesuffix("s")):
            return field
    keys = listing(field.removesuffix("s") for field in _USUAL_NAMES)
    raise origin.error(f"the column map has an unknown key {key!r}; its keys are {keys}.")


def _expand(pattern: str, names: Sequence[str], free: Sequence[str]) -> list[str]:
    """A name stands for itself even if it looks like a glob, as "angle [rad]" does."""
    if pattern in names:
        return [pattern]
    same = [name for name in names if _plain(name) == _plain(pattern)]
    return same or [name for name in free if fnmatchcase(_plain(name), _plain(pattern))]


def _usual(field: str, names: Sequence[str]) -> list[str]:
    for stem in _USUAL_NAMES[field]:
        for suffix in ("", r"[_./\[\d].*") if field in VECTORS else ("",):
            if chosen := [name for name in names if re.fullmatch(f"({stem}){suffix}", _plain(name))]:
                return chosen
    return []


def _plain(name: str) -> str:
    return re.sub(r"\s+", "_", name.strip().casefold())


def _natural(name: str) -> list[int | str]:
    """Sorts obs_10 after obs_9."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", _plain(name)))]
