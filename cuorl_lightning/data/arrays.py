"""Datasets from arrays with one row per step, in memory or on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from cuorl_lightning.data.assembly import assemble
from cuorl_lightning.data.assembly.times import as_seconds
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.memory import blocks
from cuorl_lightning.data.observations import Joined, choose_keys, join
from cuorl_lightning.data.options import ActionKind, FailedReadings, ReadOptions
from cuorl_lightning.data.origin import Origin
from cuorl_lightning.data.stacking import Stack


def from_arrays(
    observations: Any,
    actions: Any,
    rewards: Any = None,
    terminated: Any = None,
    truncated: Any = None,
    next_observations: Any = None,
    episode: Any = None,
    *,
    done: Any = None,
    start: Any = None,
    step: Any = None,
    time: Any = None,
    observation_keys: Sequence[str] | None = None,
    action_kind: ActionKind = "auto",
    failed_readings: FailedReadings = "auto",
    env: str | EnvSpec | None = None,
    reference_returns: tuple[float, float] | None = None,
    name: str = "arrays",
) -> Dataset:
    """Builds a dataset from arrays with one row per step.

    Args:
        observations: [rows, n], or a dict of such arrays.
        actions: [rows, m]: amounts in any units, or numbered choices.
        rewards: [rows], or None for demonstrations that have none.
        terminated: True where the task itself ended, so that nothing follows.
        truncated: True where the episode was cut short, as by a time limit.
        next_observations: Like `observations`. By default, the following row of the same episode.
        episode: An id per row, numbers or text. Episodes may be interleaved.
        done: True where the episode ended for either reason; stands in for a missing flag.
        start: True on the first row of each episode.
        step: Orders the rows within each `episode`. Without ids, an episode starts wherever it falls.
        time: Seconds or `datetime64`. Orders the rows, and a gap in it ends an episode.
        observation_keys: The entries of dict observations to use, in order. By default all, alphabetically.
        action_kind: "continuous" or "discrete" settles what whole-number actions are.
        failed_readings: "keep" takes every finite value as true; "drop" also leaves out rewards that are in doubt.
        env: The environment in which policies are evaluated.
        reference_returns: The returns that score 0 and 100.
        name: What messages call this data.
    """
    optional = {"rewards": rewards, "next_observations": next_observations, "episode": episode, "step": step}
    optional |= {"terminated": terminated, "truncated": truncated, "done": done, "start": start, "time": time}
    fields = {"observations": observations, "actions": actions}
    fields |= {field: values for field, values in optional.items() if values is not None}
    data = from_fields(fields, Origin(name), ReadOptions(None, observation_keys, action_kind, failed_readings))
    return replace(data, env=env, reference_returns=reference_returns)


def from_fields(fields: Mapping[str, Any], origin: Origin, options: ReadOptions) -> Dataset:
    """Reads the arguments of `from_arrays` a block at a time, so that no second copy of a large one ever exists."""
    keys = choose_keys(fields["observations"], options.observation_keys, origin)
    columns = {field: as_columns(field, values, keys, origin) for field, values in fields.items()}
    if keys:
        names = columns["observations"].names()
        stored = {"observations": names, "next_observations": [f"next {name}" for name in names]}
        origin = replace(origin, columns={**origin.columns, **stored})
    count, width = columns["observations"].shape
    for field, column in columns.items():
        if column.shape[0] != count:
            raise origin.error(
                f"{origin.column(field)} has {column.shape[0]:,} rows, "
                f"but {origin.column('observations')} has {count:,}."
            )
    stack = Stack(count, origin)
    for rows in blocks(count, width):
        stack.append({field: column[rows] for field, column in columns.items()})
    return replace(assemble(stack.finish(), options), observation_keys=keys)


def as_columns(field: str, values: Any, keys: Sequence[str], origin: Origin) -> Any:
    """One field as something with a [rows, columns] shape, whose rows can be sliced."""
    if field.endswith("observations"):
        return join(values, keys, origin)
    if field not in ("episode", "time"):
        return Joined({field: values}, origin)
    labels = np.asarray(values[:]).reshape(-1, 1)  # these two need not be numbers
    if field == "time":
        return as_seconds(labels)
    if (missing := np.flatnonzero(labels != labels)).size:
        raise origin.error(f"{origin.cell(field, int(missing[0]))} is NaN; every row needs an episode id.")
    return labels.astype(str) if labels.dtype == object else labels
