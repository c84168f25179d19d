"""What the program tells its user."""

import sys

from lightning_utilities.core.rank_zero import rank_zero_only
from tqdm import tqdm


def say(message: str) -> None:
    """Once per job under DDP, and without breaking a progress bar."""
    if getattr(rank_zero_only, "rank", 0) == 0:
        tqdm.write(message)
        sys.stdout.flush()
