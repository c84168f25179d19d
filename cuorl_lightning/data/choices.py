"""Discrete actions: how they are told from amounts, and how text becomes numbers."""

from collections.abc import Sequence

import numpy as np

from cuorl_lightning.data.memory import blocks
from cuorl_lightning.data.options import ActionKind
from cuorl_lightning.data.origin import Origin, listing

Labels = tuple[tuple[str, ...], ...]  # for each action column, the text that its numbers stand for, if any

MOST_CHOICES = 1024  # combinations of all columns
MOST_NUMBERED = 20
_WAY_OUT = 'If values in between make sense, set actions to "continuous" (for data in memory, action_kind).'


def is_discrete(actions: np.ndarray, kind: ActionKind, labels: Labels, origin: Origin) -> bool:
    """Choices are numbered from 0 or 1. Other whole numbers, such as 0 to 60 Hz or 20, 30 and 40, are amounts."""
    if kind == "continuous":
        return False
    whole, low, high = whole_columns(actions), actions.min(0), actions.max(0)
    numbered = whole & np.isin(low, (0, 1)) & (low < high) & (high < MOST_NUMBERED)
    chosen = numbered | np.array([bool(each) for each in labels] or False)
    small = whole & (low >= 0) & (high < MOST_NUMBERED)
    if kind == "auto" and not (chosen.any() or (small.all() and low.min() <= 1 and low.min() < high.max())):
        return False
    amounts = ~(chosen | small | (low == high))
    if kind == "discrete":
        amounts &= ~whole & np.array(
            [len(np.unique(column)) > MOST_NUMBERED + len(column) // 20 for column in actions.T]
        )
    if amounts.any():
        names = np.array([origin.label("actions", index, len(low)) for index in range(len(low))])
        beside = f" beside choices in {', '.join(names[chosen])}, and the two cannot be mixed" if chosen.any() else ""
        raise origin.error(
            f"the actions have amounts in {', '.join(names[amounts])}{beside}. Leave one kind out, "
            f'or set actions to "discrete" if a few listed values are all that a column may take. {_WAY_OUT}'
        )
    require_few(actions, origin)
    return True


def require_few(actions: np.ndarray, origin: Origin) -> None:
    if (count := len(logged_choices(actions))) > MOST_CHOICES:
        raise origin.error(
            f"the actions take {count:,} different values, and the limit for choices is 1,024. {_WAY_OUT}"
        )


def logged_choices(actions: np.ndarray) -> np.ndarray:
    """The different rows, sorted: [choices, columns]."""
    codes = np.zeros(len(actions), np.int64)
    for column in actions.T:  # much faster than sorting whole rows
        values, places = np.unique(column, return_inverse=True)
        _, firsts, codes = np.unique(codes * len(values) + places, return_index=True, return_inverse=True)
    return np.asarray(actions[firsts])


def whole_columns(values: np.ndarray) -> np.ndarray:
    whole = np.ones(values.shape[1], bool)
    for rows in blocks(*values.shape):
        whole &= (values[rows] == np.rint(values[rows])).all(0)
        if not whole.any():
            break
    return whole


def joined_labels(each: Sequence[Labels], names: Sequence[str]) -> Labels:
    """All the texts of several sources."""
    if len({tuple(map(bool, labels)) for labels in each}) > 1:
        raise Origin("The mix").error(f"an action is text in some of {listing(names)}, and a number in others.")
    return tuple(in_order([text for texts in column for text in texts]) for column in zip(*each, strict=True))


def in_order(texts: Sequence[str]) -> tuple[str, ...]:
    """One spelling of each text, whatever its letter case, sorted."""
    spellings = {text.casefold(): text for text in reversed(texts)}
    return tuple(spellings[key] for key in sorted(spellings))


def places_in(labels: Sequence[str], texts: Sequence[str]) -> np.ndarray:
    """NaN for a text that is no label."""
    places = {label.casefold(): place for place, label in enumerate(labels)}
    return np.array([places.get(text.casefold(), np.nan) for text in texts], np.float32)


def renumbered(actions: np.ndarray, own: Labels, labels: Labels) -> np.ndarray:
    """Actions whose numbers stand for `labels`, where they stood for `own`."""
    if own == labels:
        return actions
    actions = actions.copy()
    for column, old, new in zip(actions.T, own, labels, strict=True):
        if old:
            column[:] = places_in(new, old)[column.astype(int)]
    return actions
