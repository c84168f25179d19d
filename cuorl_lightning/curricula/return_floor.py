"""Ours, for whole episodes: CUORL's selection by nearness, with reuse, growing outwards from the best returns."""

import math

import torch
from torch import Tensor

from cuorl_lightning.curricula.base import Curriculum, Stage, lowest_share
from cuorl_lightning.replay.episodes import Episodes
from cuorl_lightning.settings import Count, Fraction, NonNegative, Positive

SPARSE_SHARE = 0.9  # of steps whose reward is the lowest or the highest value
START_SHARE, START_F = 0.3, 3.0  # of the returns' variance that the first observation explains, and its F statistic
BAND = 0.1  # of the range of returns: how far the floor lies under the highest peak
FEWEST_EPISODES = 10
UNDER_FLOOR = 0.25  # draws from under the floor, at most, per draw from above it


class ReturnFloor(Curriculum):
    """Starts on the best episodes, then adds those near to the policy. Uses all data where returns say little.

    Args:
        reach: How far an episode may be, as a multiple of the usual score above the floor. 0 leaves the floor alone.
        nearest: The share of the steps within reach that each stage keeps. Lower it to follow one behaviour.
        ramp: The share of the run on the best episodes alone, and between two searches under the floor.
        quantile: β, the quantile of an episode's action distances that is its score.
        probes: How many steps of each episode are scored.
    """

    needs_rewards = True
    reach: NonNegative = 1.5
    nearest: Positive = 1.0
    ramp: Positive = 0.2
    quantile: Fraction = 0.5
    probes: Count = 64

    def core(self, episodes: Episodes) -> Tensor:
        """The episodes above the floor."""
        returns = episodes.gains
        if is_sparse(episodes):
            return super().core(episodes)
        floor = return_floor(returns, episodes.lengths)
        lower_floors = torch.linspace(float(returns.min()), floor, 10, dtype=returns.dtype)
        return returns >= next((low for low in lower_floors if decided_by_start(episodes, returns >= low)), floor)

    def select(self, stage: Stage) -> Tensor:
        episodes, above, period = stage.episodes, stage.core, math.ceil(self.ramp * stage.count)
        if self.reach == 0 or is_sparse(episodes) or decided_by_start(episodes, above):
            return above
        # Only the better half, because one lucky episode of a poor policy would bring all of its others near.
        best = episodes.gains >= lowest_of_best(episodes.gains, int(above.sum()) // 2)
        if stage.index < period:
            return best
        # Scoring a million poor steps costs half a stage, so between searches only those once chosen are scored.
        candidates = above | (stage.uses > 0) | (stage.index % period == 0)
        scores = stage.scores(self.quantile, self.probes, among=candidates.any(0))
        usual = scores[:, above].quantile(0.75, dim=1, keepdim=True)  # that of the half which was not trained on
        near = best | (candidates & (scores <= self.reach * usual))
        chosen = lowest_share(scores.where(near, torch.inf), episodes.lengths, self.nearest)
        over, under = ((episodes.lengths * (chosen & side)).sum(1, keepdim=True) for side in (above, ~above))
        return chosen * torch.where(above, 1, (UNDER_FLOOR * over.clamp(min=1) / under).clamp(max=1))


def lowest_of_best(returns: Tensor, count: int = 0) -> Tensor:
    return returns.topk(min(max(count, FEWEST_EPISODES), len(returns))).values[-1]


def is_sparse(episodes: Episodes) -> bool:
    return episodes.transitions.extreme_reward_share >= SPARSE_SHARE


def return_floor(returns: Tensor, lengths: Tensor) -> float:
    """One band under the highest peak of the returns' density."""
    band = BAND * (returns.max() - returns.quantile(0.01, interpolation="lower"))
    start = lowest_of_best(returns)
    return float(min(highest_peak(returns, lengths, start, band) - band, start))


def highest_peak(values: Tensor, lengths: Tensor, centre: Tensor, band: Tensor) -> Tensor:
    """Mean shift from one of the values, each of which counts by its length."""
    for _ in range(100 if band > 0 else 0):
        steps = lengths * ((values - centre).abs() <= band)
        centre = values @ steps.double() / steps.sum()
    return centre


def decided_by_start(episodes: Episodes, group: Tensor, gains: Tensor | None = None) -> bool:
    """Whether a low return in this group comes from a hard start, so that dropping it would lose needed states."""
    gains = episodes.gains if gains is None else gains
    returns, inputs = gains[group], episodes.transitions.spaces.observation.size
    total, unexplained = (returns - returns.mean()).square().sum(), episodes.advantages(group, gains).square().sum()
    freedom = len(returns) - 1 - inputs
    f_statistic = (total - unexplained) / inputs * freedom / unexplained
    return bool(freedom >= FEWEST_EPISODES and unexplained < (1 - START_SHARE) * total and f_statistic > START_F)
