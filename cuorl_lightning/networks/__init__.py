"""Networks with a leading seed axis: one independent agent per seed, in one set of tensors."""

from cuorl_lightning.networks.blueprint import Blueprint
from cuorl_lightning.networks.distributions import Gaussians, LogScalar, TanhGaussian
from cuorl_lightning.networks.layers import MLP, Critics, Ensemble, columns_of, frozen_copy

__all__ = [
    "MLP",
    "Blueprint",
    "Critics",
    "Ensemble",
    "Gaussians",
    "LogScalar",
    "TanhGaussian",
    "columns_of",
    "frozen_copy",
]
