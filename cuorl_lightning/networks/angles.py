"""Finds angles among the columns, and shows a network their multiples."""

import torch
from torch import Tensor, nn

from cuorl_lightning.networks.blueprint import Blueprint


class Harmonics(nn.Module):
    """Where two neighbouring columns are an angle's cosine and sine, those of four times the angle; elsewhere 0.

    A box looks the same after a quarter turn, and a ReLU network hardly ever finds that out from the angle itself.
    """

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        columns = blueprint.observation_size
        self.size = 2 * (columns - 1)
        self.middle, self.factor = (nn.Buffer(blueprint.constant(1, columns).detach()) for _ in range(2))
        self.is_angle = nn.Buffer(blueprint.constant(1, columns - 1).detach())

    def calibrate(self, observations: Tensor) -> None:
        """Such a pair lies on a circle, once each column's range is taken to [-1, 1]."""
        low, high = observations.aminmax(dim=0)
        middle, factor = (low + high) / 2, torch.where(high > low, 2 / (high - low), 0.0)
        squares = ((observations - middle) * factor).square()
        self.middle.copy_(middle)
        self.factor.copy_(factor)
        self.is_angle.copy_((squares[:, :-1] + squares[:, 1:] - 1).abs().mean(0) < 0.05)

    def forward(self, state: Tensor) -> Tensor:
        unit = ((state - self.middle) * self.factor).clamp(-1, 1)
        cos, sin = unit[..., :-1] * self.is_angle, unit[..., 1:] * self.is_angle
        for _ in range(2):
            cos, sin = cos.square() - sin.square(), 2 * cos * sin
        return torch.cat([cos, sin], -1)
