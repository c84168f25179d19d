"""What a policy sees of the past, and how far it may move. Replay and deployment share these formulas."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from cuorl_lightning.errors import UserError
from cuorl_lightning.spaces.space import Space

MaxMove = float | list[float] | dict[str, float] | None
LONGEST = 256


class History(nn.Module):
    """Networks see the observation, the last action, and how far the earlier ones were from these.

    The differences keep their columns' scaling. Standardising them would magnify sensor noise into a restless actuator.
    With a move limit, a network's action is the change from the last one, as a share of that limit.
    """

    limit: Tensor | None  # in the action's own units

    def __init__(self, steps: int, limit: Tensor | None = None) -> None:
        super().__init__()
        if not 0 <= steps <= LONGEST:
            raise UserError(f"history must be between 0 and {LONGEST} steps, not {steps}.")
        self.steps, self.kept = steps, max(steps, 1)  # past observations that are seen; past actions
        self.register_buffer("limit", limit)

    @classmethod
    def of(cls, steps: int, max_move: MaxMove, action: Space) -> Self:
        return cls(steps, None if max_move is None else _limits(max_move, action))

    def seen_size(self, observation: Space, action: Space) -> int:
        return (self.steps + 1) * observation.size + self.kept * action.width

    def seen(self, observations: Tensor, actions: Tensor) -> Tensor:
        """From scaled observations [..., kept + 1, n] and the actions before them [..., kept, m], newest first."""
        return newest_and_differences(observations[..., : self.steps + 1, :], actions)

    def as_move(self, action: Tensor, last: Tensor) -> Tensor:
        """Between raw actions. A logged move may exceed the limit, and values must learn what it really did."""
        assert self.limit is not None
        return ((action - last) / self.limit).float()

    def stored(self) -> dict[str, Any]:
        return {"steps": self.steps, **{name: each.cpu() for name, each in self.named_buffers()}}


def newest_and_differences(*pasts: Tensor) -> Tensor:
    parts = []
    for values in pasts:
        parts += [values[..., 0, :], *([_from_newest(values)] if values.shape[-2] > 1 else [])]
    return torch.cat(parts, -1)


def _from_newest(values: Tensor) -> Tensor:
    return (values[..., 1:, :] - values[..., :1, :]).flatten(-2)


def _limits(max_move: float | Sequence[float] | Mapping[str, float], action: Space) -> Tensor:
    """An action that a mapping leaves out may cross its whole range."""
    if action.kind == "discrete":
        raise UserError(
            "max_move limits an amount, and these actions are choices. To discourage switching, set move_cost."
        )
    whole_range = 2 * action.spread
    if isinstance(max_move, Mapping):
        if unknown := set(max_move) - set(action.names):
            raise UserError(f"max_move names {min(unknown)!r}, but the actions are {list(action.names) or 'unnamed'}.")
        max_move = [max_move.get(name, most) for name, most in zip(action.names, whole_range.tolist(), strict=True)]
    limits = action.low.new_tensor(max_move)
    if (limits.ndim and len(limits) != action.size) or not (limits > 0).all():
        raise UserError(f"max_move needs a number above 0, or one for each of the {action.size} action(s).")
    return torch.minimum(limits, whole_range)
