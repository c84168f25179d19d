"""What a curriculum can see, and the curriculum that changes nothing."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from cuorl_lightning.engine import Batch, hardware
from cuorl_lightning.engine.ranks import my_share, sum_over_ranks
from cuorl_lightning.replay.episodes import Episodes
from cuorl_lightning.settings import Settings

Distance = Callable[[Tensor, Tensor], Tensor]  # observations, actions -> distance to the policy's own actions
ROWS_PER_PASS = {"cpu": 1024, "cuda": 32_768}


@dataclass(frozen=True)
class Survey:
    """What a curriculum makes of the data before training. Each tensor is [episodes]."""

    episodes: Episodes  # what it chooses among: the episodes, or stretches of them
    core: Tensor
    spare: Tensor | None = None  # weights for data outside the core that every stage draws
    trust: Tensor | None = None  # how far a critic may pull the policy from the logged actions there; by default 1
    note: str | None = None
    patience: float = 0.0  # on the core, trust is earned over so many of the critic's time constants
    nudge: float = 0.0  # how hard a critic that is not trusted may pull, as a share of imitation's pull

    def settled_after(self, time_constants: float) -> Tensor:
        return torch.where(self.core, min(1.0, time_constants / self.patience) ** 2 if self.patience else 1.0, 1.0)


@dataclass(frozen=True)
class Stage:
    index: int
    count: int
    episodes: Episodes
    core: Tensor  # what the curriculum's `core` gave before training
    uses: Tensor  # [seeds, episodes]: each episode's weights in earlier stages, rounded up and summed
    distance: Distance
    spare: Tensor | None = None

    @torch.no_grad()
    def scores(self, quantile: float, probes: int | None = None, among: Tensor | None = None) -> Tensor:
        """Lines 9-11 of Algorithm 1: a quantile of each episode's distances to the policy, [seeds, episodes].

        Looks at up to `probes` steps of the episodes in the mask `among`. The others score infinity.
        """
        transitions, seeds = self.episodes.transitions, len(self.uses)
        rows, counts = self.episodes.spread_rows(probes or int(self.episodes.lengths.max()), among)
        scores = torch.zeros(self.uses.shape, device=rows.device)
        for episodes, places in my_share(_groups(counts, ROWS_PER_PASS.get(rows.device.type, 1024))):
            chosen = rows[places.flatten()]
            observations, actions = transitions.observations(chosen), transitions.actions(chosen)
            with hardware.fast_float32():
                distances = self.distance(observations.expand(seeds, -1, -1), actions)
            nearest_rank = max(1, math.ceil(quantile * places.shape[1]))
            scores[:, episodes] = distances.unflatten(1, places.shape).kthvalue(nearest_rank).values
        return sum_over_ranks(scores).where(counts > 0, torch.inf)


def _groups(counts: Tensor, rows_per_pass: int) -> list[tuple[Tensor, Tensor]]:
    """Episodes of equal count, a pass at a time, with their places [episodes, count] in the list of rows."""
    offsets, groups = counts.cumsum(0) - counts, []
    for count in counts[counts > 0].unique().tolist():
        for episodes in (counts == count).nonzero()[:, 0].split(max(1, rows_per_pass // count)):
            groups.append((episodes, offsets[episodes, None] + torch.arange(count, device=counts.device)))
    return groups


class Curriculum(Settings):
    """Uniform sampling. Subclasses override `select`, `weigh` or both, and keep no state of their own."""

    needs_rewards = False

    def stage_count(self, requested: int, episodes: Episodes) -> int:
        return requested

    def core(self, episodes: Episodes) -> Tensor:
        """A mask of the episodes that training centres on. Observations are scaled to their mean and spread."""
        return torch.ones_like(episodes.returns, dtype=torch.bool)

    def survey(self, episodes: Episodes) -> Survey:
        return Survey(episodes, self.core(episodes))

    def select(self, stage: Stage) -> Tensor:
        """How often each episode's steps are drawn in this stage: [episodes] or [seeds, episodes], in any unit."""
        return torch.ones_like(stage.episodes.returns)

    def weigh(self, batch: Batch, distance: Distance) -> Tensor | None:
        """Weights for the losses of one batch, [seeds, batch], in any unit. Runs inside the compiled update."""
        return None


def lowest_share(scores: Tensor, lengths: Tensor, share: float) -> Tensor:
    """A mask of the lowest-scoring episodes that hold `share` of the steps. Infinite scores do not count."""
    order = scores.argsort(dim=-1, stable=True)
    steps = (lengths * scores.isfinite()).gather(-1, order)
    kept = (steps > 0) & (steps.cumsum(-1) - steps < share * steps.sum(-1, keepdim=True))
    return torch.zeros_like(kept).scatter(-1, order, kept)
