"""Brings data into the layout and scaling of an earlier run."""

from dataclasses import replace

import numpy as np
import torch

from cuorl_lightning.data import Dataset, choices
from cuorl_lightning.data.origin import listing
from cuorl_lightning.data.pairing import pair
from cuorl_lightning.errors import UserError
from cuorl_lightning.spaces import Choices, Space, Spaces

SLACK = 0.01  # of an action's range: less is not worth a refit


def aligned(data: Dataset, spaces: Spaces) -> Dataset:
    """The data with the run's order of columns and numbers for texts."""
    if order := _order("observation", spaces.observation, data.observation_names, data.states.shape[1]):
        data = replace(data, states=data.states.take(order, 1), observation_names=spaces.observation.names)
    if order := _order("action", spaces.action, data.action_names, data.actions.shape[1]):
        labels = tuple(data.action_labels[place] for place in order) if data.action_labels else ()
        data = replace(
            data, actions=data.actions.take(order, 1), action_names=spaces.action.names, action_labels=labels
        )
    if not isinstance(action := spaces.action, Choices):
        if data.action_labels:
            raise UserError("The earlier run's actions are amounts, but this data's are text.")
        return replace(data, discrete=False)
    if list(map(bool, data.action_labels)) != list(map(bool, action.labels)):
        raise UserError("An action is text in only one of this data and the earlier run's.")
    actions, known = choices.renumbered(data.actions, data.action_labels, action.labels), action.choices.cpu().numpy()
    if len(choices.logged_choices(np.concatenate([known, actions.astype(known.dtype)]))) > len(known):
        raise UserError("This data has a choice of action that the earlier run never saw. Train anew on both logs.")
    return replace(data, actions=actions, action_labels=action.labels, discrete=True)


def widened(spaces: Spaces, data: Dataset) -> Spaces:
    """With an action range that also spans this data; the same object if it does already."""
    old = spaces.action
    span = Space.spanning(np.concatenate([torch.stack([old.low, old.high]).numpy(), data.actions]), old.names)
    if spaces.discrete or (span.high - span.low <= (1 + SLACK) * (old.high - old.low)).all():
        return spaces
    return Spaces(spaces.observation, span, spaces.history, spaces.formulas)


def _order(kind: str, space: Space, names: tuple[str, ...], size: int) -> list[int] | None:
    """None if the columns are in order as they are."""
    if size == space.size and (not names or not space.names or names == space.names):
        return None
    if size != space.size or (order := pair(space.names, names)) is None:
        ours, theirs = listing(names) or f"{size} values", listing(space.names) or f"{space.size} values"
        raise UserError(f"This data's {kind} has {ours}, but the earlier run's has {theirs}.")
    return order
