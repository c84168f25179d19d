"""Our default: CUORL's selection by nearness, with reuse, above a return floor that rises."""

import torch
from torch import Tensor

from cuorl_lightning.curricula.base import Curriculum, Stage, lowest_share
from cuorl_lightning.episodes import Episodes
from cuorl_lightning.settings import Count, Fraction, Positive

SPARSE_SHARE = 0.9  # of steps whose reward is the lowest or the highest value
START_SHARE = 0.5  # of the variance of returns that the first observation explains
BEST_SHARE = 0.05  # of steps, which always stay above the floor


class CUORL(Curriculum):
    """Trains on the episodes nearest to the policy among those above a floor. Uses all data where returns say little.

    Args:
        floor: Where the floor ends, between the worst return (0) and that of the best episodes (1).
        nearest: The share of the steps above the floor that each stage keeps. 1 leaves the floor alone.
        ramp: The share of the run over which both tighten, from keeping everything.
        quantile: β, the quantile of an episode's action distances that is its score.
        probes: How many steps of each episode are scored.
    """

    floor: Fraction = 0.8
    nearest: Positive = 0.75
    ramp: Positive = 0.25
    quantile: Fraction = 0.95
    probes: Count = 64

    def select(self, stage: Stage) -> Tensor:
        episodes = stage.episodes
        tightness = min(1.0, stage.index / (self.ramp * stage.count))
        if tightness == 0 or returns_say_little(episodes):
            return super().select(stage)
        worst = episodes.returns.min()
        best = episodes.returns[lowest_share(-episodes.returns, episodes.lengths, BEST_SHARE)].min()
        above_floor = episodes.returns >= torch.lerp(worst, best, tightness * self.floor)
        scores = stage.scores(self.quantile, self.probes, among=above_floor)
        return lowest_share(scores, episodes.lengths, 1 - tightness * (1 - self.nearest))


def returns_say_little(episodes: Episodes) -> bool:
    """Whether a low return may be no fault of the behaviour, so that dropping the episode would lose needed states."""
    rewards = episodes.transitions.raw_rewards
    sparse = ((rewards == rewards.min()) | (rewards == rewards.max())).sum() >= SPARSE_SHARE * len(rewards)
    free = len(episodes) - 1 - episodes.transitions.raw_observations.shape[1]  # the fit's degrees of freedom
    unexplained = episodes.advantages.square().sum() / max(free, 1)
    decided_by_start = free > 0 and unexplained < (1 - START_SHARE) * episodes.returns.var()
    return bool(sparse or decided_by_start)
