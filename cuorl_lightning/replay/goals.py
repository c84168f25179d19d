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
    """The logged episodes. They may be cut at jumps such as a teleport, so that no plan counts on one."""

    def __init__(self, transitions: Transitions, cut_at_jumps: bool = False) -> None:
        self.transitions = transitions
        rows = torch.arange(len(transitions), device=transitions.device)
        self.sample = rows[:: len(rows) // SAMPLED_ROWS + 1].clone()
        cut = ~transitions.has_next | (self._jumps(rows) if cut_at_jumps else False)
        self._cuts = torch.cat([rows[cut], transitions.episode_starts[-1:]])

    def steps_left(self, rows: Tensor) -> Tensor:
        """How many steps the path goes on from each row's observation; 0 where it is cut."""
        cut = take(self._cuts, torch.searchsorted(self._cuts, rows))
        return torch.minimum(cut, self.transitions.episode_bounds(rows)[1]) - rows

    def after(self, rows: Tensor, steps: Tensor) -> Tensor:
        """The observation so many steps on, where they are at most `steps_left`."""
        later = self.transitions.next_observations(rows + (steps - 1).clamp(min=0))
        return later.where(steps.unsqueeze(-1) > 0, self.transitions.observations(rows))

    def reach(self, steps: int) -> Tensor:
        """How far each column goes in so many steps when it goes fast; never 0."""
        rows = self.sample
        changes = (self.after(rows, self.steps_left(rows).clamp(max=steps)) - self.transitions.observations(rows)).abs()
        fast = changes.kthvalue(max(1, round(0.95 * len(rows))), dim=0).values
        fast = fast.where(fast > 0, changes.amax(0))
        return fast.where(fast > 0, 1.0)

    def _jumps(self, rows: Tensor) -> Tensor:
        before, after = self.transitions.observations, self.transitions.next_observations
        spread = before(self.sample).std(0, correction=0)
        unit = spread.where(spread > 0, 1.0)
        sizes = torch.cat([((after(part) - before(part)) / unit).norm(dim=-1) for part in rows.split(CHUNK_ROWS)])
        moves = sizes[self.sample][sizes[self.sample] > 0]
        return sizes > JUMP * (moves.quantile(0.9) if len(moves) else 0)


@dataclass(frozen=True)
class Ahead:
    """`NAME` is the observation `steps` steps on, or the path's last. `NAME_steps` says how many steps on it is."""

    paths: Paths
    name: str
    steps: int
    until: str | None = None  # a hindsight goal, drawn before, that it does not pass

    def __call__(self, draw: Draw) -> None:
        steps = self.paths.steps_left(draw.rows).clamp(max=self.wanted(draw))
        steps = steps.minimum(draw.steps_to[self.until]) if self.until else steps
        draw.columns[self.name] = self.paths.after(draw.rows, steps)
        draw.columns[f"{self.name}_steps"] = steps.float()

    def wanted(self, draw: Draw) -> Tensor:
        return torch.full_like(draw.rows, self.steps)


@dataclass(frozen=True)
class Within(Ahead):
    """Like `Ahead`, from 1 to `steps` steps on, chosen evenly by the last noise value."""

    def wanted(self, draw: Draw) -> Tensor:
        return (torch.special.ndtr(draw.noise[..., -1]) * self.steps).long().clamp(max=self.steps - 1) + 1


@dataclass(frozen=True)
class Hindsight:
    """`NAME` is a goal: the row's own observation, a later one of its path, or any. `NAME_reached` marks the first."""

    paths: Paths
    name: str
    current: float = 0.0  # the share of goals that are the row's own observation
    anywhere: float = 0.0  # and of those that are another drawn row's
    discount: float | None = None  # each further step makes a later goal this much less likely; by default no less
    noise: int = 0  # the first of the two noise values that it uses

    def __call__(self, draw: Draw) -> None:
        rows, left = draw.rows, self.paths.steps_left(draw.rows)
        kind, when = torch.special.ndtr(draw.noise[..., self.noise : self.noise + 2]).unbind(-1)
        wait = when * left if self.discount is None else when.log() / when.new_tensor(self.discount).log()
        steps = (wait.abs().floor() + 1).fmin(left).long() * (kind >= self.current)
        elsewhere = kind > 1 - self.anywhere
        others = draw.transitions.observations(rows.roll(1, -1))
        draw.columns[self.name] = others.where(elsewhere.unsqueeze(-1), self.paths.after(rows, steps))
        draw.steps_to[self.name] = left.where(elsewhere, steps)
        draw.columns[f"{self.name}_reached"] = ((steps == 0) & ~elsewhere).float()
