"""Actions in the form that an environment takes."""

import gymnasium as gym
import numpy as np

DISCRETE = gym.spaces.Discrete, gym.spaces.MultiDiscrete, gym.spaces.MultiBinary


def as_actions(flat: np.ndarray, space: gym.Space) -> np.ndarray:
    """From [episodes, columns] to one action of the space's own shape for each episode."""
    actions = flat.reshape(-1, *space.shape or ())
    return actions.astype(space.dtype) if isinstance(space, DISCRETE) else actions


def every_choice(space: gym.Space) -> np.ndarray:
    """[choices, columns] of a discrete space."""
    return np.indices(counts_of(space)).reshape(len(counts_of(space)), -1).T + np.ravel(getattr(space, "start", 0))


def counts_of(space: gym.Space) -> list[int]:
    """How many values each column of a discrete space has."""
    assert isinstance(space, DISCRETE)
    if isinstance(space, gym.spaces.MultiBinary):
        return [2] * int(np.prod(space.shape))
    return np.ravel(space.n if isinstance(space, gym.spaces.Discrete) else space.nvec).tolist()
