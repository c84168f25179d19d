"""What the engine trains, and one update of it."""

from typing import Literal

import torch
from torch import Tensor, nn

from cuorl_lightning.engine.batch import Batch
from cuorl_lightning.engine.optimiser import Optimisers
from cuorl_lightning.engine.step import Rehearsal, Step
from cuorl_lightning.errors import UserError
from cuorl_lightning.networks import Ensemble

Precision = Literal["auto", "fp32", "tf32", "bf16"]


class Learner(nn.Module):
    """Networks as direct children, and the rule that updates them."""

    optimisers: Optimisers

    @property
    def period(self) -> int:
        """After how many updates the pattern of steps repeats."""
        return 1

    def update(self, batch: Batch, step: Step) -> None:
        """One gradient update. It must not read a tensor's value or draw random numbers."""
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

    def rehearse(self, columns: dict[str, Tensor]) -> None:
        """Goes through one period without changing anything, and refuses a network that would never learn."""
        learner, idle = self.learner, set(self.learner.optimisers.adams)
        for phase in range(learner.period):
            batch = Batch.from_columns(columns)
            learner.update(batch, step := Rehearsal(learner, learner.optimisers, batch, phase))
            idle -= step.stepped
        if idle:
            raise UserError(
                f"{type(learner).__name__}.update never steps {', '.join(sorted(idle))}. "
                "Give it to step.minimise, or freeze it with requires_grad_(False)."
            )
