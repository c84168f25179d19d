"""One trained agent in the user's own units: load it, act with it, save it."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from cuorl_lightning import upgrades
from cuorl_lightning.data import flatten_observation
from cuorl_lightning.errors import DamagedFile, UserError
from cuorl_lightning.networks import Blueprint
from cuorl_lightning.policy.agent import Agent, Weights
from cuorl_lightning.policy.memory import memory_size, recall, remember
from cuorl_lightning.spaces import Choices, Spaces
from cuorl_lightning.system.storage import atomic, check_version

FORMAT_VERSION = 3
Shape = tuple[int, ...]
type Observation = ArrayLike | Mapping[str, Any]


class Policy(nn.Module):
    """Maps raw observations [batch, n] to raw actions [batch, m].

    A NaN or infinite reading counts as the one before it if the policy has a memory, and else as the logged mean.
    """

    def __init__(
        self,
        algorithm: type[Agent],
        settings: Mapping[str, Any],
        weights: Weights,
        spaces: Spaces,
        value_scale: tuple[float, float] | None = None,
    ) -> None:
        super().__init__()
        self.spaces, self._value_scale = spaces, value_scale
        self.explore: Callable[[Tensor], Tensor] | None = None  # changes the networks' actions, while learning online
        self.action_labels = spaces.action.labels
        self.choices = spaces.action.choices.numpy() if isinstance(spaces.action, Choices) else None
        self.observation_names, self.action_names = spaces.input_names, spaces.action.names
        self.memory_size = memory_size(spaces)
        self._memory: np.ndarray | None = None
        self.agent = algorithm(**settings)
        self.agent.build(Blueprint([0], spaces))
        self.agent.load_state_dict(weights)
        self.requires_grad_(False).eval()

    def forward(
        self,
        observation: Tensor,
        goal: Tensor | None = None,
        last_action: Tensor | None = None,
        memory: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """The action; with a history or a move limit, the action and the next memory."""
        spaces, history = self.spaces, self.spaces.history
        observation = self._computed(observation)
        if history is None:
            seen = spaces.observation.reading(observation)[None]
            if goal is None:
                return spaces.action.within_range(self._unit_action(seen))
            goal = spaces.observation.reading(self._computed(goal))[None]
            return spaces.action.within_range(self.agent.act_towards(seen, goal)[0])
        assert last_action is not None and memory is not None
        observations, actions, last_action = recall(spaces, memory, observation, last_action)
        unit = self._unit_action(history.seen(observations, actions)[None])
        action = spaces.raw_action(unit, last_action)
        return action, remember(spaces, observations, actions, action)

    def act(
        self, observation: Observation, goal: Observation | None = None, last_action: Observation | None = None
    ) -> np.ndarray:
        """The action for one observation or a batch: an array, a dict like the data's, or values by column name.

        Args:
            observation: In the log's units.
            goal: For a goal-conditioned policy, the observation to reach: one, or one for each of the batch.
            last_action: For a policy with a history or a move limit, the action that was really applied. It remembers
                until `reset`, and after the first call assumes its own last action unless told otherwise.
        """
        if (goal is not None) != self.agent.takes_goal:
            raise UserError(f"This policy takes {'a' if goal is None else 'no'} goal.")
        if self.memory_size:
            action, self._memory = self.step(observation, self._or_own(last_action), self._memory)
            return action
        arrays = [self._observed(each) for each in (observation, goal) if each is not None]
        arrays = list(np.broadcast_arrays(*arrays)) if goal is not None else arrays
        with torch.inference_mode():
            actions = self(*(torch.tensor(array.reshape(-1, array.shape[-1])) for array in arrays))
        return actions.numpy().reshape(*arrays[0].shape[:-1], -1)

    def reset(self) -> None:
        """Forgets the past, as before a new episode."""
        self._memory = None

    def step(
        self, observation: Observation, last_action: Observation, memory: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`act` for a caller that keeps the memory itself, as with the export: the action, and the next memory."""
        if not self.memory_size:
            raise UserError("This policy has no history or move limit. Call `act`.")
        batch, flat = self._with_past(observation, last_action, memory)
        with torch.inference_mode():
            action, following = self(flat[0], None, *flat[1:])
        return action.numpy().reshape(*batch, -1), following.numpy().reshape(*batch, -1)

    def value(
        self, observation: Observation, action: Observation | None = None, last_action: Observation | None = None
    ) -> np.ndarray:
        """The algorithm's own estimate of the discounted return from a state or an action, in the rewards' unit.

        With a history or a move limit, call it before `act` on the same observation. It leaves the memory as it is.
        """
        batch, seen, last = self._seen(observation, last_action)
        with torch.inference_mode():
            if action is None:
                value = self.agent.state_value(seen)
            else:
                raw = _as_array(action, "action", self.spaces.action.size, self.action_names)
                if batch and raw.shape[:-1] not in ((), batch):
                    raise UserError("Give one action, or one for each observation; or several for one observation.")
                batch = batch or raw.shape[:-1]
                raw = np.broadcast_to(raw, (*batch, raw.shape[-1])).reshape(-1, raw.shape[-1])
                unit = self.spaces.unit_action(torch.tensor(raw), last)[None]
                value = self.agent.action_value(seen.expand(-1, len(raw), -1), unit)
        if value is None:
            raise UserError(
                f"{type(self.agent).__name__} learns no value of {'a state' if action is None else 'an action'}."
            )
        if self._value_scale is None:
            raise UserError(
                "This policy's values have no known unit. Either its rewards were shifted in episodes that terminate, "
                "or it is from before release 0.6.0: then delete the run's results.json, and fit its config.yaml."
            )
        factor, shift = self._value_scale
        return (factor * value[0].double().numpy() + shift).reshape(batch)

    def probabilities(self, observation: Observation, last_action: Observation | None = None) -> np.ndarray:
        """One for each row of `choices`. `act` takes the likeliest. Like `value`, it leaves the memory as it is."""
        if self.choices is None:
            raise UserError("This policy's actions are amounts, so it has no probabilities.")
        batch, seen, _ = self._seen(observation, last_action)
        with torch.inference_mode():
            return self.agent.act(seen).numpy().reshape(*batch, -1)

    def _unit_action(self, seen: Tensor) -> Tensor:
        action = self.agent.act(seen)[0]
        return self.explore(action) if self.explore else action

    def _seen(self, observation: Observation, last_action: Observation | None) -> tuple[Shape, Tensor, Tensor]:
        """The batch's shape, what the networks see, and the raw action before."""
        if self.spaces.history is None:
            array = self._observed(observation)
            raw = self._computed(torch.tensor(array.reshape(-1, array.shape[-1])))
            return array.shape[:-1], self.spaces.observation.reading(raw)[None], torch.zeros(0)
        batch, (raw, last, memory) = self._with_past(observation, self._or_own(last_action), self._memory)
        observations, actions, last = recall(self.spaces, memory, self._computed(raw), last)
        return batch, self.spaces.history.seen(observations, actions)[None], last

    def _or_own(self, last_action: Observation | None) -> Observation:
        """NaN stands for the action in the memory."""
        if last_action is None and self._memory is None:
            raise UserError("This policy has a history or a move limit, so its first call needs last_action.")
        return np.full(self.spaces.action.size, np.nan) if last_action is None else last_action

    def _with_past(
        self, observation: Observation, last_action: Observation, memory: np.ndarray | None
    ) -> tuple[Shape, list[Tensor]]:
        """The batch's shape, and the three as tables."""
        array = self._observed(observation)
        batch = array.shape[:-1]
        memory = np.zeros((*batch, self.memory_size), np.float32) if memory is None else np.asarray(memory, np.float32)
        last = _as_array(last_action, "last_action", self.spaces.action.size, self.action_names)
        try:
            last = np.broadcast_to(last, (*batch, last.shape[-1]))
            memory = memory.reshape(*batch, self.memory_size)
        except ValueError as error:
            raise UserError(
                "last_action or the memory does not fit this batch. For a new batch, call `reset`."
            ) from error
        return batch, [torch.tensor(each.reshape(-1, each.shape[-1])) for each in (array, last, memory)]

    def save(self, path: Path | str) -> None:
        algorithm = type(self.agent)
        content = {
            "format_version": FORMAT_VERSION,
            "algorithm": f"{algorithm.__module__}:{algorithm.__qualname__}",
            "settings": self.agent.settings(),
            "weights": dict(self.agent.state_dict()),
            "spaces": self.spaces.stored(),
            "value_scale": self._value_scale,
        }
        with atomic(Path(path)) as draft, draft.open("wb") as file:
            torch.save(content, file)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        content = load_weights_only(Path(path), FORMAT_VERSION)
        if "algorithm" not in content:
            raise UserError(f"{path} is not a policy. A finished run keeps its policies in its `policies` folder.")
        content = upgrades.policy(content)
        try:
            algorithm = pkgutil.resolve_name(content["algorithm"])
        except (ImportError, AttributeError) as error:
            raise UserError(f"{path} needs the class {content['algorithm']}, which is not installed.") from error
        if not (isinstance(algorithm, type) and issubclass(algorithm, Agent)):
            raise UserError(f"{path} names {content['algorithm']}, which is not an algorithm.")
        spaces = Spaces.from_stored(content["spaces"])
        return cls(algorithm, content["settings"], content["weights"], spaces, content.get("value_scale"))

    def _computed(self, raw: Tensor) -> Tensor:
        formulas = self.spaces.formulas
        return formulas(raw.double()) if formulas else raw  # as in training: large tags may differ by little

    def _observed(self, values: Any) -> np.ndarray:
        if (keys := self.spaces.observation.keys) and isinstance(values, Mapping):
            values = flatten_observation(values, keys)
        return _as_array(values, "observation", self.spaces.input_size, self.observation_names)


def _as_array(values: Any, what: str, size: int, names: Sequence[str]) -> np.ndarray:
    """By name where the values have the columns' names, as a dict or a pandas object may, and else by position."""
    labels = set(values.keys()) if hasattr(values, "keys") else set()
    if names and labels >= set(names):
        values = np.stack([np.asarray(values[name], np.float64) for name in names], -1)
    elif isinstance(values, Mapping) or labels & set(names):
        missing = ", ".join(name for name in names if name not in labels)
        raise UserError(f"The policy also needs {missing}." if names else f"The policy takes its {what} as an array.")
    flat = np.array(values, dtype=np.float64, ndmin=1)
    if flat.shape[-1] != size:
        raise UserError(f"The policy takes {size} {what} values, not {flat.shape[-1]}.")
    return flat


def load_weights_only(path: Path, newest_version: int) -> dict[str, Any]:
    if not path.is_file():
        raise DamagedFile(f"There is no file {path}.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # damaged bytes make the safe loader raise nearly anything
        raise DamagedFile(f"{path} is damaged, or holds more than weights, and was not loaded.") from error
    check_version(path, content, newest_version)
    return content
