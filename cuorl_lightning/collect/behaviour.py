"""A SAC policy as plain arrays, which worker processes can run without importing torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cuorl_lightning.system.storage import atomic, check_version

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Behaviour:
    """Acts in [-1, 1]. The last layer gives the means, then the log standard deviations."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def act(self, observation: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """A sampled action, or without `rng` the most likely one."""
        x = observation.astype(np.float32)
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            x = np.maximum(x @ weight + bias, 0)
        mean, log_std = (x @ self.weights[-1] + self.biases[-1]).reshape(2, -1)
        if rng is None:
            return np.tanh(mean)
        return np.tanh(mean + np.exp(np.minimum(log_std, 2)) * rng.standard_normal(len(mean), np.float32))

    def save(self, path: Path) -> None:
        arrays = {f"weight_{i}": w for i, w in enumerate(self.weights)}
        arrays |= {f"bias_{i}": b for i, b in enumerate(self.biases)}
        with atomic(path) as draft:
            np.savez(draft, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            check_version(path, {"format_version": int(file["format_version"])}, FORMAT_VERSION)
            layers = range(len(file.files) // 2)
            return cls([file[f"weight_{i}"] for i in layers], [file[f"bias_{i}"] for i in layers])
