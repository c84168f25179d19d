"""Hierarchical implicit Q-learning (Park et al., 2023), as in OGBench."""

import torch
from torch import Tensor, nn

from cuorl_lightning.algorithms.base import Algorithm
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import advantage_weight, imitation_error
from cuorl_lightning.networks import MLP, Blueprint, Critics, Ensemble, frozen_copy
from cuorl_lightning.replay import Transform
from cuorl_lightning.replay.goals import Ahead, Hindsight, Paths
from cuorl_lightning.settings import Count, Fraction, NonNegative, Positive, Widths


class GoalValue(nn.Module):
    """Twin values V(s, φ(s, g)): [seeds, 2, batch]."""

    def __init__(self, blueprint: Blueprint, hidden: Widths, code_size: int) -> None:
        super().__init__()
        self.encoder = Ensemble(blueprint, 2 * blueprint.observation_size, hidden, code_size, 1, norm=True)
        self.twins = Critics(blueprint, blueprint.observation_size + code_size, hidden, norm=True)

    def code(self, observation: Tensor, goal: Tensor) -> Tensor:
        return on_sphere(self.encoder(observation, goal).squeeze(1))

    def forward(self, observation: Tensor, goal: Tensor) -> Tensor:
        return self.twins(observation, self.code(observation, goal))


class HIQL(Algorithm):
    """One value weights the imitation of a guide, which proposes a subgoal's code, and of an execute policy.

    Args:
        hidden: Widths of the hidden layers.
        code_size: How many numbers describe a goal or subgoal, as seen from a state.
        horizon: How many steps ahead a subgoal is.
        random_goals: The share of the guide's goals that come from anywhere, and not from later in the episode.
        discount: γ. Each step before the goal costs 1.
        expectile: How near V is to the best logged outcome; 0.5 is their mean.
        temperature: The factor on the advantage in both imitation weights.
        polyak: How far the target network moves in each update.
        rate: Adam's learning rate.
    """

    hidden: Widths = (256, 256)
    code_size: Count = 10
    horizon: Count = 25
    random_goals: Fraction = 0.0
    discount: Fraction = 0.99
    expectile: Fraction = 0.7
    temperature: NonNegative = 3.0
    polyak: Fraction = 0.005
    rate: Positive = 3e-4

    takes_goal = True

    def build(self, blueprint: Blueprint) -> None:
        size = blueprint.observation_size
        self.value = GoalValue(blueprint, self.hidden, self.code_size)
        self.target_value = frozen_copy(self.value)
        self.guide = MLP(blueprint, 2 * size, self.hidden, self.code_size)
        self.execute = MLP(blueprint, size + self.code_size, self.hidden, blueprint.action_size)

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        return (4,)

    def transforms(self) -> list[Transform]:
        paths = Paths(self.data.transitions)
        return [
            Hindsight(paths, "value_goal", current=0.2, anywhere=0.3, discount=self.discount),
            Hindsight(paths, "goal", anywhere=self.random_goals, noise=2),
            Ahead(paths, "subgoal", self.horizon),
            Ahead(paths, "towards_goal", self.horizon, until="goal"),
        ]

    def update(self, batch: Batch, step: Step) -> None:
        step.minimise(self.execute, self.execute_loss(batch, step), self.rate)
        step.minimise(self.guide, self.guide_loss(batch), self.rate)
        step.minimise(self.value, self.value_loss(batch, step), self.rate)
        step.track(self.target_value, self.value, self.polyak)

    def value_loss(self, batch: Batch, step: Step) -> Tensor:
        """The target networks alone say which side of the expectile a transition is on."""
        goal, going = batch.extra["value_goal"], 1 - batch.extra["value_goal_reached"].unsqueeze(1)
        targets = going * (self.discount * self.target_value(batch.next_observation, goal) - 1)
        gains = targets.amin(1) > self.target_value(batch.observation, goal).mean(1)
        values = self.value(batch.observation, goal)
        step.record("value", values)
        return torch.where(gains, self.expectile, 1 - self.expectile) * (targets - values).square().sum(1)

    def guide_loss(self, batch: Batch) -> Tensor:
        state, subgoal, goal = batch.observation, batch.extra["towards_goal"], batch.extra["goal"]
        miss = (self.guide(state, goal) - self.value.code(state, subgoal).detach()).square().mean(-1)
        return self.gain_weight(state, subgoal, goal) * miss

    def execute_loss(self, batch: Batch, step: Step) -> Tensor:
        state, subgoal = batch.observation, batch.extra["subgoal"]
        weight = self.gain_weight(state, batch.next_observation, subgoal)
        error = imitation_error(self.execute(state, self.value.code(state, subgoal).detach()), batch)
        step.record("weight", weight)
        step.record("imitation_error", error)
        return weight * error

    def gain_weight(self, state: Tensor, later: Tensor, goal: Tensor) -> Tensor:
        return advantage_weight(self.goal_value(later, goal) - self.goal_value(state, goal), self.temperature)

    def act_towards(self, observation: Tensor, goal: Tensor) -> Tensor:
        return self.execute(observation, on_sphere(self.guide(observation, goal))).clamp(-1, 1)

    def goal_value(self, observation: Tensor, goal: Tensor) -> Tensor:
        return self.value(observation, goal).mean(1)


def on_sphere(code: Tensor) -> Tensor:
    return code * (code.square().mean(-1, keepdim=True) + 1e-12).rsqrt()
