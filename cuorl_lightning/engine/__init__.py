"""Losses -> gradients -> all-reduce -> Adam -> targets; eager, compiled, or replayed as a CUDA graph."""

from cuorl_lightning.engine.batch import Batch
from cuorl_lightning.engine.learner import Learner, Precision
from cuorl_lightning.engine.optimiser import Optimisers, Step
from cuorl_lightning.engine.runner import Engine

__all__ = ["Batch", "Engine", "Learner", "Optimisers", "Precision", "Step"]
