"""Networks with a leading seed axis: one independent agent per seed, in one set of tensors."""

from cuorl_lightning.networks.blueprint import Blueprint
from cuorl_lightning.networks.distributions import Categorical, Gaussians, LogScalar, TanhGaussian
from cuorl_lightning.networks.layers import (
    MLP,
    ChoiceCritics,
    Critics,
    Ensemble,
    action_critics,
    columns_of,
    frozen_copy,
)

__all__ = [
    "MLP",
    "Blueprint",
    "Categorical",
    "ChoiceCritics",
    "Critics",
    "Ensemble",
    "Gaussians",
    "LogScalar",
    "TanhGaussian",
    "action_critics",
    "columns_of",
    "frozen_copy",
]
