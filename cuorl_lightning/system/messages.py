"""What the program tells its user."""

import math
import sys
from collections.abc import Sequence
from statistics import pstdev

from lightning_utilities.core.rank_zero import rank_zero_only
from tqdm import tqdm


def say(message: str) -> None:
    """Once per job under DDP, and without breaking a progress bar."""
    if getattr(rank_zero_only, "rank", 0) == 0:
        tqdm.write(message)
        sys.stdout.flush()


def figures(values: Sequence[float]) -> str:
    """A format spec for these values, their mean and their spread: one decimal, or more if they are small or close."""
    finite = [float(value) for value in values if math.isfinite(value)]
    if not any(finite):
        return ".1f"
    largest, spread = max(map(abs, finite)), pstdev(finite)
    decimals = 2 - _exponent(largest)  # three significant digits
    of_spread = -_exponent(spread) if spread > 1e-7 * largest else decimals - 2  # less is float32's rounding
    if 1e-4 <= largest < 1e12:
        return f".{max(1 if largest >= 1 else decimals, of_spread)}f"
    return f".{max(decimals, of_spread) + _exponent(largest)}e"


def _exponent(value: float) -> int:
    return math.floor(math.log10(value))
