"""Our default: CUORL's selection by nearness, with reuse, above a return floor that rises."""

import torch
from torch import Tensor

from cuorl_lightning.curricula.base import Curriculum, Stage, lowest_share
from cuorl_lightning.episodes import Episodes
from cuorl_lightning.settings import Count, Fraction, Positive

SPARSE_SHARE = 0.9  # of steps whose reward is the lowest or the highest value
START_SHARE, START_F = 0.3, 3.0  # of the returns' variance that the first observation explains, and its F statistic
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
        if tightness == 0 or episodes.transitions.extreme_reward_share >= SPARSE_SHARE:
            return super().select(stage)
        group = best_group(episodes)
        above_floor = episodes.returns >= torch.lerp(episodes.returns.min(), episodes.returns[group[-1]], tightness)
        if decided_by_start(episodes, group):  # the farthest episodes are then those with the hardest starts
            return above_floor
        scores = stage.scores(self.quantile, self.probes, among=above_floor)
        return lowest_share(scores, episodes.lengths, 1 - tightness * (1 - self.nearest))


def best_group(episodes: Episodes) -> Tensor:
    """Episode numbers, best first. Cuts off the lower group, by Otsu's method, while there clearly are two."""
    group = episodes.returns.argsort(descending=True, stable=True)
    while len(group) > FEWEST_EPISODES and not decided_by_start(episodes, group):
        returns, steps = episodes.returns[group], episodes.lengths[group].double()
        weights = steps / steps.sum()
        centred = returns - weights @ returns
        above, excess = weights.cumsum(0)[:-1], (weights * centred).cumsum(0)[:-1]
        explained = excess.square() / (above * (1 - above)) / (weights @ centred.square())
        kept = FEWEST_EPISODES + int(explained[FEWEST_EPISODES - 1 :].argmax())
        is_small = steps[:kept].sum() < SMALL_SHARE * episodes.lengths.sum()
        if not explained[kept - 1] >= (STRONG_SEPARATION if is_small else SEPARATION):
            break
        group = group[:kept]
    return group


def decided_by_start(episodes: Episodes, group: Tensor) -> bool:
    """Whether a low return in this group comes from a hard start, so that dropping it would lose needed states."""
    returns, inputs = episodes.returns[group], episodes.transitions.raw_observations.shape[1]
    total, unexplained = (returns - returns.mean()).square().sum(), episodes.advantages(group).square().sum()
    f_statistic = (total - unexplained) / inputs * (len(group) - 1 - inputs) / unexplained
    return bool(unexplained < (1 - START_SHARE) * total and f_statistic > START_F)
