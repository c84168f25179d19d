"""Statistics over strata: an array of scores for each dataset, by seed or by episode. Strata weigh the same."""

from collections.abc import Callable, Sequence

import numpy as np

RESAMPLES = 10_000
DRAWS_AT_ONCE = 4_000_000  # bounds the memory

Strata = Sequence[np.ndarray]  # scores on the last axis; a leading axis holds bootstrap resamples
Statistic = Callable[[Strata], np.ndarray]


def mean(strata: Strata) -> np.ndarray:
    return np.mean([scores.mean(-1) for scores in strata], axis=0)


def iqm(strata: Strata) -> np.ndarray:
    """The interquartile mean. With equally many seeds everywhere, it is the 25% trimmed mean of all scores."""
    scores = np.concatenate(strata, axis=-1)
    weights = np.concatenate([np.full(each.shape[-1], 1 / each.shape[-1] / len(strata)) for each in strata])
    cut, order = len(weights) // 4 / len(weights), scores.argsort(-1)
    kept = np.diff(weights[order].cumsum(-1).clip(cut, 1 - cut), prepend=cut)
    return (kept * np.take_along_axis(scores, order, -1)).sum(-1) / (1 - 2 * cut)


def share_above(strata: Strata, thresholds: np.ndarray) -> np.ndarray:
    """The performance profile, with the thresholds on the first axis."""
    return mean([np.less.outer(thresholds, scores) for scores in strata])


def interval(statistic: Statistic, strata: Strata, resamples: int = RESAMPLES) -> np.ndarray | None:
    """The 95% percentile interval, redrawing scores within each stratum. One score says nothing about spread."""
    if min(map(len, strata)) < 2:
        return None
    generator = np.random.default_rng(0)
    ordered, block = [np.sort(scores) for scores in strata], max(1, DRAWS_AT_ONCE // sum(map(len, strata)))
    estimates = [
        statistic([generator.choice(scores, (min(block, resamples - done), len(scores))) for scores in ordered])
        for done in range(0, resamples, block)
    ]
    return np.percentile(np.concatenate(estimates, axis=-1), [2.5, 97.5], axis=-1)


def deviation(scores: np.ndarray) -> float | None:
    return float(scores.std(ddof=1)) if len(scores) > 1 else None
