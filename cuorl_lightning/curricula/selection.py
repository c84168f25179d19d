"""CUORL's Algorithm 1 as printed (Cai et al., 2023)."""

import math

import torch
from torch import Tensor

from cuorl_lightning.curricula.base import Curriculum, Stage
from cuorl_lightning.errors import UserError
from cuorl_lightning.replay.episodes import Episodes
from cuorl_lightning.settings import Count, Fraction


class Selection(Curriculum):
    """Each stage takes the M remaining trajectories nearest to the policy, until each has been used ζ times.

    Args:
        quantile: β, the quantile of a trajectory's action distances that is its score.
        uses: ζ.
        trajectories: M, which then fixes the number of stages. By default, what fills the requested stages.
        probes: If set, only this many evenly spaced steps of each trajectory are scored, which speeds up short runs.
    """

    quantile: Fraction = 0.95
    uses: Count = 2
    trajectories: int | None = None
    probes: int | None = None

    def stage_count(self, requested: int, episodes: Episodes) -> int:
        for name, count in (("trajectories", self.trajectories), ("probes", self.probes)):
            if count is not None and count < 1:
                raise UserError(f"Selection: {name} must be at least 1, not {count}.")
        copies = self.uses * len(episodes)
        return math.ceil(copies / (self.trajectories or math.ceil(copies / requested)))

    def select(self, stage: Stage) -> Tensor:
        size = self.trajectories or math.ceil(self.uses * len(stage.episodes) / stage.count)
        remaining = self.uses - stage.uses  # line 5's copies, as a count; equal copies have equal scores
        order = stage.scores(self.quantile, self.probes, (remaining > 0).any(0)).argsort(dim=1, stable=True)
        copies = remaining.gather(1, order)
        taken = (size - (copies.cumsum(1) - copies)).clamp(min=0).minimum(copies)
        return torch.zeros_like(taken).scatter(1, order, taken)
