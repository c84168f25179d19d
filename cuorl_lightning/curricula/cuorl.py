"""Our default: CUORL's selection by nearness, with reuse, above a return floor that rises."""

import torch
from torch import Tensor

from cuorl_lightning.curricula.base import Curriculum, Stage, lowest_share
from cuorl_lightning.episodes import Episodes
from cuorl_lightning.settings import Count, Fraction, Positive

SPARSE_SHARE = 0.9  # of steps whose reward is the lowest or the highest value
START_SHARE = 0.5  # of the variance of returns that the first observation explains
# The share of the returns' variance that a cut must explain. The best cut of one bell curve explains 0.64, and of
# an even spread 0.75. Leaving less than a quarter of the steps takes the stronger evidence.
SEPARATION, STRONG_SEPARATION, SMALL_SHARE = 0.7, 0.8, 0.25
FEWEST_EPISODES = 10


class CUORL(Curriculum):
    """Trains on the episodes nearest to the policy among those above a floor. Uses all data where returns say little.

    Args:
        nearest: The share of the steps above the floor that each stage keeps. 1 leaves the floor alone.
        ramp: The share of the run over which floor and nearness tighten, from keeping everything.
        quantile: β, the quantile of an episode's action distances that is its score.
        probes: How many steps of each episode are scored.
    """

    nearest: Positive = 0.8
    ramp: Positive = 0.2
    quantile: Fraction = 0.95
    probes: Count = 64

    def select(self, stage: Stage) -> Tensor:
        episodes = stage.episodes
        tightness = min(1.0, stage.index / (self.ramp * stage.count))
        if tightness == 0 or returns_say_little(episodes):
            return super().select(stage)
        floor = torch.lerp(episodes.returns.min(), best_group_floor(episodes.returns, episodes.lengths), tightness)
        scores = stage.scores(self.quantile, self.probes, among=episodes.returns >= floor)
        return lowest_share(scores, episodes.lengths, 1 - tightness * (1 - self.nearest))


def best_group_floor(returns: Tensor, lengths: Tensor) -> Tensor:
    """The lowest return of the best group. Cuts off the lower group, by Otsu's method, while there clearly are two."""
    returns, order = returns.sort(descending=True, stable=True)
    steps = lengths[order].double()
    while len(returns) > FEWEST_EPISODES:
        weights = steps[: len(returns)] / steps[: len(returns)].sum()
        centred = returns - weights @ returns
        above, excess = weights.cumsum(0)[:-1], (weights * centred).cumsum(0)[:-1]
        explained = excess.square() / (above * (1 - above)) / (weights @ centred.square())
        kept = FEWEST_EPISODES + int(explained[FEWEST_EPISODES - 1 :].argmax())
        is_small = steps[:kept].sum() < SMALL_SHARE * steps.sum()
        if not explained[kept - 1] >= (STRONG_SEPARATION if is_small else SEPARATION):
            break
        returns = returns[:kept]
    return returns[-1]


def returns_say_little(episodes: Episodes) -> bool:
    """Whether a low return may be no fault of the behaviour, so that dropping the episode would lose needed states."""
    free = len(episodes) - 1 - episodes.transitions.raw_observations.shape[1]  # the fit's degrees of freedom
    unexplained = episodes.advantages.square().sum() / max(free, 1)
    decided_by_start = free > 0 and unexplained < (1 - START_SHARE) * episodes.returns.var()
    return episodes.transitions.extreme_reward_share >= SPARSE_SHARE or bool(decided_by_start)
