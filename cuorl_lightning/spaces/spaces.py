"""The one description of observations and actions that networks, replay, policies and environments share."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from cuorl_lightning.data import Dataset
from cuorl_lightning.data.choices import logged_choices
from cuorl_lightning.spaces.choices import Choices
from cuorl_lightning.spaces.formulas import Formulas
from cuorl_lightning.spaces.history import History, MaxMove
from cuorl_lightning.spaces.space import Space


class Spaces(nn.Module):
    def __init__(
        self, observation: Space, action: Space, history: History | None = None, formulas: Formulas | None = None
    ) -> None:
        super().__init__()
        self.observation, self.action, self.history, self.formulas = observation, action, history, formulas
        self.discrete = isinstance(action, Choices)
        # What a deployed policy is given, and what its networks see.
        self.input_names = formulas.inputs if formulas else observation.names
        self.input_size = len(formulas.inputs) if formulas else observation.size
        self.seen_size = history.seen_size(observation, action) if history else observation.size

    @classmethod
    def of(
        cls,
        data: Dataset,
        normalise_observations: bool = True,
        counted: np.ndarray | None = None,
        history: int = 0,
        max_move: MaxMove = None,
    ) -> Self:
        """Only the rows in the mask `counted`, by default all, count towards the scaling of observations."""
        counted = np.ones(len(data), bool) if counted is None else counted
        labels = data.observation_names, data.observation_keys
        observation = Space.standardising(data.observations, counted if normalise_observations else None, *labels)
        action: Space
        if data.discrete:
            action = Choices(torch.from_numpy(logged_choices(data.actions)), data.action_names, data.action_labels)
        else:
            action = Space.spanning(data.actions, data.action_names)
        past = History.of(history, max_move, action) if history or max_move is not None else None
        formulas = Formulas(data.input_names, data.formulas, data.input_medians) if data.formulas else None
        return cls(observation, action, past, formulas)

    @property
    def move_share(self) -> Tensor | None:
        """Under a move limit: a network's action of 1, in the units in which the logged range is [-1, 1]."""
        limit = None if self.history is None else self.history.limit
        return None if limit is None else (limit / self.action.spread).float()

    def distance(self, chosen: Tensor, logged: Tensor) -> Tensor:
        """Between a network's actions and logged ones, with the logged range as [-1, 1] under any move limit."""
        difference, share = chosen.clamp(-1, 1) - logged, self.move_share
        return self.action.distance(difference if share is None else difference * share)

    def unit_action(self, raw: Tensor, last: Tensor) -> Tensor:
        """A raw action as the networks see it: scaled, or under a move limit as the move from `last`."""
        return (
            self.action.scaled(raw)
            if self.history is None or self.history.limit is None
            else self.history.as_move(raw, last)
        )

    def raw_action(self, unit: Tensor, last: Tensor) -> Tensor:
        """What a network's action in [-1, 1] commands after the raw action `last`.

        From outside the logged range, an action comes back no faster than its limit.
        """
        if self.history is None or (limit := self.history.limit) is None:
            return self.action.within_range(unit)
        return (last + unit * limit).clamp(self.action.low, self.action.high).clamp(last - limit, last + limit)

    def stored(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in _PARTS}
        return {name: part.stored() for name, part in parts.items() if part is not None}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        classes: dict[str, Any] = _PARTS | ({"action": Choices} if "choices" in stored["action"] else {})
        return cls(**{name: classes[name](**part) for name, part in stored.items()})


_PARTS: dict[str, Any] = {"observation": Space, "action": Space, "history": History, "formulas": Formulas}
