"""Where a policy takes over from the log, for how long, and what the log itself earned in that unit."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from cuorl_lightning.data import Dataset
from cuorl_lightning.simulator.record import spread_evenly

STEPS = 50_000  # for each member and policy
RUNNING, SETTLING = 300, 30  # steps of a trial in a running process, and those at its start that do not count
LONGEST = 1000
BLOCKS = 30  # of time, whose means are taken to be independent


@dataclass(frozen=True)
class Trials:
    unit: Literal["step", "episode"]
    rows: Tensor  # [trials, steps]: the logged rows whose noise and disturbances each step meets
    weights: Tensor  # [trials, steps]: of each reward in a trial's value
    logged: Tensor  # the log's own value in each episode, or in each block of time
    as_logged: Tensor  # [trials]: what the log earned in each, less its mean over all such stretches
    worst: float  # the range of all but the rarest rewards
    best: float
    can_end: bool

    def thinned(self, every: int) -> Self:
        return replace(self, rows=self.rows[::every], weights=self.weights[::every], as_logged=self.as_logged[::every])


def plan(data: Dataset) -> Trials:
    """Reward per step for a process that runs on, and else per episode."""
    lengths = data.episode_lengths
    counted = np.ones(len(data), bool) if data.baseline is None else data.baseline
    if not data.runs_on and lengths[lengths > LONGEST].sum() < len(data) / 2:
        return _episodes(data, counted)
    steps = min(RUNNING, len(data))
    starts = spread_evenly(torch.arange(len(data) - steps + 1), STEPS // RUNNING)
    weights = (torch.arange(steps) >= SETTLING * steps // RUNNING).double().expand(len(starts), -1)
    blocks = torch.from_numpy(data.rewards[counted]).double().tensor_split(min(BLOCKS, int(counted.sum())))
    logged = torch.stack([block.mean() for block in blocks])
    rows, weights, rewards = (
        starts[:, None] + torch.arange(steps),
        weights / weights[0].sum(),
        torch.from_numpy(data.rewards),
    )
    as_logged = (weights * rewards[rows]).sum(1) - rewards.double().mean()
    return Trials("step", rows, weights, logged, as_logged, *_usual_rewards(data), False)


def _episodes(data: Dataset, counted: np.ndarray) -> Trials:
    """One that was cut is tried for its own length, and one that terminated for that of the longest."""
    starts, lengths = data.episode_starts[:-1], data.episode_lengths
    ends = np.append(np.flatnonzero(data.terminated), len(data))
    until_end = ends[np.searchsorted(ends, starts)] + 1 - starts
    longest = min(int(lengths.max()), LONGEST)
    limits = np.where(until_end <= lengths, longest, np.minimum(lengths, longest))
    before = np.append(0, np.cumsum(data.rewards, dtype=np.float64))
    logged = torch.from_numpy(before[starts + np.minimum(until_end, limits)] - before[starts])
    shares = np.add.reduceat(counted, starts, dtype=np.int64) / lengths
    among = torch.from_numpy(np.flatnonzero(shares >= shares.max() / 2))
    count = min(len(among), STEPS // longest, 500)
    chosen, steps = among[torch.arange(count) * len(among) // count], torch.arange(longest)
    first, length, limit = (torch.from_numpy(each)[chosen, None] for each in (starts, lengths, limits))
    rows, weights, as_logged = first + steps % length, (steps < limit).double(), logged[chosen] - logged[among].mean()
    return Trials(
        "episode", rows, weights, logged[among], as_logged, *_usual_rewards(data), bool(data.terminated.any())
    )


def _usual_rewards(data: Dataset) -> tuple[float, float]:
    worst, best = np.quantile(data.rewards, (0.01, 0.99)).tolist()
    return worst, best
