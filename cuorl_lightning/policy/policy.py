"""One trained agent in the user's own units: load it, act with it, save it."""

import pickle
import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from cuorl_lightning.data import flatten_observation
from cuorl_lightning.engine import Learner
from cuorl_lightning.errors import UserError
from cuorl_lightning.networks import Blueprint
from cuorl_lightning.settings import Settings
from cuorl_lightning.spaces import Scaling
from cuorl_lightning.system.storage import atomic, check_version

FORMAT_VERSION = 1
Weights = dict[str, Tensor]


class Agent(Settings, Learner):
    """The part of an algorithm that a deployed policy needs."""

    def build(self, blueprint: Blueprint) -> None:
        """Creates the networks, as attributes."""
        raise NotImplementedError

    def act(self, observation: Tensor) -> Tensor:
        """The deterministic action in [-1, 1]: [seeds, batch, observation] -> [seeds, batch, action]."""
        raise NotImplementedError

    def state_value(self, observation: Tensor) -> Tensor | None:
        """The agent's own estimate of each state's value, if it has one: [seeds, batch]."""
        return None


class Policy(nn.Module):
    """Maps raw observations [batch, n] to raw actions [batch, m]."""

    def __init__(
        self,
        algorithm: type[Agent],
        settings: Mapping[str, Any],
        weights: Weights,
        scaling: Scaling,
        observation_keys: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.scaling, self.observation_keys = scaling, tuple(observation_keys)
        self.observation_size, self.action_size = len(scaling.observation_mean), len(scaling.action_low)
        self.agent = algorithm(**settings)
        self.agent.build(Blueprint([0], self.observation_size, self.action_size))
        self.agent.load_state_dict(weights)
        self.requires_grad_(False).eval()

    def forward(self, observation: Tensor) -> Tensor:
        return self.scaling.raw_action(self.agent.act(self.scaling.observation(observation)[None])[0])

    def act(self, observation: ArrayLike | Mapping[str, Any]) -> np.ndarray:
        """The action for one observation (an array, or a dict like the data's), or for a batch of arrays."""
        if isinstance(observation, Mapping):
            observation = flatten_observation(observation, self.observation_keys)
        flat = np.array(observation, dtype=np.float32, ndmin=1)
        if flat.shape[-1] != self.observation_size:
            raise UserError(f"The policy takes {self.observation_size} observation values, not {flat.shape[-1]}.")
        with torch.inference_mode():
            actions = self(torch.from_numpy(flat.reshape(-1, self.observation_size)))
        return actions.numpy().reshape(*flat.shape[:-1], self.action_size)

    def save(self, path: Path | str) -> None:
        algorithm = type(self.agent)
        content = {
            "format_version": FORMAT_VERSION,
            "algorithm": f"{algorithm.__module__}:{algorithm.__qualname__}",
            "settings": self.agent.settings(),
            "weights": dict(self.agent.state_dict()),
            "scaling": dict(self.scaling.state_dict()),
            "observation_keys": self.observation_keys,
        }
        with atomic(Path(path)) as draft, draft.open("wb") as file:
            torch.save(content, file)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        content = load_weights_only(Path(path), FORMAT_VERSION)
        if "algorithm" not in content:
            raise UserError(f"{path} is not a policy. A finished run keeps its policies in its `policies` folder.")
        try:
            algorithm = pkgutil.resolve_name(content["algorithm"])
        except (ImportError, AttributeError) as error:
            raise UserError(f"{path} needs the class {content['algorithm']}, which is not installed.") from error
        if not (isinstance(algorithm, type) and issubclass(algorithm, Agent)):
            raise UserError(f"{path} names {content['algorithm']}, which is not an algorithm.")
        scaling = Scaling(**content["scaling"])
        return cls(algorithm, content["settings"], content["weights"], scaling, content["observation_keys"])


def load_weights_only(path: Path, newest_version: int) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
        raise UserError(f"{path} is damaged, or holds more than weights, and was not loaded.") from error
    check_version(path, content, newest_version)
    return content
