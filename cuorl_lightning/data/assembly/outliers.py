"""Finds the values of one column that lie beyond a void. Only ratios of distances count, so no unit or offset does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from cuorl_lightning.data.memory import blocks

VOID_IN_RANGES = 3  # a void is this much wider than the range of the ordinary values,
_VOID_IN_STEPS = 10  # or, in a long and smooth column, than nearly all of their steps
_LEAP_IN_STEPS = 5
_SHORT, _LONG = 200, 1000  # a short column has shown less of its range, so it needs a wider void
_TAIL = 30  # how many of the outermost ordinary values tell how heavy the tail is
_TAIL_MARGIN = 10  # a tail leaves so wide a void by chance about once in 5,000 columns
_BEYOND_ANY_TAIL = 1000
_FEWEST_VALUES = 8
_MOST_CODES = 3  # more different values than this are measurements


@dataclass(frozen=True)
class Outliers:
    """Values that lie together beyond a void."""

    places: np.ndarray  # in the column, ascending
    values: np.ndarray
    distance: float = 0  # from the ordinary values
    void: float = 0  # that distance, in ranges of the ordinary values

    @property
    def run_starts(self) -> np.ndarray:
        """Where in `places` each unbroken run begins."""
        return np.flatnonzero(np.diff(self.places, prepend=-2) > 1)

    @property
    def is_varied(self) -> bool:
        return len(np.unique(self.values)) > _MOST_CODES

    def alike(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Whether any two are close but not equal, as measurements are."""
        apart = np.abs(self.values[first] - self.values[second])
        return bool(((apart > 0) & (apart < self.distance / 2)).any())


def find(column: np.ndarray, is_true: Callable[[Outliers], bool]) -> tuple[list[Outliers], list[Outliers]]:
    """The false and the true groups beyond a void. A true one becomes ordinary, and so may make others ordinary too."""
    ordered = np.sort(column)
    ordered = ordered[np.searchsorted(ordered, -np.inf, "right") : np.searchsorted(ordered, np.inf)]
    if len(ordered) < _FEWEST_VALUES:
        return [], []
    step, groups, ordinary = _large_step(column, 0.9), [], np.isfinite(column)
    for side in (ordered, ordered[::-1]):
        for low, high in _beyond_voids(column, side, step):
            places = np.flatnonzero((column >= low) & (column <= high))
            groups.append(Outliers(places, column[places].astype(np.float64)))
            ordinary[places] = False
    if not groups:
        return [], []
    moving, kept = _moving(column, np.isfinite(column) & ~ordinary, ordered[len(ordered) // 2]), []
    while groups:
        low, high = float(column[ordinary].min()), float(column[ordinary].max())
        step = _large_step(np.where(ordinary, column, np.nan), 0.995)
        narrowest = min(VOID_IN_RANGES * (1 + _SHORT / len(ordered)) * (high - low), _VOID_IN_STEPS * step)
        distances = [max(group.values.min() - high, low - group.values.max()) for group in groups]
        groups = [replace(g, distance=d, void=d / (high - low)) for g, d in zip(groups, distances, strict=True)]
        true = [g.distance <= narrowest or moving[g.places].any() or is_true(g) for g in groups]
        if not any(true):
            break
        kept += [g for g, stays in zip(groups, true, strict=True) if stays and g.distance > narrowest]
        for index in np.flatnonzero(true)[::-1]:
            ordinary[groups.pop(index).places] = True
    return groups, kept


def spikes(column: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """Where a smooth column leaps past all its other values for one row, and is back where it was in the next."""
    leap, found = _LEAP_IN_STEPS * _large_step(column, 0.995), np.zeros(len(column), bool)
    for rows in blocks(len(column) - 2, 1):
        before, value, after = (column[rows.start + shift : rows.stop + shift] for shift in range(3))
        with np.errstate(invalid="ignore", over="ignore"):
            away = np.minimum(np.abs(value - before), np.abs(value - after))
            found[1:-1][rows] = (away > leap) & (away > _LEAP_IN_STEPS * np.abs(after - before))
    places, others = np.flatnonzero(found & ~failed), ~found & ~failed
    low, high = column.min(where=others, initial=np.inf), column.max(where=others, initial=-np.inf)
    return np.asarray(places[(column[places] < low) | (column[places] > high)])


def _moving(column: np.ndarray, far: np.ndarray, centre: float) -> np.ndarray:
    """The unbroken runs of far values that vary on one side: the column went there, however fast."""
    places, moving = np.flatnonzero(far), np.zeros(len(column), bool)
    runs = np.cumsum(np.diff(places, prepend=-2) > 1)
    sides = 2 * runs + (column[places] > centre)
    different = np.unique(sides + 1j * column[places]).real.astype(np.int64)
    moving[places] = np.isin(runs, np.flatnonzero(np.bincount(different) > _MOST_CODES) // 2)
    return moving


def _beyond_voids(column: np.ndarray, outwards: np.ndarray, step: float) -> Iterator[list[float]]:
    """The bounds of each group in the second half of these sorted values that may be beyond a void."""
    half = len(outwards) // 2
    off_centre = np.count_nonzero(outwards[:half] != outwards[half])  # few, in a column that rests at one limit
    sizes = np.abs(np.subtract(outwards[half:], outwards[off_centre // 2], dtype=np.float64))
    wide = (np.diff(sizes) / VOID_IN_RANGES > sizes[:-1]) | (np.diff(sizes) > _VOID_IN_STEPS * step)
    edges = np.flatnonzero(wide & (sizes[:-1] > 0))[-_TAIL:].tolist()
    while edges and _within_tail(sizes[: edges[0] + 2], len(outwards)):
        if _reached_gradually(column, outwards[half + max(0, edges[0] - 9) : half + edges[0] + 1], outwards[half]):
            break
        del edges[0]
    for edge, end in zip(edges, [*edges[1:], len(sizes) - 1], strict=False):
        yield sorted((outwards[half + edge + 1], outwards[half + end]))


def _large_step(column: np.ndarray, quantile: float) -> float:
    """Infinite for a short column, and for one that mostly stands still, since any step of that is a jump."""
    pairs = np.arange(0, len(column) - 1, len(column) // 20_000 + 1)
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(np.subtract(column[pairs + 1], column[pairs], dtype=np.float64))
    steps = np.sort(steps[np.isfinite(steps)])  # several times faster than np.quantile
    if len(steps) < _LONG or steps[len(steps) // 2] == 0:
        return np.inf
    below, part = divmod(quantile * (len(steps) - 1), 1)
    return float(np.interp(part, (0, 1), steps[int(below) : int(below) + 2]))


def _reached_gradually(column: np.ndarray, values: np.ndarray, centre: float) -> bool:
    """Whether the column swings out to these values and back. Its tail then explains no spike."""
    places = np.flatnonzero(np.isin(column[1:-1], values)) + 1
    around = column[places + np.array([[-1], [0], [1]])].astype(np.float64)
    gradual = np.abs(np.diff(around, axis=0)) < np.abs(around[1] - centre) / 3
    return bool(np.count_nonzero(gradual.all(axis=0)) > len(places) / 2)


def _within_tail(sizes: np.ndarray, count: int) -> bool:
    """Whether the last of these ascending sizes could come from the same tail as the others, by Hill's estimate."""
    tail = np.log(sizes[:-1][-min(_TAIL, max(3, count // 10)) - 1 :].clip(min=sizes[sizes > 0][0]))
    heaviness = (tail[1:] - tail[0]).mean() if np.count_nonzero(sizes) > 4 else np.inf
    return bool(np.log(sizes[-1]) - tail[-1] < min(_TAIL_MARGIN * heaviness, np.log(_BEYOND_ANY_TAIL)))
