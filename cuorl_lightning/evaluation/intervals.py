"""How far a mean over episodes may be from the policy's true mean."""

import math

import numpy as np

Z = 1.96


def mean_interval(scores: np.ndarray, successes: bool = False) -> tuple[float, float]:
    """A 95% interval: Wilson's for success scores of 0 or 100, which stays honest at 100%, and else a bootstrap."""
    count = len(scores)
    if successes:
        rate = scores.mean() / 100
        centre = (rate + Z**2 / (2 * count)) / (1 + Z**2 / count)
        half = Z * math.sqrt(rate * (1 - rate) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
        return 100 * (centre - half), 100 * (centre + half)
    rng = np.random.default_rng(0)
    low, high = np.quantile([rng.choice(scores, count).mean() for _ in range(2000)], [0.025, 0.975])
    return float(low), float(high)
