"""The job that every contender is timed on. Imports nothing that d3rlpy's environment lacks."""

from pathlib import Path

import h5py
import numpy as np

OBSERVATIONS, ACTIONS, EPISODE, HIDDEN = 17, 6, 1000, [256, 256]


def arrays(rows: int, episode: int = EPISODE) -> dict[str, np.ndarray]:
    """HalfCheetah's sizes, in D4RL's layout. Every second episode earns more, so a curriculum has work to do."""
    rng, row = np.random.default_rng(0), np.arange(rows)
    states = rng.standard_normal((rows + 1, OBSERVATIONS), np.float32)
    return {
        "observations": states[:-1],
        "next_observations": states[1:],
        "actions": 2 * rng.random((rows, ACTIONS), np.float32) - 1,
        "rewards": rng.random(rows, np.float32) + (row // episode % 2 == 0),
        "terminals": np.zeros(rows, bool),
        "timeouts": row % episode == episode - 1,
    }


def write(path: Path, rows: int) -> Path:
    with h5py.File(path, "w") as file:
        file.update(arrays(rows))
    return path
