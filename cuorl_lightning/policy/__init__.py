"""One agent in the user's own units: acting, storing and exporting."""

from cuorl_lightning.policy.policy import Agent, Policy, Weights, load_weights_only

__all__ = ["Agent", "Policy", "Weights", "load_weights_only"]
