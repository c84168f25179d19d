"""Dual POR (Jiang et al., 2024)."""

import torch
from torch import Tensor

from cuorl_lightning.algorithms.por import POR
from cuorl_lightning.settings import Fraction, NonNegative


class DualPOR(POR):
    """POR with two independently initialised guides, each trained by Equation 1, whose goals Equation 2 blends.

    Args:
        eta: η, the weight of the goal with the higher value. 0.5 is a plain mean.
        mixture: Whether the guides fit the data together, as two modes. In the paper each fits all of it.
    """

    eta: Fraction = 0.7
    mixture: bool = False
    alpha: NonNegative = 1.0
    weighted_execute: bool = True

    @property
    def guides(self) -> int:
        return 2

    def joint_log_prob(self, log_probs: Tensor) -> Tensor:
        return log_probs.logsumexp(1) if self.mixture else super().joint_log_prob(log_probs)

    def goal(self, observation: Tensor) -> Tensor:
        goals = self.goals(self.guide, self.place(observation))
        value_a, value_b = self.goal_value(goals.flatten(1, 2)).unflatten(1, (2, -1)).unbind(1)
        (goal_a, goal_b), a_is_better = goals.unbind(1), value_a >= value_b
        weight_a = torch.where(a_is_better, self.eta, 1 - self.eta).unsqueeze(-1)
        return weight_a * goal_a + (1 - weight_a) * goal_b
