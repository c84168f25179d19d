"""One agent in the user's own units: acting, storing and exporting."""

from cuorl_lightning.policy.agent import Agent, Weights
from cuorl_lightning.policy.policy import Policy, load_weights_only

__all__ = ["Agent", "Policy", "Weights", "load_weights_only"]
