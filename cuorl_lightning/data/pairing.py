"""Pairs two lists of columns by name: observations with next observations, or the sources of a mix."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

_NEXT = re.compile(r"(?<![a-z])next[\W_]*|[\W_]*next(?![a-z])")
_STEM = re.compile(r"^(observations?|obs|states?|actions?|acts?)(?![a-z])[\W_]*")


def pair(names: Sequence[str], others: Sequence[str]) -> list[int] | None:
    """Where in `others` each of `names` is, or None if their names do not tell."""
    spellings: tuple[Callable[[Sequence[str]], Sequence[str]], ...] = (list, _bare, _distinctive)
    for spelling in spellings:
        keys, places = spelling(names), {key: place for place, key in enumerate(spelling(others))}
        if len(set(keys)) == len(keys) and len(places) == len(others) and all(key in places for key in keys):
            return [places[key] for key in keys]
    if len(names) == len(others) and all(map(_counts_up, (names, others))):
        return list(range(len(names)))
    return None


def plain(name: str) -> str:
    return re.sub(r"\s+", "_", name.strip().casefold())


def _bare(names: Sequence[str]) -> list[str]:
    """Makes "x" of both "obs_x" and "next_state.x"."""
    return [re.sub(r"[\W_]+", "_", _STEM.sub("", _NEXT.sub("", plain(name), count=1))).strip("_") for name in names]


def _distinctive(names: Sequence[str]) -> list[str]:
    """Without what all the names begin and end with, as in "x_after" and "y_after"."""
    tails = _without_shared_start(_bare(names))
    return _without_shared_start([tail[::-1] for tail in tails])


def _without_shared_start(names: Sequence[str]) -> list[str]:
    shared = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False)))
    return [name[shared:] for name in names]


def _counts_up(names: Sequence[str]) -> bool:
    numbers = [re.findall(r"\d+", name) for name in names]
    one_stem = len({re.sub(r"\d+", "", name) for name in names}) == 1
    return one_stem and numbers == sorted(numbers, key=lambda found: list(map(int, found)))
