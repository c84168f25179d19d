"""A policy's past between two calls, as one array that the caller hands back: zeros at the start."""

import torch
from torch import Tensor

from cuorl_lightning.spaces import Spaces


def memory_size(spaces: Spaces) -> int:
    """A flag that it is filled, then the scaled observations and actions of the steps before, newest first."""
    return 1 + spaces.history.kept * (spaces.observation.size + spaces.action.width) if spaces.history else 0


def recall(spaces: Spaces, memory: Tensor, observation: Tensor, last_action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Scaled observations from this one back, scaled actions from the last back, and the last action in raw units.

    At the start, the past is taken to have been like the present. A failed value is replaced by the one before it.
    """
    assert spaces.history is not None
    filled, past = memory[:, :1] > 0, memory[:, 1:].unflatten(1, (spaces.history.kept, -1))
    observations, actions = past.split([spaces.observation.size, spaces.action.width], -1)
    now = spaces.observation.reading(observation, observations[:, 0])
    last_action = last_action.to(spaces.action.low.dtype)
    last_action = last_action.where(last_action.abs() < torch.inf, spaces.action.unscaled(actions[:, 0]))
    last = spaces.action.reading(last_action, actions[:, 0])
    observations = torch.cat([now[:, None], observations.where(filled[:, None], now[:, None])], 1)
    actions = torch.cat([last[:, None], actions.where(filled[:, None], last[:, None])[:, 1:]], 1)
    return observations, actions, last_action


def remember(spaces: Spaces, observations: Tensor, actions: Tensor, chosen: Tensor) -> Tensor:
    """The next memory, from what `recall` gave and the raw action that was chosen."""
    actions = torch.cat([spaces.action.scaled(chosen)[:, None], actions], 1)
    past = torch.cat([observations[:, :-1], actions[:, :-1]], -1).flatten(1)
    return torch.cat([torch.ones_like(past[:, :1]), past], 1)
