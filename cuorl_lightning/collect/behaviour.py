"""A SAC policy as plain arrays, which worker processes can run without importing torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cuorl_lightning.system.storage import atomic, check_version

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Behaviour:
    """Acts in [-1, 1]. The last layer gives the means, then the log standard deviations; or each choice's logit."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    discrete: bool = False  # if so, an action is the number of a choice

    def act(self, observation: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """A sampled action, or without `rng` the most likely one."""
        x = observation.astype(np.float32)
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            x = np.maximum(x @ weight + bias, 0)
        output = x @ self.weights[-1] + self.biases[-1]
        if self.discrete:
            return np.asarray(np.argmax(output if rng is None else output + rng.gumbel(size=len(output))))
        mean, log_std = output.reshape(2, -1)
        if rng is None:
            return np.tanh(mean)
        return np.tanh(mean + np.exp(np.minimum(log_std, 2)) * rng.standard_normal(len(mean), np.float32))

    def save(self, path: Path) -> None:
        arrays = {f"weight_{i}": w for i, w in enumerate(self.weights)}
        arrays |= {f"bias_{i}": b for i, b in enumerate(self.biases)}
        with atomic(path) as draft:
            np.savez(draft, allow_pickle=False, format_version=FORMAT_VERSION, discrete=self.discrete, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            check_version(path, {"format_version": int(file["format_version"])}, FORMAT_VERSION)
            layers = range(sum(name.startswith("weight") for name in file.files))
            weights, biases = ([file[f"{kind}_{i}"] for i in layers] for kind in ("weight", "bias"))
            return cls(weights, biases, bool(file.get("discrete", False)))
