"""The environment that a policy is scored in, and the scale of its score."""

import importlib
import io
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from cuorl_lightning.envs.floor_plan import FloorPlan
from cuorl_lightning.envs.goals import Goals, goal_count
from cuorl_lightning.envs.wrappers import Wrapping, rewrap
from cuorl_lightning.errors import UserError, cause_of

_EXTRAS = ("gymnasium_robotics", "ogbench")  # which register their environments on import
_STORED = ("env_id", "options", "reference_returns", "wrappers", "pass_or_fail", "goals")


@dataclass(frozen=True)
class Task:
    """results.json holds the plain values, and only a registered id is ever built from them."""

    env_id: str
    options: dict[str, Any] = field(default_factory=dict)
    reference_returns: tuple[float, float] | None = None
    wrappers: list[Wrapping] = field(default_factory=list)
    pass_or_fail: bool = False  # whether every episode scores 0 or 100
    goals: int = 0  # how many the environment lists, if it does
    floor_plan: FloorPlan | None = field(default=None, repr=False)
    spec: EnvSpec | None = field(default=None, repr=False)  # for workers, whose registry lacks a script's own ids
    own: gym.Env | Callable[[], gym.Env] | None = field(default=None, repr=False)  # given in Python, in place of an id

    @property
    def score_type(self) -> str:
        return "normalised" if self.reference_returns else "return"

    @property
    def best_score(self) -> float | None:
        return 100.0 if self.pass_or_fail else None

    def score(self, returns: np.ndarray) -> np.ndarray:
        if self.reference_returns is None:
            return returns
        low, high = self.reference_returns
        return 100 * (returns - low) / (high - low)

    def make(self, **options: Any) -> gym.Env:
        try:
            env = self._build(options)
            return Goals(env) if goal_count(env) else env
        except Exception as error:  # an environment's constructor may raise anything
            raise UserError(f"The environment {self.env_id} cannot be built: {cause_of(error)}") from error

    def _build(self, options: dict[str, Any]) -> gym.Env:
        if self.own is None:
            return rewrap(_registered(self.spec or self.env_id, self.options | options), self.wrappers)
        env = _Borrowed(self.own) if isinstance(self.own, gym.Env) else self.own()
        if not isinstance(env, gym.Env):
            raise TypeError(f"it gave {type(env).__name__}, not a gymnasium.Env")
        return gym.wrappers.TimeLimit(env, **self.options) if self.options else env

    def stored(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _STORED}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        known = {name: stored[name] for name in _STORED if name in stored}
        known.setdefault("pass_or_fail", bool(stored.get("maze")))  # which older results say by naming a maze
        return cls(**known)


class _Borrowed(gym.Wrapper):
    def close(self) -> None:
        """It is its owner's to close."""


def _registered(env: str | EnvSpec, options: dict[str, Any]) -> gym.Env:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Gymnasium's advice to use newer versions, which have other rules
        if isinstance(env, str) and ":" in env:
            if str(Path.cwd()) not in sys.path:  # as under `python -m`; last, so that it shadows nothing
                sys.path.append(str(Path.cwd()))
        elif isinstance(env, str):
            for package in _EXTRAS:
                if env not in gym.registry and find_spec(package):
                    with redirect_stderr(io.StringIO()):  # they print release notes
                        importlib.import_module(package)
        return gym.make(env, disable_env_checker=True, **options)
