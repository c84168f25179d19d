"""A log as the simulator sees it: in raw tags, and with a scaling of its own, so that it serves any policy."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cuorl_lightning.data import Dataset
from cuorl_lightning.data.pairing import pair, plain
from cuorl_lightning.errors import UserError
from cuorl_lightning.replay import Transitions, holdout
from cuorl_lightning.replay.transitions import take
from cuorl_lightning.spaces import Spaces
from cuorl_lightning.spaces.formulas import Formulas
from cuorl_lightning.spaces.history import newest_and_differences

HELD_OUT = 0.1
SAMPLE = 50_000  # rows, which are enough for any statistic


def spread_evenly(rows: Tensor, most: int) -> Tensor:
    return rows if len(rows) <= most else rows[torch.arange(most) * len(rows) // most]


class Record:
    """A state holds the policy's inputs, then any other tag that the reward needs. A past is newest first."""

    def __init__(self, data: Dataset, past: int) -> None:
        self.data, self.past = data, past
        self.transitions = Transitions(data, Spaces.of(data, normalise_observations=False))
        self.action = self.transitions.spaces.action
        self._inputs = data.input_names or data.observation_names
        seen = [name for name in self._inputs if name not in data.tags]
        self.names = (*seen, *data.tags)
        self._columns = [_place(name, data.observation_names) for name in seen] if data.formulas else slice(None)
        known = set(map(plain, (*self.names, *data.action_names)))
        is_usable = data.reward_formula and all(plain(name) in known for name, _ in data.reward_formula[0])
        self._formula = data.reward_formula if is_usable else None

        borders, training, _ = holdout.split(data.episode_starts, HELD_OUT)
        trains = torch.from_numpy(np.repeat(np.isin(np.arange(len(borders) - 1), training), np.diff(borders)))
        self.training, self.held_out = trains.nonzero()[:, 0], (~trains).nonzero()[:, 0]
        self.borders = torch.from_numpy(borders)

        self.sample = spread_evenly(self.training, SAMPLE)
        states, rewards = self._raw(self.sample, 0), self.rewards(self.sample)
        self._centre, self._spread = states.mean(0), _or_one(states.std(0, correction=0))
        self.size, self._reward_spread = states.shape[1], _or_one(rewards.std(correction=0))
        self._reward_centre = rewards.mean()
        bounds = [self.states(rows).aminmax(dim=0) for rows in self.transitions.state.split(SAMPLE)]
        self.low, self.high = (
            torch.stack([low for low, _ in bounds]).amin(0),
            torch.stack([high for _, high in bounds]).amax(0),
        )

    def fingerprint(self) -> str:
        tags = b"".join(np.ascontiguousarray(values).tobytes() for values in self.data.tags.values())
        return hashlib.sha256(f"{self.data.fingerprint()} {self._columns} {self.past}".encode() + tags).hexdigest()[:16]

    def states(self, rows: Tensor, ahead: int = 0) -> Tensor:
        """Scaled: at these rows, or one step ahead."""
        return ((self._raw(rows, ahead) - self._centre) / self._spread).float()

    def unscaled(self, states: Tensor) -> Tensor:
        return self._centre + self._spread * states

    def actions(self, rows: Tensor) -> Tensor:
        return self.action.scaled(take(self.transitions.raw_actions, rows))

    def rewards(self, rows: Tensor) -> Tensor:
        return take(self.transitions.raw_rewards, rows).double()

    def pasts(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The states and actions from each row back. Before its start, an episode is taken to have stood still."""
        back = rows.unsqueeze(-1) - torch.arange(self.past + 1)
        back = torch.maximum(back, self.transitions.episode_bounds(rows.contiguous())[0].unsqueeze(-1))
        return self.states(back), self.actions(back)

    def causes(self, states: Tensor, actions: Tensor) -> Tensor:
        """What the model is given, from such pasts."""
        return newest_and_differences(states, actions)

    def effects(self, rows: Tensor) -> Tensor:
        """What the model predicts: the change of state, and last the reward."""
        reward = (self.rewards(rows) - self._reward_centre) / self._reward_spread
        return torch.cat([self.states(rows, 1) - self.states(rows), reward.float().unsqueeze(-1)], -1)

    def reward(self, predicted: Tensor, states: Sequence[Tensor], actions: Sequence[Tensor]) -> Tensor:
        """By the log's formula, if it has one. `states` and `actions` are scaled, from the step before on."""
        learned = self._reward_centre + self._reward_spread * predicted
        if self._formula is None:
            return learned
        cells, tree = self._formula

        def cell(name: str, shift: int) -> Tensor:
            if plain(name) in map(plain, self.names):
                return self.unscaled(states[shift + 1])[..., _place(name, self.names)]
            return self.action.unscaled(actions[shift + 1])[..., _place(name, self.data.action_names)].double()

        value = Formulas((), (tree,))(torch.stack([cell(*each) for each in cells], -1))[..., 0]
        return value.where(value.isfinite(), learned)

    def input_columns(self, spaces: Spaces) -> list[int]:
        """Where in a state each input of a policy is."""
        own = [self.names.index(name) for name in self._inputs] or list(range(self.size))
        order = pair(spaces.input_names, self._inputs) if spaces.input_names and self._inputs else range(len(own))
        if order is None or len(own) != spaces.input_size:
            raise UserError("This log does not have the columns that the policy takes.")
        return [own[place] for place in order]

    def _raw(self, rows: Tensor, ahead: int) -> Tensor:
        observed = (self.transitions.raw_next_observations if ahead else self.transitions.raw_observations)(rows)
        tags = [torch.from_numpy(values)[rows, ahead, None] for values in self.data.tags.values()]
        return torch.cat([part.double() for part in (observed[..., self._columns], *tags)], -1)


def _place(name: str, names: Sequence[str]) -> int:
    """A later log may spell a name in another case."""
    return names.index(name) if name in names else list(map(plain, names)).index(plain(name))


def _or_one(spread: Tensor) -> Tensor:
    return spread.where(spread > 0, 1.0)
