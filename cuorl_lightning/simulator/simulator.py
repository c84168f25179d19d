"""Learns a log's dynamics, once, and tries policies in them."""

from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from cuorl_lightning.data import Dataset
from cuorl_lightning.engine import hardware
from cuorl_lightning.engine.ranks import ranks
from cuorl_lightning.errors import DamagedFile
from cuorl_lightning.policy import Policy
from cuorl_lightning.policy.policy import load_weights_only
from cuorl_lightning.simulator import trials
from cuorl_lightning.simulator.check import check, pushed
from cuorl_lightning.simulator.dynamics import MEMBERS, Dynamics, fit
from cuorl_lightning.simulator.record import Record
from cuorl_lightning.simulator.verdict import Outcomes, Verdict, decide
from cuorl_lightning.system.messages import say
from cuorl_lightning.system.storage import cache_dir, cache_entry

CACHE_VERSION = 1
PAST, WIDEST = 16, 600  # steps that the model sees of a running process, as far as they hold no more numbers than this
ROWS_PER_UPDATE, FEWEST_UPDATES, MOST_UPDATES = 10, 300, 12_000
PROBE_EVERY, WINDOW = 5, 10  # steps between two looks at the members' disagreement, and looks that are averaged
NOISY = 2.5, 5.0  # a column's error over the members' disagreement: from all the model's fault to all the plant's


class Simulator:
    """Tries every policy from the same starts, under the noise and the disturbances that the log met there."""

    def __init__(
        self, data: Dataset, history: int = 0, device: torch.device | str = "cpu", compiled: bool = True
    ) -> None:
        """`history` is the most past steps that a policy will see."""
        has_past = history or data.reward_formula or data.runs_on
        self.record = Record(data, max(history, min(PAST, WIDEST // data.states.shape[1]), 1) if has_past else 0)
        self.dynamics = _learned(self.record, torch.device(device), compiled).requires_grad_(False)
        self.check, self.trials = check(self.dynamics, self.record), trials.plan(data)

    def verdict(self, policy: Policy, every: int = 1) -> Verdict:
        """From each `every`-th trial."""
        return decide(self.outcomes(policy, every), self.trials.thinned(every), self.check)

    def plot_check(self, path: Path) -> None:
        self.check.plot(self.record.names or [f"column {index}" for index in range(self.record.size)], path)

    @torch.no_grad()
    @hardware.fast_float32()
    def outcomes(self, policy: Policy, every: int = 1) -> Outcomes:
        record, dynamics, rows = self.record, self.dynamics, self.trials.rows[::every]
        columns, shape = record.input_columns(policy.spaces), (MEMBERS, len(rows))
        states, actions = (past.expand(MEMBERS, *past.shape) for past in record.pasts(rows[:, 0]))
        actions = torch.cat([actions[..., 1:, :], actions[..., -1:, :]], -2)  # those before the first step
        memory, alive = torch.zeros(shape[0] * shape[1], policy.memory_size), torch.ones(shape)
        margin, rewards, lives, doubts = 0.1 * (record.high - record.low), [], [], []
        for step, at in enumerate(rows.T):
            state, before = states[..., 0, :], actions[..., 0, :]
            seen = record.unscaled(state)[..., columns].flatten(0, 1)
            if policy.memory_size:
                action, memory = policy(seen, None, record.action.unscaled(before).flatten(0, 1), memory)
            else:
                action = policy(seen)
            actions = pushed(actions, action := record.action.scaled(action).unflatten(0, shape))
            causes = record.causes(states, actions)
            median, size = dynamics(causes)
            effects = median + size * self._noise[step, :, ::every]
            following = record.states(at, 1).where(self.check.replayed, state + effects[..., :-1])
            earlier = states[..., min(1, record.past), :]
            rewards.append(record.reward(effects[..., -1], (earlier, state, following), (before, action)))
            lives.append(alive)
            if step % PROBE_EVERY == 0:
                doubts.append(self._disagreement(causes.flatten(0, 1)).unflatten(0, shape))
            if self.trials.can_end:
                alive = alive * (-dynamics.end_logit(following)).sigmoid()
                if alive.max() < 1e-3:
                    break
            states = pushed(states, following.clamp(record.low - margin, record.high + margin))
        usual, most = self._usual_disagreement
        strangeness = _smoothed(torch.stack(doubts, -1).clamp(max=most)) / usual
        strangeness = strangeness.repeat_interleave(PROBE_EVERY, -1)[..., : len(lives)]
        return Outcomes(torch.stack(rewards, -1), torch.stack(lives, -1), strangeness)

    @cached_property
    def _noise(self) -> Tensor:
        """[steps, members, trials, effects]: the errors on the log, in units of their expected size.

        Errors about as small as the members' disagreement are the model's own, and a plant would not make them.
        """
        record, errors = self.record, []
        total_error, total_disagreement = torch.zeros(2, record.size + 1)
        for rows in self.trials.rows.T:
            median, size = self.dynamics(record.causes(*record.pasts(rows)))
            error = (record.effects(rows) - median) * record.transitions.has_next[rows, None]
            total_error += error.abs().sum((0, 1))
            total_disagreement += (median - median.mean(0)).abs().sum((0, 1))
            errors.append(error / size)
        share = ((total_error / (total_disagreement + 1e-12) - NOISY[0]) / (NOISY[1] - NOISY[0])).clamp(0, 1)
        share[-1] = 0  # noise on the reward would only blur its mean
        return torch.stack(errors) * share

    def _disagreement(self, causes: Tensor) -> Tensor:
        medians, _ = self.dynamics(causes)
        simulated = torch.cat([~self.check.replayed, torch.ones(1, dtype=torch.bool)])
        return ((medians - medians.mean(0)).abs() / self.dynamics.unit)[..., simulated].mean((0, 2))

    @cached_property
    def _usual_disagreement(self) -> tuple[float, float]:
        """The level that the log's own stretches seldom pass, and the most that one step may count."""
        record, probed = self.record, self.trials.rows.T[::PROBE_EVERY]
        logged = torch.stack([self._disagreement(record.causes(*record.pasts(rows))) for rows in probed], -1)
        most = 4 * float(logged.quantile(0.99))
        return float(_smoothed(logged.clamp(max=most)).quantile(0.99)) + 1e-12, most


def _smoothed(values: Tensor) -> Tensor:
    return functional.avg_pool1d(values, WINDOW + 1, 1, WINDOW // 2, count_include_pad=False)


def _learned(record: Record, device: torch.device, compiled: bool) -> Dynamics:
    updates = min(max(len(record.data) // ROWS_PER_UPDATE, FEWEST_UPDATES), MOST_UPDATES)
    dynamics = Dynamics(record, updates)
    if ranks() > 1:  # they learn it together, so none may wait for the cache's lock
        fit(dynamics, record, updates, device, compiled)
        return dynamics
    name = f"{record.fingerprint()}-{device.type}-{hardware.resolved('auto', device)}-{updates}-{CACHE_VERSION}.pt"
    path = Path(cache_dir(), "simulators", name)
    with cache_entry(path) as draft:
        if draft:
            say("Learning a simulator from the log. It is kept for later runs on this data.")
            fit(dynamics, record, updates, device, compiled)
            torch.save({"format_version": CACHE_VERSION, "weights": dict(dynamics.state_dict())}, draft)
    try:
        dynamics.load_state_dict(load_weights_only(path, CACHE_VERSION)["weights"])
    except DamagedFile:
        path.unlink()
        return _learned(record, device, compiled)
    return dynamics
