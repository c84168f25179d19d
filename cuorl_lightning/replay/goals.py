"""Transforms that look ahead along a logged path, for methods that learn to reach goals without rewards."""

from dataclasses import dataclass

import torch
from torch import Tensor

from cuorl_lightning.replay.transforms import Draw
from cuorl_lightning.replay.transitions import Transitions, take

JUMP = 10  # times the size that nine steps in ten stay under
SAMPLED_ROWS = 200_000
CHUNK_ROWS = 1 << 16


class Paths:
    """The logged episodes, cut at jumps such as a teleport, so that no plan counts on one."""

    def __init__(self, transitions: Transitions) -> None:
        self.transitions = transitions
        rows = torch.arange(len(transitions), device=transitions.device)
        self._sample = rows[:: len(rows) // SAMPLED_ROWS + 1].clone()
        spread = transitions.observations(self._sample).std(0, correction=0)
        unit = spread.where(spread > 0, 1.0)
        steps = (
            transitions.next_observations(part) - transitions.observations(part) for part in rows.split(CHUNK_ROWS)
        )
        sizes = torch.cat([(step / unit).norm(dim=-1) for step in steps])
        moves = sizes[self._sample][sizes[self._sample] > 0]
        jumps = sizes > JUMP * (moves.quantile(0.9) if len(moves) else 0)
        self._cuts = torch.cat([rows[jumps | ~transitions.has_next], transitions.episode_starts[-1:]])

    def steps_left(self, rows: Tensor) -> Tensor:
        """How many steps the path goes on from each row's observation; 0 if that row is itself a jump."""
        cut = take(self._cuts, torch.searchsorted(self._cuts, rows))
        return torch.minimum(cut, self.transitions.episode_bounds(rows)[1]) - rows

    def after(self, rows: Tensor, steps: Tensor) -> Tensor:
        """The observation so many steps on, where they are at most `steps_left`."""
        later = self.transitions.next_observations(rows + (steps - 1).clamp(min=0))
        return later.where(steps.unsqueeze(-1) > 0, self.transitions.observations(rows))

    def reach(self, steps: int) -> Tensor:
        """How far each column goes in so many steps when it goes fast; never 0."""
        rows = self._sample
        changes = (self.after(rows, self.steps_left(rows).clamp(max=steps)) - self.transitions.observations(rows)).abs()
        fast = changes.kthvalue(max(1, round(0.95 * len(rows))), dim=0).values
        fast = fast.where(fast > 0, changes.amax(0))
        return fast.where(fast > 0, 1.0)


@dataclass(frozen=True)
class Ahead:
    """`NAME` is the observation `steps` steps on, or the path's last. `NAME_steps` says how many steps on it is."""

    paths: Paths
    name: str
    steps: int

    def __call__(self, draw: Draw) -> None:
        steps = self.paths.steps_left(draw.rows).clamp(max=self.wanted(draw))
        draw.columns[self.name] = self.paths.after(draw.rows, steps)
        draw.columns[f"{self.name}_steps"] = steps.float()

    def wanted(self, draw: Draw) -> Tensor:
        return torch.full_like(draw.rows, self.steps)


@dataclass(frozen=True)
class Within(Ahead):
    """Like `Ahead`, from 1 to `steps` steps on, chosen evenly by the last noise value."""

    def wanted(self, draw: Draw) -> Tensor:
        return (torch.special.ndtr(draw.noise[..., -1]) * self.steps).long().clamp(max=self.steps - 1) + 1
