"""Losses -> gradients -> all-reduce -> Adam -> targets; eager, compiled, or replayed as a CUDA graph."""

from cuorl_lightning.engine.batch import Batch
from cuorl_lightning.engine.learner import Learner, Precision
from cuorl_lightning.engine.optimiser import Optimisers
from cuorl_lightning.engine.runner import Engine
from cuorl_lightning.engine.step import Step

__all__ = ["Batch", "Engine", "Learner", "Optimisers", "Precision", "Step"]
