"""What a loss sees."""

from dataclasses import dataclass, field, fields
from typing import Self

import torch
from torch import Tensor

from cuorl_lightning.engine.ranks import mean_over_ranks

Block = dict[str, Tensor]  # a batch's columns with one more axis: [updates, seeds, batch, ...]


@dataclass(frozen=True)
class Batch:
    """Scaled transitions. Every tensor starts with [seeds, batch]."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    discount: Tensor  # the factor on the next value: γ for each step that is spanned, and 0 where the task terminated
    has_next: Tensor  # 0 where the next observation was not logged
    noise: Tensor  # standard normal, [seeds, batch, *noise_shape]
    weight: Tensor | None = None  # the curriculum's weights, averaging 1
    extra: dict[str, Tensor] = field(default_factory=dict)  # what the algorithm's transforms add

    @classmethod
    def from_columns(cls, columns: dict[str, Tensor]) -> Self:
        extra = dict(columns)
        return cls(**{f.name: extra.pop(f.name) for f in fields(cls) if f.name in extra}, extra=extra)

    def local_mean(self, values: Tensor) -> Tensor:
        return (values if self.weight is None else values * self.weight).mean(-1, keepdim=True)

    @torch.no_grad()
    def mean(self, values: Tensor) -> Tensor:
        """A batch statistic, weighted and over all ranks: [seeds, batch] -> [seeds, 1]."""
        return mean_over_ranks(self.local_mean(values))
