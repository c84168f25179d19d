"""Our own form of Dual POR for any goal in a maze: guides for every heading, and a learned distance to choose."""

import torch
from torch import Tensor, nn

from cuorl_lightning.algorithms.base import Algorithm
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import expectile_loss, imitation_error
from cuorl_lightning.networks import MLP, Blueprint, Ensemble, frozen_copy
from cuorl_lightning.replay import Transform, Transitions
from cuorl_lightning.replay.goals import Ahead, Paths, Within
from cuorl_lightning.settings import Count, Fraction, Lengths, NonNegative, Positive, PositiveOrNone, Widths

LEAST_COST = 1.5  # about what the learned distance makes of one horizon's travel
SHARE_WEIGHT = 0.3


class CompassPOR(Algorithm):
    """Guides propose the ways on that the data knows here. The one that nears the goal fastest is followed.

    Time is counted in horizons, and length in reaches: how far each column goes in a horizon when it goes fast.

    Args:
        horizon: How many steps a guide looks ahead, and the most that a value's target spans.
        waypoint: How many steps along a guide's path the execute policy aims.
        guides: How many headings there are.
        least_share: A guide is followed only where at least this share of the logged paths go its way.
        most_cost: A guide's end that is farther than this by the learned distance lies in or beyond a wall, since one
            horizon's travel measures about 1.5. It is followed only as a last resort. Null allows any.
        temperature: How softly the best guide is chosen.
        jitter: The spread of noise on the places that guides learn from. It teaches them the way back to the data.
        wavelengths: Value and guides see sines and cosines of these lengths. The longest must span the maze.
        hidden: Widths of the hidden layers of value and guides.
        execute_hidden: Widths of the execute policy's hidden layers.
        code_size: The value is minus the distance between the codes of state and goal, which have this many numbers.
        goals: How many of the batch's later states serve as goals for each state.
        expectile: How near the distance is to the shortest logged one; 0.5 is their mean.
        discount: γ for one horizon.
        polyak: How far the target network moves in each update.
        value_rate: The value's learning rate, which falls to 0 on a cosine.
        policy_rate: The same for guides and execute policy.
    """

    horizon: Count = 25
    waypoint: Count = 8
    guides: Count = 12
    least_share: Fraction = 0.015
    most_cost: PositiveOrNone = 2.0
    temperature: Positive = 0.07
    jitter: NonNegative = 0.15
    wavelengths: Lengths = (4.0, 8.0, 16.0, 32.0)
    hidden: Widths = (128, 128)
    execute_hidden: Widths = (64, 64)
    code_size: Count = 32
    goals: Count = 48
    expectile: Fraction = 0.93
    discount: Fraction = 0.985
    polyak: Fraction = 0.05
    value_rate: Positive = 4e-3
    policy_rate: Positive = 2e-3

    takes_goal = True

    def build(self, blueprint: Blueprint) -> None:
        size, waves = blueprint.observation_size, self.wavelengths
        self.reach = nn.Buffer(blueprint.constant(1, size, value=1.0).detach())
        self.value = Ensemble(blueprint, size, self.hidden, self.code_size, 1, norm=True, wavelengths=waves)
        self.target_value = frozen_copy(self.value)
        self.headings = nn.ParameterList([blueprint.uniform(1, self.guides, size, bound=0.3)])
        self.guide = Ensemble(blueprint, size, self.hidden, self.guides * (1 + 2 * size), 1, wavelengths=waves)
        self.execute = MLP(blueprint, 2 * size, self.execute_hidden, blueprint.action_size)

    def calibrate(self, transitions: Transitions) -> None:
        self._paths = Paths(transitions, cut_at_jumps=True)
        self.reach.copy_(self._paths.reach(self.horizon))

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        return (observation_size + 1,)

    def transforms(self) -> list[Transform]:
        paths, horizon = self._paths, self.horizon
        return [Within(paths, "later", horizon), Ahead(paths, "waypoint", self.waypoint), Ahead(paths, "end", horizon)]

    def update(self, batch: Batch, step: Step) -> None:
        step.minimise(self.value, self.value_loss(batch, step), self.value_rate, cosine=True)
        heading_loss, guide_loss = self.guide_losses(batch, step)
        step.minimise(self.headings, heading_loss, self.policy_rate, cosine=True)
        step.minimise(self.guide, guide_loss, self.policy_rate, cosine=True)
        step.minimise(self.execute, self.execute_loss(batch, step), self.policy_rate, cosine=True)
        step.track(self.target_value, self.value, self.polyak)

    def value_loss(self, batch: Batch, step: Step) -> Tensor:
        """The way to a goal takes the time to a later state and the rest from there, and near the least of those."""
        later, time = batch.extra["later"], batch.extra["later_steps"] / self.horizon
        here, there = self.code(self.value, torch.cat([batch.observation, later], 1)).chunk(2, 1)
        slow = self.code(self.target_value, later)
        rest = distance(slow[:, :, None], slow[:, None, : self.goals])
        whole = distance(here[:, :, None], there[:, None, : self.goals])
        step.record("value", -whole)
        errors = whole - (time[..., None] + self.discount ** time[..., None] * rest)
        far = expectile_loss(errors, self.expectile).mean(-1)
        return far + expectile_loss(distance(here, there) - time, self.expectile)

    def guide_losses(self, batch: Batch, step: Step) -> tuple[Tensor, Tensor]:
        """Each guide owns the paths that end nearest its heading, and learns their middle and their share."""
        moving = ((batch.extra["end"] - batch.observation) / self.reach).square().mean(-1).clamp(max=1).square()
        state = batch.observation + self.jitter * self.reach * batch.noise[..., :-1]
        path = torch.stack([(batch.extra[name] - state) / self.reach for name in ("waypoint", "end")], 2)
        gaps = (self.headings[0] - path[:, :, 1:]).square().sum(-1)
        owner = (gaps <= gaps.amin(-1, keepdim=True)).float()
        proposed, log_shares = self.propose(state)
        miss = (owner * ((proposed - path[:, :, None]).square().sum((-1, -2)) + 1e-3).sqrt()).sum(-1)
        log_share = (owner * log_shares).sum(-1)
        weight = moving / (log_share.detach().exp() + 0.01)  # a rare turning counts nearly as much as the main road
        step.record("weight", weight)
        step.record("guide_error", miss)
        return moving * (owner * gaps).sum(-1), weight * (miss - SHARE_WEIGHT * log_share)

    def execute_loss(self, batch: Batch, step: Step) -> Tensor:
        """Faster stretches weigh more: where the log stands still, any action seems to get there."""
        offset = (batch.extra["later"] - batch.observation) / self.reach
        speed = offset.square().mean(-1) * (self.horizon / batch.extra["later_steps"].clamp(min=1)).square()
        error = imitation_error(self.execute(batch.observation, offset), batch)
        step.record("imitation_error", error)
        return speed.clamp(max=2) * error

    def code(self, network: Ensemble, state: Tensor) -> Tensor:
        return 2 * network(state / self.reach).squeeze(1)

    def propose(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """Offsets in reaches [seeds, batch, guides, waypoint or end, columns], and each guide's log share."""
        output = self.guide(state / self.reach).squeeze(1).unflatten(-1, (self.guides, -1))
        return output[..., 1:].unflatten(-1, (2, -1)), output[..., 0].log_softmax(-1)

    def act_towards(self, observation: Tensor, goal: Tensor) -> Tensor:
        paths, log_shares = self.propose(observation)
        ends = observation[:, :, None] + paths[:, :, :, 1] * self.reach[:, :, None]
        points = torch.cat([observation[:, :, None], goal[:, :, None], ends], 2)
        codes = self.code(self.value, points.flatten(1, 2)).unflatten(1, (-1, self.guides + 2))
        here, there, proposed = codes.split([1, 1, self.guides], 2)
        left, cost = distance(here, there), distance(here, proposed).clamp(min=LEAST_COST)
        progress = (left - distance(proposed, there)) / cost  # at most 1, even for an end beyond a wall
        if self.most_cost is not None:
            progress = progress - 2 * (cost - self.most_cost).clamp(min=0)
        choice = ((progress - 100 * (log_shares.exp() < self.least_share)) / self.temperature).softmax(-1)
        waypoint = (choice[..., None] * paths[:, :, :, 0]).sum(2)
        goal_is_nearer = left < (choice * cost).sum(-1, keepdim=True)
        offset = torch.where(goal_is_nearer, (goal - observation) / self.reach, waypoint)
        return self.execute(observation, offset).clamp(-1, 1)

    def goal_value(self, observation: Tensor, goal: Tensor) -> Tensor:
        return -distance(self.code(self.value, observation), self.code(self.value, goal))


def distance(a: Tensor, b: Tensor) -> Tensor:
    """The 16-norm. The largest difference alone can express any metric, and this is its smooth neighbour."""
    powers = ((a - b).square() + 1e-3).square().square().square()  # the floor keeps subnormal numbers out
    return 2 * powers.sum(-1).sqrt().sqrt().sqrt().sqrt()
