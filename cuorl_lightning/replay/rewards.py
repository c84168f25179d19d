"""The change of units between logged rewards and those that the networks learn."""

from typing import Literal, NamedTuple

import numpy as np
from torch import Tensor

from cuorl_lightning.data import Dataset
from cuorl_lightning.errors import UserError

RewardFactor = float | Literal["auto", "return_range"]
TOP = 0.99  # the quantile that becomes 0; not the maximum, which may be a rare bonus


class RewardScale(NamedTuple):
    """Training sees `factor` r + `shift`."""

    factor: float = 1.0
    shift: float = 0.0
    origin: float = 0.0  # the logged reward that counts as neither good nor bad, where returns are compared
    move_cost: float = 0.0  # subtracted for each whole range that the actions travel, on average

    @property
    def is_for_endless(self) -> bool:
        return self.origin != 0

    def of(self, rewards: Tensor) -> Tensor:
        return (rewards * self.factor + self.shift).float()

    def __str__(self) -> str:
        return f"{self.factor:g} r {self.shift:+g}"


def reward_scale(data: Dataset, factor: RewardFactor, shift: float) -> RewardScale:
    if factor == "return_range":
        if (spread := float(np.ptp(data.episode_returns))) == 0:
            raise UserError("Every episode has the same return, so --data.reward_scale must be a number or auto.")
        return RewardScale(1000 / spread, shift)
    if factor != "auto":
        return RewardScale(factor, shift)
    if shift or not data.rewarded:
        return RewardScale(1.0, shift)  # a shift is meant in the logged unit
    rewards, terminated = data.rewards, data.terminated
    if _only_the_goal_pays(data):
        # Only the goal pays and only the goal ends an episode, so a cost per step asks for the same shortest path.
        return RewardScale(1 / float(rewards.max()), -1.0)
    return unit_free(rewards, endless=not terminated.any())


def unit_free(logged: np.ndarray, endless: bool) -> RewardScale:
    """Rewards of size 1 in any unit. An offset goes too, unless episodes terminate: then it is pay for going on."""
    rewards = logged.astype(np.float64)
    low, high = float(rewards.min()), float(rewards.max())
    origin = float(rewards.mean()) if endless else 0.0
    if endless and low == high:
        return RewardScale(1.0, -1 - high, origin)
    if endless and ((rewards == low) | (rewards == high)).all():
        return RewardScale(1 / (high - low), -high / (high - low), origin)
    top = float(np.quantile(rewards, TOP)) if endless else 0.0
    size = float(np.sqrt(np.square(rewards - top).mean())) or 1.0
    return RewardScale(1 / size, -top / size + 0.0, origin)


def value_scale(data: Dataset, scale: RewardScale, discount: float) -> tuple[float, float] | None:
    """The factor and the shift that take a learned value back to the logged rewards' unit, if any do."""
    if not scale.factor or (scale.shift and discount == 1):
        return None
    endless = scale.shift and scale.shift / (1 - discount)
    if not scale.shift or scale.is_for_endless or not data.terminated.any():
        return 1 / scale.factor, -endless / scale.factor
    if not _only_the_goal_pays(data):
        return None  # the shift has added an unknown number of steps
    prize = float(data.rewards.max())
    factor = prize / (scale.factor * prize - discount * endless)
    return factor, -factor * endless


def _only_the_goal_pays(data: Dataset) -> bool:
    rewards, terminated = data.rewards, data.terminated
    return bool(terminated.any() and rewards.max() > 0 and np.array_equal(rewards, rewards.max() * terminated))
