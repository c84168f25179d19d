"""What one seed gathers while it learns online. Fine-tuning and `collect`'s SAC share it."""

import logging
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from cuorl_lightning.envs.playing import Act, Episode, play

Columns = dict[str, Tensor]  # each [steps, ...]


class Experience:
    """Whole episodes are played ahead of the updates, so a checkpoint never falls inside one."""

    def __init__(self, seed: int, steps: int, columns_of: Callable[[Episode], Columns], device: Any = "cpu") -> None:
        from torchrl.data import LazyTensorStorage  # slow to import

        logging.getLogger("torchrl").setLevel(logging.WARNING)
        self._seed, self._steps, self._columns_of = seed, steps, columns_of
        self._storage = LazyTensorStorage(steps, device=device)
        self.returns: list[tuple[int, float]] = []  # the step at which each whole episode ended, and its return

    def __len__(self) -> int:
        return len(self._storage)

    def catch_up(self, steps: int, env: gym.Env, player: Callable[[np.random.Generator], Act]) -> None:
        """Plays until there are at least so many steps, and never more than were planned."""
        while len(self) < min(steps, self._steps):
            rng = np.random.default_rng([*b"online", self._seed, len(self)])
            limited = gym.wrappers.TimeLimit(env, self._steps - len(self))
            [episode] = play([limited], [int(rng.integers(2**31))], player(rng))
            self._add(self._columns_of(episode))
            if len(self) < self._steps or not self.returns:
                self.returns.append((len(self), float(episode.rewards.sum())))

    def sample(self, shape: tuple[int, ...], generator: torch.Generator) -> Columns:
        rows = torch.randint(len(self), shape, generator=generator, device=generator.device)
        return {name: column.unflatten(0, shape) for name, column in self._storage[rows.flatten()].items()}

    def stored(self) -> dict[str, Any]:
        columns = self._storage[: len(self)].items() if len(self) else ()
        return {"columns": {name: column.to("cpu", copy=True) for name, column in columns}, "returns": self.returns}

    def restore(self, stored: dict[str, Any]) -> None:
        self.returns = stored["returns"]
        if stored["columns"]:
            self._add(stored["columns"])

    def _add(self, columns: Columns) -> None:
        from tensordict import TensorDict

        count = len(columns["reward"])
        self._storage.set(torch.arange(len(self), len(self) + count), TensorDict(dict(columns), [count]))
