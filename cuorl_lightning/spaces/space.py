"""Named columns, their range, and their scaling."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from cuorl_lightning.errors import UserError

LARGEST_READING = 1e6  # in scaled units; far from where a layer could overflow
CHUNK_ROWS = 1 << 16


class Space(nn.Module):
    """A vector of named columns. Its tensors are float64 where the data needed that, and the networks see float32."""

    kind = "continuous"
    centre: Tensor
    spread: Tensor  # infinite for an observation that never varied, so that it has no effect
    low: Tensor  # the logged range
    high: Tensor
    labels: tuple[tuple[str, ...], ...] = ()

    def __init__(
        self, centre: Tensor, spread: Tensor, low: Tensor, high: Tensor, names: Sequence[str], keys: Sequence[str] = ()
    ) -> None:
        """`names` has one entry per column, if the data named them. `keys` are those of dict observations."""
        super().__init__()
        self.names, self.keys, self.size = tuple(names), tuple(keys), len(centre)
        self.width = self.size  # of what the networks see
        for name, tensor in (("centre", centre), ("spread", spread), ("low", low), ("high", high)):
            self.register_buffer(name, tensor)

    @classmethod
    def standardising(cls, values: np.ndarray, counted: np.ndarray | None, *labels: Sequence[str]) -> Self:
        """Gives the rows in the mask `counted` mean 0 and spread 1. Without a mask, values stay as they are."""
        low, high = torch.from_numpy(values).aminmax(dim=0)
        if counted is None:
            return cls(torch.zeros_like(low), torch.ones_like(low), low, high, *labels)
        centre, spread = (torch.from_numpy(moment).to(low.dtype) for moment in _moments(values, counted))
        rounding = torch.finfo(low.dtype).eps * centre.abs()
        spread = torch.where(spread > rounding, spread, high - low)  # it may vary only in the rows that do not count
        return cls(centre, spread.where(high > low, torch.inf), low, high, *labels)

    @classmethod
    def spanning(cls, values: np.ndarray, names: Sequence[str] = ()) -> Self:
        """Takes each column's logged range to [-1, 1]."""
        low, high = torch.from_numpy(values).aminmax(dim=0)
        half = (high - low) / 2
        return cls(low + half, half.where(half > 0, 1.0), low, high, names)

    def scaled(self, raw: Tensor) -> Tensor:
        return ((raw - self.centre) / self.spread).float()

    def unscaled(self, scaled: Tensor) -> Tensor:
        return self.centre + self.spread * scaled

    def reading(self, raw: Tensor, otherwise: Tensor | float = 0.0) -> Tensor:
        """`scaled` for a value from outside, which may be NaN or infinite and is then replaced."""
        raw = raw.to(self.centre.dtype)
        return self.scaled(raw).clamp(-LARGEST_READING, LARGEST_READING).where(raw.abs() < torch.inf, otherwise)

    def within_range(self, unit: Tensor) -> Tensor:
        """From [-1, 1] to the logged range, and never outside it."""
        raw = torch.lerp(self.low, self.high, (unit.to(self.low.dtype) + 1) / 2)
        return raw.clamp(self.low, self.high)

    def decided(self, unit: Tensor) -> Tensor:
        """The action that a network's output stands for, as the networks see actions."""
        return unit.clamp(-1, 1)

    def distance(self, difference: Tensor) -> Tensor:
        return difference.norm(dim=-1)

    def travel(self, raw: Tensor, before: Tensor) -> Tensor:
        """Each column's move, as a share of its range."""
        return (raw - before).abs() / (2 * self.spread)

    def require_columns(self, setting: str, columns: Sequence[int]) -> None:
        if len(set(columns) & set(range(self.size))) < len(columns):
            raise UserError(f"{setting} must be different columns between 0 and {self.size - 1}.")

    def stored(self) -> dict[str, Any]:
        return {"names": self.names, "keys": self.keys, **{name: each.cpu() for name, each in self.named_buffers()}}


def _moments(values: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    chunks = [slice(start, start + CHUNK_ROWS) for start in range(0, len(values), CHUNK_ROWS)]

    def average(value: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return sum(value(values[rows][counted[rows]].astype(np.float64)).sum(0) for rows in chunks) / counted.sum()

    mean = average(lambda rows: rows)
    return mean, np.sqrt(average(lambda rows: np.square(rows - mean)))
