"""Our own form of Dual POR, for a body that must find its way through a maze."""

import math
from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor, nn

from cuorl_lightning.algorithms.dual_por import DualPOR
from cuorl_lightning.data.position import find_position
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.errors import UserError
from cuorl_lightning.networks import Blueprint, Gaussians, columns_of
from cuorl_lightning.replay.goals import Paths
from cuorl_lightning.settings import (
    Count,
    Fraction,
    LengthsOrAuto,
    NonNegative,
    NonNegativeOrAuto,
    Positive,
    PositiveOrAuto,
    Widths,
    settled,
)
from cuorl_lightning.training.datamodule import OfflineData

JITTER = 0.5  # reaches
MOVING = 0.3  # reaches in a horizon; less is standing or lying still
SHORTEST_WAVE = 2.5  # reaches
LONGEST_WAVE = 2.2  # times the range of the position, so that no two places look the same
STEPS_PER_VALUE = 10


class WaypointPOR(DualPOR):
    """Values and guides plan on the position alone, many steps ahead. The execute policy walks to their waypoint.

    Settings that are `auto` come from the data.

    Args:
        position: The observation columns that hold the position. With none, a waypoint is a whole state.
        mixture: Whether the guides fit the data together, as two modes. In the paper each fits all of it.
        guides: 1 is the control.
        reach: The unit of length of each position column: how far it goes in a horizon when it goes fast.
        wavelengths: Values and guides see sines and cosines of these lengths, which resolve finer detail.
        jitter: The spread of noise on the places that guides learn from. It teaches them the way back to the data.
        stride: How far away a waypoint may be; 0 is any distance. Guides favour the fastest stretches, and a body that
            is always asked for those falls over, so this is how far the log usually goes when it moves.
        value_unit: The reward that counts as 1 in values and weights: that of ten usual steps.
        value_cosine: Whether the value's rate falls to 0 on a cosine, which leaves less noise in the final values.
    """

    position: tuple[int, ...] | Literal["auto"] = "auto"
    mixture: bool = True
    guides: Literal[1, 2] = 2
    reach: LengthsOrAuto = "auto"
    wavelengths: LengthsOrAuto = "auto"
    jitter: NonNegativeOrAuto = "auto"
    stride: NonNegativeOrAuto = "auto"
    value_unit: PositiveOrAuto = "auto"
    value_cosine: bool = True
    horizon: Count = 10
    eta: Fraction = 1.0
    alpha: NonNegative = 50.0
    weighted_execute: bool = False
    discount: Fraction = 0.999
    polyak: Fraction = 0.02
    hidden: Widths = (128, 128)
    execute_hidden: Widths = (256, 256, 256)
    layer_norm: bool = True
    value_rate: Positive = 1e-3
    policy_rate: Positive = 2e-3

    def choose(self, data: OfflineData) -> dict[str, Any]:
        position = find_position(data.dataset) if self.position == "auto" else self.position
        if self.position == "auto" and not position:
            raise UserError(
                "No two or three columns of this data decide its reward, as in a maze with one goal. "
                'Name the position\'s columns, as in --model.position "[0,1]".'
            )
        data.spaces.observation.require_columns("position", position)
        paths, columns = Paths(data.transitions), list(position) or slice(None)
        reach = paths.reach(self.horizon)[columns].tolist() if self.reach == "auto" else self.reach or 1.0
        rows, unit = paths.sample, torch.tensor(reach, device=paths.sample.device)
        here = data.transitions.observations(rows)[:, columns] / unit
        there = paths.after(rows, paths.steps_left(rows).clamp(max=self.horizon))[:, columns] / unit
        travel = (there - here).norm(dim=-1)
        longest = max(LONGEST_WAVE * float((here.amax(0) - here.amin(0)).max()), SHORTEST_WAVE)
        halvings = int(math.log2(longest / SHORTEST_WAVE))
        return {
            "position": position,
            "reach": reach,
            "wavelengths": [longest / 2**halving for halving in range(halvings + 1)],
            "jitter": JITTER,
            "stride": float(travel[travel > MOVING].median().nan_to_num()),
            "value_unit": STEPS_PER_VALUE * float(data.transitions.rewards(rows).abs().mean()) or 1.0,
        }

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        draws, size = super().noise_shape(len(self.position) or observation_size, action_size)
        return (draws + bool(self.jitter), size)

    def build(self, blueprint: Blueprint) -> None:
        size, place = blueprint.observation_size, len(self.position) or blueprint.observation_size
        if len(self.reach) not in (0, place):
            raise UserError(f"reach needs one length for each of the {place} position columns.")
        self.unit = nn.Buffer(blueprint.fixed(torch.tensor([self.reach or (1.0,)])).detach(), persistent=False)
        self.build_networks(blueprint, place, size if self.position else 2 * size, settled(self.wavelengths))

    def update(self, batch: Batch, step: Step) -> None:
        here, there = self.place(batch.observation), self.place(batch.next_observation)
        reward = batch.reward / settled(self.value_unit)
        planned = replace(batch, observation=here, next_observation=there, reward=reward)
        weight = self.update_value(planned, step)
        self.update_guide(planned, weight, step)
        self.update_execute(batch, there, weight, step)

    def imitation_loss(self, guide: Gaussians, batch: Batch) -> Tensor:
        start = batch.observation + settled(self.jitter) * batch.noise[:, :, -1] if self.jitter else batch.observation
        log_probs = guide.log_prob(self.goals(guide, start), batch.next_observation)
        return -(log_probs.logsumexp(1) if self.mixture else log_probs.sum(1)) * batch.has_next

    def place(self, observation: Tensor) -> Tensor:
        """The position, in reaches."""
        return (columns_of(observation, settled(self.position)) if self.position else observation) / self.unit

    def goals(self, guide: Gaussians, state: Tensor) -> Tensor:
        """A guide gives the offset from the position."""
        return guide.mean(state) + state.unsqueeze(1) if self.position else guide.mean(state)

    def action_towards(self, observation: Tensor, goal: Tensor) -> Tensor:
        """The execute policy sees the body and the waypoint's offset, so one gait serves the whole maze."""
        if not self.position:
            return super().action_towards(observation, goal)
        body = [column for column in range(observation.shape[-1]) if column not in settled(self.position)]
        return self.execute.mean(columns_of(observation, body), goal - self.place(observation))

    def act(self, observation: Tensor) -> Tensor:
        here = self.place(observation)
        goal = self.goal(here)
        if stride := settled(self.stride):
            goal = here + (goal - here) / ((goal - here).norm(dim=-1, keepdim=True) / stride).clamp(min=1)
        return self.action_towards(observation, goal).squeeze(1)

    def state_value(self, observation: Tensor) -> Tensor:
        return super().state_value(self.place(observation)) * settled(self.value_unit)
