"""The controls: curricula that look at returns alone."""

import math

import torch
from torch import Tensor

from cuorl_lightning.curricula.base import Curriculum, Stage
from cuorl_lightning.settings import Fraction, Positive


def best_share(returns: Tensor, share: float) -> Tensor:
    """A mask of the episodes with the highest returns."""
    best = returns.argsort(descending=True, stable=True)[: max(1, math.ceil(share * len(returns)))]
    return torch.zeros_like(returns, dtype=torch.bool).index_fill(0, best, True)


class ReturnFilter(Curriculum):
    """The CUORL paper's Full+Filter.

    Args:
        keep: The share of episodes to keep, best first.
    """

    needs_rewards = True
    keep: Fraction = 0.5

    def select(self, stage: Stage) -> Tensor:
        return best_share(stage.episodes.gains, self.keep)


class AdvantageWeighting(Curriculum):
    """AW (Hong et al., 2023): a softmax over each episode's min-max scaled advantage.

    Args:
        temperature: The authors use 0.1, and 0.2 for CQL.
    """

    needs_rewards = True
    temperature: Positive = 0.1

    def select(self, stage: Stage) -> Tensor:
        advantages = stage.episodes.advantages()
        span = advantages.max() - advantages.min()
        scaled = (advantages - advantages.min()) / span.where(span > 0, 1.0)
        return (scaled / self.temperature).softmax(0)
