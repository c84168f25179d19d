"""Judges a stretch of a log by where it leads: its rewards, and the fitted value of the state in which it ends."""

from typing import NamedTuple

import torch
from torch import Tensor

from cuorl_lightning.networks import Blueprint, Critics
from cuorl_lightning.replay.episodes import Episodes
from cuorl_lightning.replay.transitions import take
from cuorl_lightning.system.streams import stream

DISCOUNT = 0.996  # long, so that one slow start or one upset counts for little
HIDDEN, RATE, BATCH_SIZE = (128, 128), 3e-3, 256
STRETCHES_PER_UPDATE, FEWEST_UPDATES, MOST_UPDATES = 2, 100, 2000


class Outlook(NamedTuple):
    """As a reward per step, in a unit of its own."""

    merit: Tensor  # [stretches]
    surprise: Tensor  # the merit, less the value of the stretch's first state
    lowest: float  # the merit of earning the log's worst rewards for ever, or of a termination


def outlook(stretches: Episodes) -> Outlook:
    transitions, device = stretches.transitions, stretches.transitions.device
    rewards, can_end = transitions.raw_rewards.double(), bool(transitions.terminated.any())
    rewards = rewards if can_end else rewards - rewards.mean()  # where episodes end, an offset is pay for going on
    rewards = rewards / rewards.square().mean().sqrt().clamp(min=1e-300)
    before = torch.nn.functional.pad(rewards.cumsum(0), (1, 0))
    sample, _ = stretches.spread_rows(1)
    states = transitions.raw_next_observations(sample + stretches.lengths // 2).double()
    centre, spread = states.mean(0), states.std(0, correction=0)
    spread = spread.where(spread > 0, torch.inf)
    network = Critics(Blueprint([0], transitions.spaces), len(centre), HIDDEN, members=1).to(device)

    def value(raw: Tensor) -> Tensor:
        return network(((raw - centre) / spread).float()[None])[0, 0]

    @torch.no_grad()
    def merit(rows: Tensor, steps: Tensor) -> Tensor:
        last = torch.minimum(rows + steps, transitions.episode_bounds(rows)[1]) - 1
        later = DISCOUNT ** (steps := last + 1 - rows)
        earned = (before[last + 1] - before[rows]) / steps * (1 - later)
        following = value(transitions.raw_next_observations(last)) * ~take(transitions.terminated, last)
        return (earned + later * following).float()

    updates = min(max(len(stretches) // STRETCHES_PER_UPDATE, FEWEST_UPDATES), MOST_UPDATES)
    optimiser, generator = torch.optim.Adam(network.parameters(), RATE), stream(0, "outlook", device=device)
    with torch.enable_grad():
        for update in range(updates):
            which, place = torch.rand(2, BATCH_SIZE, generator=generator, device=device, dtype=torch.float64)
            chosen = (which * len(stretches)).long()
            rows = stretches.starts[chosen] + (place * stretches.lengths[chosen]).long()
            error = merit(rows, stretches.lengths[chosen]) - value(transitions.raw_observations(rows))
            optimiser.param_groups[0]["lr"] = RATE * min(1, 2 * (1 - update / updates))
            optimiser.zero_grad()
            error.square().mean().backward()
            optimiser.step()
    with torch.no_grad():
        merits = merit(stretches.starts, stretches.lengths)
        surprise = merits - value(transitions.raw_observations(stretches.starts))
    worst = float(rewards.kthvalue(1 + len(rewards) // 100).values)
    return Outlook(merits, surprise, min(worst, 0) if can_end else worst)
