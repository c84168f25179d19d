"""How far a mean over episodes may be from the policy's true mean."""

import math

import numpy as np

from cuorl_lightning.evaluation.statistics import interval, mean

Z = 1.96


def mean_interval(scores: np.ndarray, successes: bool = False) -> tuple[float, float]:
    """A 95% interval: Wilson's for success scores of 0 or 100, which stays honest at 100%, and else a bootstrap."""
    count = len(scores)
    if successes:
        rate = scores.mean() / 100
        centre = (rate + Z**2 / (2 * count)) / (1 + Z**2 / count)
        half = Z * math.sqrt(rate * (1 - rate) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
        return 100 * (centre - half), 100 * (centre + half)
    bounds = interval(mean, [scores], resamples=2000)
    low, high = (scores[0], scores[0]) if bounds is None else bounds
    return float(low), float(high)
