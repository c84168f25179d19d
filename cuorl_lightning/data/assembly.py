"""Turns a source's rows into checked episodes. Every reader ends here."""

from dataclasses import replace

import numpy as np

from cuorl_lightning.data import borders, checks, transitions
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.precision import as_float32, needs_float64


def assemble(log: Log, options: ReadOptions) -> Dataset:
    rewarded = "rewards" in log.rows
    log.rows.setdefault("rewards", np.zeros(len(log), np.float32))
    _narrow(log, options.first_rules)
    checks.require_finite(log)
    checks.require_continuous(log.rows["actions"], options.actions, log.origin)
    ends = borders.find_ends(log)
    data = Dataset(
        **transitions.link(log, ends),
        sources=(log.origin.name,),
        observation_names=log.origin.names("observations", log.states.shape[1]),
        action_names=log.origin.names("actions", log.rows["actions"].shape[1]),
        rewarded=rewarded,
    )
    return replace(data, notes=(*log.notes, *checks.suspicions(data)))


def _narrow(log: Log, always: bool) -> None:
    def narrowed(values: np.ndarray) -> np.ndarray:
        return as_float32(values) if always or not needs_float64(values) else values

    log.states = narrowed(log.states)
    log.rows |= {field: narrowed(log.rows[field]) for field in ("actions", "rewards")}
