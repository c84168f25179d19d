"""The formulas that several algorithms share."""

import torch
from torch import Tensor

from cuorl_lightning.engine import Batch

WEIGHT_CAP = 100.0


def bellman_error(values: Tensor, batch: Batch, next_value: Tensor) -> Tensor:
    """r + γ next_value - values, for each member [seeds, members, batch]. No gradient reaches next_value."""
    return (batch.reward + batch.discount * next_value.detach()).unsqueeze(1) - values


def huber_loss(error: Tensor, beyond: float | None) -> Tensor:
    """The squared error, continued as a straight line beyond this size."""
    if beyond is None:
        return error.square()
    return torch.where(error.abs() < beyond, error.square(), beyond * (2 * error.abs() - beyond))


def expectile_loss(error: Tensor, expectile: float) -> Tensor:
    return torch.where(error > 0, expectile, 1 - expectile) * error.square()


def advantage_weight(advantage: Tensor, temperature: float) -> Tensor:
    return (temperature * advantage.detach()).exp().clamp(max=WEIGHT_CAP)


def imitation_error(action: Tensor, batch: Batch) -> Tensor:
    """The mean squared distance to the logged action."""
    return (action - batch.action).square().mean(-1)


def cross_entropy(probabilities: Tensor, batch: Batch) -> Tensor:
    """-log π(a | s) of the logged choice."""
    return -log_of((probabilities * batch.action).sum(-1))


def log_of(probabilities: Tensor) -> Tensor:
    return (probabilities + 1e-20).log()
