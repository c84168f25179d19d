"""What a policy sees of the past, and how far it may move. Replay and deployment share these formulas."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from cuorl_lightning.data import Dataset
from cuorl_lightning.errors import UserError
from cuorl_lightning.spaces.space import Space

MaxMove = float | list[float] | dict[str, float] | None
LONGEST = 256
SAMPLED_STEPS = 1 << 18


class History(nn.Module):
    """Networks see the observation, the last action, and the recent changes of both, each in its usual size.

    With a move limit, their action is the change from the last one, as a share of that limit.
    """

    observation_step: Tensor  # the usual change in one step, in scaled units
    action_step: Tensor
    limit: Tensor | None  # in the action's own units

    def __init__(self, steps: int, observation_step: Tensor, action_step: Tensor, limit: Tensor | None = None) -> None:
        super().__init__()
        self.steps, self.kept = steps, max(steps, 1)  # past observations that are seen; past actions
        self.seen_size = (steps + 1) * len(observation_step) + self.kept * len(action_step)
        for name, tensor in (("observation_step", observation_step), ("action_step", action_step), ("limit", limit)):
            self.register_buffer(name, tensor)

    @classmethod
    def of(cls, data: Dataset, observation: Space, action: Space, steps: int, max_move: MaxMove) -> Self:
        if not 0 <= steps <= LONGEST:
            raise UserError(f"history must be between 0 and {LONGEST} steps, not {steps}.")
        rows = np.flatnonzero(data.continues)
        if not len(rows):
            raise UserError("history and max_move need episodes of more than one step.")
        rows = rows[:: len(rows) // SAMPLED_STEPS + 1]

        def usual_step(space: Space, values: np.ndarray) -> Tensor:
            change = space.scaled(torch.from_numpy(values[rows + 1])) - space.scaled(torch.from_numpy(values[rows]))
            size = change.square().mean(0).sqrt()
            return size.where(size > 0, 1.0)

        limit = None if max_move is None else _limits(max_move, action)
        return cls(steps, usual_step(observation, data.observations), usual_step(action, data.actions), limit)

    def seen(self, observations: Tensor, actions: Tensor) -> Tensor:
        """From scaled observations [..., steps + 1, n] and the actions before them [..., kept, m], newest first."""
        parts = [observations[..., 0, :]]
        if self.steps:
            parts.append(_changes(observations, self.observation_step))
        parts.append(actions[..., 0, :])
        if self.kept > 1:
            parts.append(_changes(actions, self.action_step))
        return torch.cat(parts, -1)

    def as_move(self, action: Tensor, last: Tensor) -> Tensor:
        """Between raw actions. A logged move may exceed the limit, and values must learn what it really did."""
        assert self.limit is not None
        return ((action - last) / self.limit).float()

    def stored(self) -> dict[str, Any]:
        return {"steps": self.steps, **{name: each.cpu() for name, each in self.named_buffers()}}


def _changes(values: Tensor, step: Tensor) -> Tensor:
    return ((values[..., :-1, :] - values[..., 1:, :]) / step).flatten(-2)


def _limits(max_move: float | Sequence[float] | Mapping[str, float], action: Space) -> Tensor:
    """An action that a mapping leaves out may cross its whole range."""
    whole_range = 2 * action.spread
    if isinstance(max_move, Mapping):
        if unknown := set(max_move) - set(action.names):
            raise UserError(f"max_move names {min(unknown)!r}, but the actions are {list(action.names) or 'unnamed'}.")
        max_move = [max_move.get(name, most) for name, most in zip(action.names, whole_range.tolist(), strict=True)]
    limits = action.low.new_tensor(max_move)
    if (limits.ndim and len(limits) != action.size) or not (limits > 0).all():
        raise UserError(f"max_move needs a number above 0, or one for each of the {action.size} action(s).")
    return torch.minimum(limits, whole_range)
