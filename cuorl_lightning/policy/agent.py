"""The part of an algorithm that a deployed policy needs."""

from torch import Tensor

from cuorl_lightning.engine import Learner
from cuorl_lightning.networks import Blueprint
from cuorl_lightning.settings import Settings

Weights = dict[str, Tensor]


class Agent(Settings, Learner):
    takes_goal = False  # if so, it has `act_towards` and `goal_value` in place of `act` and `state_value`
    takes_choices = False  # whether it has a form for discrete actions, in which `act` gives each one's probability

    def build(self, blueprint: Blueprint) -> None:
        """Creates the networks, as attributes."""
        raise NotImplementedError

    def act(self, observation: Tensor) -> Tensor:
        """The deterministic action in [-1, 1]: [seeds, batch, observation] -> [seeds, batch, action]."""
        raise NotImplementedError

    def state_value(self, observation: Tensor) -> Tensor | None:
        """The agent's own estimate of each state's value, if it has one: [seeds, batch]."""
        return None

    def action_value(self, observation: Tensor, action: Tensor) -> Tensor | None:
        """The same for taking an action there."""
        return None

    def act_towards(self, observation: Tensor, goal: Tensor) -> Tensor:
        """Like `act`. A goal is an observation to reach, scaled in the same way."""
        raise NotImplementedError

    def goal_value(self, observation: Tensor, goal: Tensor) -> Tensor | None:
        return None
