import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from cuorl_lightning.sources import load

REAL = Path(__file__).resolve().parents[2].parent / "shared" / "data" / "real"


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """No test sees the user's datasets or caches."""
    for variable in ("CUORL_CACHE", "MINARI_DATASETS_PATH", "D4RL_DATASET_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable.lower()))


@pytest.fixture
def real():
    if not REAL.is_dir():
        pytest.skip("the real dataset files are not in ../shared")
    return REAL


@pytest.fixture
def log():
    """Twelve rows in D4RL's layout: episodes of 4 (terminal), 5 (time limit) and 3 (terminal) rows."""
    random, rows = np.random.default_rng(0), np.arange(12)
    return {
        "observations": random.normal(size=(12, 11)).astype(np.float32),
        "actions": random.uniform(-2, 2, size=(12, 2)).astype(np.float32),
        "rewards": (rows + 0.5).astype(np.float32),
        "terminals": np.isin(rows, [3, 11]),
        "timeouts": rows == 8,
    }


@pytest.fixture
def plant():
    """Thirty episodes of 60 rows, with a smooth column, a noisy one and one that lives near 350."""
    random, shape = np.random.default_rng(0), (30, 60)
    angle = (random.uniform(-3, 3, (30, 1)) + random.normal(0.05, 0.05, shape).cumsum(1)).ravel()
    columns = {"obs_0": np.cos(angle), "obs_1": random.normal(size=1800), "obs_2": 350 + 8 * np.sin(angle)}
    columns |= {"action_0": random.uniform(-2, 2, 1800), "reward": -(np.sin(angle) ** 2) - random.random(1800)}
    return pd.DataFrame({"episode": np.arange(1800) // 60} | columns).round(4)


@pytest.fixture
def read(tmp_path, write_hdf5):
    """Writes a data frame in some format, and loads it."""

    def read(table, columns=None, suffix="csv", **options):
        path = tmp_path / f"log.{suffix}"
        arrays = {name: column.to_numpy() for name, column in table.items()}
        writers = {
            "csv": lambda: table.to_csv(path, index=False),
            "parquet": lambda: table.to_parquet(path, index=False),
            "npz": lambda: np.savez(path, **arrays),
            "hdf5": lambda: write_hdf5(arrays),
        }
        writers[suffix]()
        return load(path, columns, **options)

    return read


@pytest.fixture
def write_hdf5(tmp_path):
    def write(arrays, name="log.hdf5"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(path, "w") as file:
            file.update(arrays)
        return path

    return write


@pytest.fixture
def write_minari(tmp_path):
    """Writes with Minari itself. Episode `i` has `3 + i % 2` steps; the even ones terminate."""
    from gymnasium.spaces import Box
    from gymnasium.vector.utils import batch_space
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    def write(observations=None, actions=None, storage="hdf5", episodes=3, folder=None, **metadata):
        spaces = [observations or Box(-1, 1, (3,), np.float64), actions or Box(-1, 1, (2,))]
        for space in spaces:
            space.seed(0)
        buffers = []
        for number in range(episodes):
            steps = 3 + number % 2
            last = np.arange(steps) == steps - 1
            buffers.append(
                EpisodeBuffer(
                    id=number,
                    observations=batch_space(spaces[0], steps + 1).sample(),
                    actions=batch_space(spaces[1], steps).sample(),
                    rewards=list(np.arange(steps) + float(number)),
                    terminations=list(last & (number % 2 == 0)),
                    truncations=list(last),
                    infos={"unused": np.zeros(steps + 1)},
                )
            )
        folder = folder or tmp_path / "toy-v0"
        folder.mkdir(parents=True)
        MinariStorage.new(folder / "data", *spaces, data_format=storage).update_episodes(buffers)
        file = folder / "data" / "metadata.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | metadata))
        return folder, buffers

    return write
