"""Refuses data that no algorithm here can learn from, and points out what is legal but probably a mistake."""

import numpy as np

from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.memory import blocks
from cuorl_lightning.data.options import ActionKind
from cuorl_lightning.data.origin import Origin, listing

DISCRETE_ACTIONS = "the actions are discrete, and only continuous actions are supported."
_MOST_CHOICES = 20


def require_finite(log: Log) -> None:
    for field in ("observations", "actions", "rewards"):
        values = log.states if field == "observations" else log.rows[field].reshape(len(log), -1)
        for rows in blocks(*values.shape):
            if not (finite := np.isfinite(values[rows])).all():
                row, index = np.argwhere(~finite)[0] + (rows.start, 0)
                raise log.origin.error(f"{log.cell(field, row, index)}; values must be finite.")


def require_continuous(actions: np.ndarray, kind: ActionKind, origin: Origin) -> None:
    """Choices are numbered from 0 or 1. Other whole numbers, such as 0 to 60 Hz or 20, 30 and 40, are amounts."""
    way_out = 'If they are amounts, so that values in between make sense, set actions to "continuous".'
    if kind == "discrete":
        raise origin.error(f"{DISCRETE_ACTIONS} {way_out}")
    if kind == "auto" and _whole_numbers(actions) and 0 <= actions.min() < actions.max() < _MOST_CHOICES:
        raise origin.error(f"{origin.column('actions')} holds only small whole numbers: {DISCRETE_ACTIONS} {way_out}")


def constant_columns(values: np.ndarray) -> list[int]:
    candidates = np.arange(values.shape[1])
    for rows in blocks(*values.shape):
        candidates = candidates[(values[rows][:, candidates] == values[0, candidates]).all(axis=0)]
    return candidates.tolist()


def suspicions(data: Dataset) -> list[str]:
    notes = []
    if not data.rewarded:
        notes.append("There are no rewards, so only methods that need none can train. A column map can name them.")
    elif data.rewards.min() == data.rewards.max():
        notes.append(f"Every reward is {data.rewards[0]:g}, so rewards do not tell good actions from bad ones.")
    for kind, values, names in (
        ("observation", data.observations, data.observation_names),
        ("action", data.actions, data.action_names),
    ):
        if constant := [names[index] if names else index for index in constant_columns(values)]:
            notes.append(f"{len(constant)} of {values.shape[1]} {kind} columns are constant: {listing(constant, 6)}.")
    if _whole_numbers(data.actions) and data.actions.any():
        notes.append("Every action is a whole number; the policy will also give values in between.")
    lengths, terminal_ends = data.episode_lengths, data.episode_terminated
    if len(lengths) > 2 and 1 < lengths.min() == lengths.max() and terminal_ends.all():
        notes.append(
            f"Every episode terminates after exactly {lengths[0]:,} steps. If that is a time limit, "
            "mark it as truncated, so that values bootstrap through it."
        )
    if len(lengths) == 1 and not terminal_ends[0]:
        notes.append("The data is one unbroken episode. If the system was ever reset, add episode ids or end flags.")
    return notes


def _whole_numbers(values: np.ndarray) -> bool:
    return all((values[rows] == np.rint(values[rows])).all() for rows in blocks(*values.shape))
