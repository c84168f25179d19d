"""One trained agent in the user's own units: load it, act with it, save it."""

import pkgutil
from collections.abc import Mapping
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
from cuorl_lightning.spaces import Space, Spaces
from cuorl_lightning.system.storage import atomic, check_version

FORMAT_VERSION = 2
LARGEST_INPUT = 1e6  # in scaled units; far from where a layer could overflow
Observation = ArrayLike | Mapping[str, Any]


class Policy(nn.Module):
    """Maps raw observations [batch, n] to raw actions [batch, m]. A NaN or infinite reading counts as a usual one."""

    def __init__(self, algorithm: type[Agent], settings: Mapping[str, Any], weights: Weights, spaces: Spaces) -> None:
        super().__init__()
        self.spaces = spaces
        self.observation_names, self.action_names = spaces.observation.names, spaces.action.names
        self.agent = algorithm(**settings)
        self.agent.build(Blueprint([0], spaces))
        self.agent.load_state_dict(weights)
        self.requires_grad_(False).eval()

    def forward(self, observation: Tensor, goal: Tensor | None = None) -> Tensor:
        space, agent = self.spaces.observation, self.agent
        seen = _readings(space, observation)[None]
        action = agent.act(seen) if goal is None else agent.act_towards(seen, _readings(space, goal)[None])
        return self.spaces.action.within_range(action[0])

    def act(self, observation: Observation, goal: Observation | None = None) -> np.ndarray:
        """The action for one observation or a batch: an array, a dict like the data's, or values by column name.

        A goal-conditioned policy also takes the observation to reach: one, or one for each of the batch.
        """
        if (goal is not None) != self.agent.takes_goal:
            raise UserError(f"This policy takes {'a' if goal is None else 'no'} goal.")
        space = self.spaces.observation
        arrays = [_as_array(space, each) for each in (observation, goal) if each is not None]
        arrays = list(np.broadcast_arrays(*arrays)) if goal is not None else arrays
        with torch.inference_mode():
            actions = self(*(torch.tensor(array.reshape(-1, space.size)) for array in arrays))
        return actions.numpy().reshape(*arrays[0].shape[:-1], self.spaces.action.size)

    def save(self, path: Path | str) -> None:
        algorithm = type(self.agent)
        content = {
            "format_version": FORMAT_VERSION,
            "algorithm": f"{algorithm.__module__}:{algorithm.__qualname__}",
            "settings": self.agent.settings(),
            "weights": dict(self.agent.state_dict()),
            "spaces": self.spaces.stored(),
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
        return cls(algorithm, content["settings"], content["weights"], Spaces.from_stored(content["spaces"]))


def _readings(space: Space, raw: Tensor) -> Tensor:
    raw = raw.to(space.centre.dtype)
    usable = raw.abs() < torch.inf  # false for NaN too
    return space.scaled(raw.where(usable, space.centre)).clamp(-LARGEST_INPUT, LARGEST_INPUT)


def _as_array(space: Space, values: Any) -> np.ndarray:
    labels = set(values.keys()) if hasattr(values, "keys") else set()
    if space.names and not space.keys and labels >= set(space.names):
        values = np.stack([np.asarray(values[name], np.float64) for name in space.names], -1)
    elif isinstance(values, Mapping):
        if space.names and not space.keys:
            raise UserError(f"The policy also needs {', '.join(name for name in space.names if name not in labels)}.")
        values = flatten_observation(values, space.keys)
    flat = np.array(values, dtype=np.float64, ndmin=1)
    if flat.shape[-1] != space.size:
        raise UserError(f"The policy takes {space.size} observation values, not {flat.shape[-1]}.")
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
