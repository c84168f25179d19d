"""Checks the model on held-out stretches, by letting it follow the logged actions for many steps."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from cuorl_lightning.simulator.dynamics import MEMBERS, Dynamics, least_squares
from cuorl_lightning.simulator.record import Record, spread_evenly
from cuorl_lightning.system.storage import atomic

STEPS, STRETCHES, PLOTTED = 20, 1000, 10
GAIN = 0.9  # a column is replayed unless the model's error is under this share of a forecast from its own past
PASS = 0.75  # of the error that assuming no change makes


@dataclass(frozen=True)
class Check:
    replayed: Tensor  # bool [columns]: those that nothing else moves, such as set points and disturbances
    errors: Tensor  # [steps, columns]: the mean absolute error, as a share of that from assuming no change

    @property
    def error(self) -> float:
        """Over the steps and the simulated columns; infinite if there are none."""
        simulated = self.errors[:, ~self.replayed]
        return float(simulated.mean()) if simulated.numel() else torch.inf

    @property
    def passed(self) -> bool:
        return self.error < PASS

    def plot(self, names: Sequence[str], path: Path) -> None:
        from matplotlib.figure import Figure  # slow to import

        figure = Figure(figsize=(8, 4), layout="constrained")
        axes, steps = figure.subplots(), range(1, len(self.errors) + 1)
        worst = [i for i in self.errors.mean(0).argsort(descending=True).tolist() if not self.replayed[i]][:PLOTTED]
        lines = [axes.plot(steps, self.errors[:, column], marker=".")[0] for column in worst]
        lines.append(axes.axhline(PASS, color="black", linestyle="--"))
        legend = figure.legend(lines, [*(names[i] for i in worst), "Limit of the mean"], loc="outside right upper")
        replayed = ", ".join(name for name, is_replayed in zip(names, self.replayed, strict=True) if is_replayed)
        title = axes.set_title(textwrap.shorten(f"Replayed from the log: {replayed or 'nothing'}", 70), size="medium")
        for text in (title, *legend.get_texts()):
            text.set_parse_math(False)
        axes.set(xlabel="Steps ahead, on held-out stretches", ylabel="Error / error of assuming no change")
        axes.set_ylim(bottom=0)
        with atomic(path) as draft:
            figure.savefig(draft)


def pushed(past: Tensor, newest: Tensor) -> Tensor:
    return torch.cat([newest.unsqueeze(-2), past[..., :-1, :]], -2)


@torch.no_grad()
def check(dynamics: Dynamics, record: Record) -> Check:
    rows = _stretches(record, record.held_out)
    replayed = torch.zeros(record.size, dtype=torch.bool)
    if not len(rows):
        return Check(replayed, torch.zeros(0, record.size))
    unchanged = (record.states(rows, 1) - record.states(rows[:, :1])).abs().mean(0)
    alone = unchanged.minimum(_own_forecast_errors(record, rows))
    replayed = (_errors(dynamics, record, rows, replayed) >= GAIN * alone)[[0, -1]].all(0)
    return Check(replayed, _errors(dynamics, record, rows, replayed) / unchanged.clamp(min=1e-6))


def _stretches(record: Record, among: Tensor) -> Tensor:
    """Rows [stretches, steps] that follow each other. They are shorter where the episodes are."""
    left = record.borders[torch.searchsorted(record.borders, among, right=True)] - among
    left = left - (~record.transitions.has_next[among + left - 1]).long()
    steps = max(1, min(STEPS, int(left.median()))) if len(among) else 1
    return spread_evenly(among[left >= steps], STRETCHES)[:, None] + torch.arange(steps)


def _errors(dynamics: Dynamics, record: Record, rows: Tensor, replayed: Tensor) -> Tensor:
    states, actions = (past.expand(MEMBERS, *past.shape) for past in record.pasts(rows[:, 0]))
    errors = []
    for step, at in enumerate(rows.T):
        actions = pushed(actions, record.actions(at).expand(MEMBERS, -1, -1)) if step else actions
        logged = record.states(at, 1)
        following = states[..., 0, :] + dynamics(record.causes(states, actions))[0][..., :-1]
        states = pushed(states, logged.where(replayed, following.clamp(2 * record.low, 2 * record.high)))
        errors.append((states[..., 0, :].mean(0) - logged).abs().mean(0))
    return torch.stack(errors)


def _own_forecast_errors(record: Record, rows: Tensor) -> Tensor:
    """Of a linear forecast of each column from its own past alone."""
    fitted = _stretches(record, record.training)[:, : rows.shape[1]]
    if fitted.shape[1] < rows.shape[1]:
        return torch.tensor(torch.inf)
    (pasts, futures), (held_pasts, held_futures) = (
        (record.pasts(each[:, 0])[0], record.states(each, 1)) for each in (fitted, rows)
    )
    forecasts = [held_pasts[..., i] @ least_squares(pasts[..., i], futures[..., i]) for i in range(record.size)]
    return (torch.stack(forecasts, -1) - held_futures).abs().mean(0)
