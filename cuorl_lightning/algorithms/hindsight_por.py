"""Our own form of Dual POR for moving things: the guides see the goal, since an arm has too many ways to go."""

import torch
from torch import Tensor, nn

from cuorl_lightning.algorithms.base import Algorithm
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import advantage_weight, expectile_loss, imitation_error
from cuorl_lightning.networks import MLP, Blueprint, Critics, columns_of, frozen_copy
from cuorl_lightning.networks.angles import Harmonics
from cuorl_lightning.replay import Transform, Transitions
from cuorl_lightning.replay.goals import Ahead, Paths, Within
from cuorl_lightning.settings import Count, Fraction, NonNegative, Positive, Widths

SPREAD = 0.03  # of the offsets around a guide's, in reaches


class HindsightPOR(Algorithm):
    """Guides propose how the log went on when it reached such a goal soon. Their shares and the value choose one.

    Time is counted in horizons, and length in reaches: how far each column goes in a horizon when it goes fast.

    Args:
        goal_columns: The observation columns that a goal is about, such as an object's position. By default all.
        goal_steps: The furthest that a training goal lies ahead: about as long as one task takes in the log.
        horizon: How many steps a guide looks ahead, and a value's target spans.
        guides: How many modes the guides fit.
        alpha: The factor on the advantage in the imitation weights.
        temperature: The gain in value that outweighs a guide's share being e times smaller.
        jitter: The size of noise on the states that the policies learn from. It teaches the way back to the data.
        hidden: Widths of the guides' hidden layers.
        value_hidden: Widths of the value's hidden layers.
        execute_hidden: Widths of the execute policy's hidden layers.
        expectile: How near the value is to the best logged outcome; 0.5 is their mean.
        polyak: How far the target network moves in each update.
        rate: Adam's learning rate, which falls to 0 on a cosine.
    """

    goal_columns: tuple[int, ...] = ()
    goal_steps: Count = 80
    horizon: Count = 5
    guides: Count = 3
    alpha: NonNegative = 0.3
    temperature: Positive = 0.3
    jitter: NonNegative = 0.05
    hidden: Widths = (256, 256)
    value_hidden: Widths = (128, 128)
    execute_hidden: Widths = (128, 128)
    expectile: Fraction = 0.7
    polyak: Fraction = 0.05
    rate: Positive = 2e-3

    takes_goal = True

    def build(self, blueprint: Blueprint) -> None:
        size = blueprint.observation_size
        blueprint.spaces.observation.require_columns("goal_columns", self.goal_columns)
        seen = size + (len(self.goal_columns) or size)
        self.reach = nn.Buffer(blueprint.constant(1, size, value=1.0).detach())
        self.value = Critics(blueprint, seen, self.value_hidden, members=1, norm=True)
        self.target_value = frozen_copy(self.value)
        self.harmonics = Harmonics(blueprint)
        self.guide = MLP(blueprint, seen + self.harmonics.size, self.hidden, self.guides * (1 + size))
        self.execute = MLP(blueprint, 2 * size, self.execute_hidden, blueprint.action_size)

    def calibrate(self, transitions: Transitions) -> None:
        self._paths = Paths(transitions)
        self.reach.copy_(self._paths.reach(self.horizon))
        self.harmonics.calibrate(transitions.observations(self._paths.sample))

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        return (observation_size + 1,)

    def transforms(self) -> list[Transform]:
        return [Within(self._paths, "goal", self.goal_steps), Ahead(self._paths, "end", self.horizon)]

    def update(self, batch: Batch, step: Step) -> None:
        advantage = self.advantage(batch, step)
        weight = advantage_weight(advantage, self.alpha)
        step.record("weight", weight)
        step.minimise(self.value, expectile_loss(advantage, self.expectile), self.rate, cosine=True)
        state = batch.observation + self.jitter * self.reach * batch.noise[..., :-1] ** 3  # a few columns slip far
        step.minimise(self.guide, weight * self.guide_loss(state, batch), self.rate, cosine=True)
        error = imitation_error(self.execute(state, (batch.extra["end"] - batch.observation) / self.reach), batch)
        step.record("imitation_error", error)
        step.minimise(self.execute, weight * error, self.rate, cosine=True)
        step.track(self.target_value, self.value, self.polyak)

    def advantage(self, batch: Batch, step: Step) -> Tensor:
        """The value is minus the time to the goal."""
        goal, to_goal, to_end = (batch.extra[name] for name in ("goal", "goal_steps", "end_steps"))
        rest = self.target_value(self.seen(batch.extra["end"], goal)).squeeze(1) * (to_goal > to_end)
        value = self.goal_value(batch.observation, goal)
        step.record("value", value)
        return rest - to_goal.minimum(to_end) / self.horizon - value

    def guide_loss(self, state: Tensor, batch: Batch) -> Tensor:
        """The guides fit the logged offsets together, as a mixture."""
        offsets, log_shares = self.propose(state, batch.extra["goal"])
        misses = (offsets - ((batch.extra["end"] - state) / self.reach)[:, :, None]).abs().mean(-1)
        return -SPREAD * (log_shares - misses / SPREAD).logsumexp(-1)

    def seen(self, state: Tensor, goal: Tensor) -> Tensor:
        way = goal - state
        return torch.cat([state, columns_of(way, self.goal_columns) if self.goal_columns else way], -1)

    def propose(self, state: Tensor, goal: Tensor) -> tuple[Tensor, Tensor]:
        """Offsets in reaches [seeds, batch, guides, columns], and each guide's log share."""
        output = self.guide(self.seen(state, goal), self.harmonics(state)).unflatten(-1, (self.guides, -1))
        return output[..., 1:], output[..., 0].log_softmax(-1)

    def act_towards(self, observation: Tensor, goal: Tensor) -> Tensor:
        offsets, log_shares = self.propose(observation, goal)
        ends = observation[:, :, None] + offsets * self.reach[:, :, None]
        values = self.value(self.seen(ends, goal[:, :, None]).flatten(1, 2)).squeeze(1).unflatten(1, (-1, self.guides))
        choice = (log_shares + values / self.temperature).softmax(-1)
        return self.execute(observation, (choice[..., None] * offsets).sum(2)).clamp(-1, 1)

    def goal_value(self, observation: Tensor, goal: Tensor) -> Tensor:
        return self.value(self.seen(observation, goal)).squeeze(1)
