"""The one loop that steps environments through whole episodes: for scores, videos and recordings."""

import math
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from cuorl_lightning.errors import UserError, cause_of

Act = Callable[[list[int], list[Any]], Iterable[np.ndarray]]  # the episodes still running, what they see -> actions


@dataclass(frozen=True)
class Episode:
    observations: list[Any] | np.ndarray  # one more than there are actions
    actions: np.ndarray
    rewards: np.ndarray
    terminations: np.ndarray


def play(envs: Sequence[gym.Env], seeds: Sequence[int], act: Act, name: str = "The environment") -> list[Episode]:
    """One episode per seed, each in an environment of its own, side by side so that `act` gets batches."""
    try:
        seen = [[_kept(env.reset(seed=seed)[0])] for env, seed in zip(envs, seeds, strict=False)]
    except Exception as error:  # an environment may raise anything
        raise UserError(f"{name} failed in a reset: {cause_of(error)}") from error
    steps: list[list[tuple[np.ndarray, float, bool]]] = [[] for _ in seeds]
    running = list(range(len(seeds)))
    while running:
        for index, action in zip(
            running.copy(), act(running.copy(), [seen[index][-1] for index in running]), strict=True
        ):
            try:
                observation, reward, terminated, truncated, _ = envs[index].step(action)
                if not math.isfinite(reward := reward.item() if isinstance(reward, np.ndarray) else float(reward)):
                    raise ValueError(f"its reward was {reward}")
            except Exception as error:
                raise UserError(f"{name} failed in step {len(seen[index])}: {cause_of(error)}") from error
            seen[index].append(_kept(observation))
            steps[index].append((action, reward, terminated))
            if terminated or truncated:
                running.remove(index)
    return [Episode(each, *map(np.array, zip(*own, strict=True))) for each, own in zip(seen, steps, strict=True)]


def _kept(observation: Any) -> Any:
    """An environment may change it in place. For an array, `deepcopy` takes ten times as long."""
    return observation.copy() if isinstance(observation, np.ndarray) else deepcopy(observation)
