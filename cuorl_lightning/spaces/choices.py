"""Discrete actions: one of the rows that were logged."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from cuorl_lightning.spaces.space import Space


class Choices(Space):
    """Networks see an action as a one-hot vector over the choices, and give a probability for each."""

    kind = "discrete"
    choices: Tensor  # [choices, columns], as logged

    def __init__(self, choices: Tensor, names: Sequence[str] = (), labels: Sequence[Sequence[str]] = ()) -> None:
        """`labels` has, for each column of text, what its numbers stand for."""
        low, high = choices.aminmax(dim=0)
        super().__init__(choices[0].clone(), torch.ones_like(low), low, high, names)
        self.labels, self.width = tuple(map(tuple, labels)), len(choices)
        self.register_buffer("choices", choices)

    def scaled(self, raw: Tensor) -> Tensor:
        """A value that was never logged counts as the nearest that was."""
        return likeliest(-(raw.unsqueeze(-2) - self.choices).abs().sum(-1).float())

    def unscaled(self, scaled: Tensor) -> Tensor:
        return self.choices[scaled.argmax(-1)]

    def reading(self, raw: Tensor, otherwise: Tensor | float = 0.0) -> Tensor:
        return self.scaled(raw.to(self.choices.dtype)).where(raw.abs().sum(-1, keepdim=True) < torch.inf, otherwise)

    def within_range(self, unit: Tensor) -> Tensor:
        return self.unscaled(unit)

    def decided(self, unit: Tensor) -> Tensor:
        return likeliest(unit)

    def distance(self, difference: Tensor) -> Tensor:
        """The probability that is not on the logged choice."""
        return difference.abs().sum(-1) / 2

    def travel(self, raw: Tensor, before: Tensor) -> Tensor:
        return (raw != before).float()

    def stored(self) -> dict[str, Any]:
        return {"choices": self.choices.cpu(), "names": self.names, "labels": self.labels}


def likeliest(scores: Tensor) -> Tensor:
    """One-hot."""
    return (scores.argmax(-1, keepdim=True) == torch.arange(scores.shape[-1], device=scores.device)).float()
