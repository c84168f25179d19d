"""What the engine trains, and one update of it."""

from typing import Literal

import torch
from torch import Tensor, nn

from cuorl_lightning.engine.batch import Batch
from cuorl_lightning.engine.optimiser import Optimisers, Step
from cuorl_lightning.networks import Ensemble

Precision = Literal["auto", "fp32", "bf16"]


class Learner(nn.Module):
    """Networks as direct children, and the rule that updates them."""

    optimisers: Optimisers

    @property
    def period(self) -> int:
        """After how many updates the pattern of steps repeats."""
        return 1

    def update(self, batch: Batch, step: Step) -> None:
        """One gradient update. It must not log, read a tensor's value or draw random numbers."""
        raise NotImplementedError

    def reweight(self, batch: Batch) -> Batch:
        return batch


class Update(nn.Module):
    """One update, in place. Every mode runs this same code."""

    def __init__(self, learner: Learner, hidden_dtype: torch.dtype) -> None:
        super().__init__()
        self.learner, self.hidden_dtype = learner, hidden_dtype

    def forward(self, columns: dict[str, Tensor], phase: int) -> None:
        networks = [module for module in self.learner.modules() if isinstance(module, Ensemble)]
        try:
            for network in networks:
                network.hidden_dtype = self.hidden_dtype
            with torch.enable_grad():
                batch = self.learner.reweight(Batch.from_columns(columns))
                self.learner.update(batch, Step(self.learner, self.learner.optimisers, batch, phase))
        finally:
            for network in networks:
                network.hidden_dtype = torch.float32
