"""Dual POR (Jiang et al., 2024)."""

import torch
from torch import Tensor

from cuorl_lightning.algorithms.por import POR
from cuorl_lightning.settings import Fraction, NonNegative


class DualPOR(POR):
    """POR with two independently initialised guides, each trained by Equation 1, whose goals Equation 2 blends.

    Args:
        eta: η, the weight of the goal with the higher value. 0.5 is a plain mean.
    """

    eta: Fraction = 0.7
    alpha: NonNegative = 1.0
    weighted_execute: bool = True

    guides = 2

    def goal(self, state: Tensor) -> Tensor:
        goals = self.goals(self.guide, state)
        values = self.value(goals.flatten(1, 2)).amin(1).unflatten(1, (self.guides, -1))
        weight_a = torch.where(values[:, 0] >= values[:, -1], self.eta, 1 - self.eta).unsqueeze(-1)
        return weight_a * goals[:, 0] + (1 - weight_a) * goals[:, -1]
