"""Points out what is legal but probably a mistake."""

import numpy as np

from cuorl_lightning.data.assembly.flags import time_limit
from cuorl_lightning.data.choices import whole_columns
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.memory import blocks
from cuorl_lightning.data.origin import Origin, listing


def constant_columns(values: np.ndarray) -> list[int]:
    candidates = np.arange(values.shape[1])
    for rows in blocks(*values.shape):
        candidates = candidates[(values[rows][:, candidates] == values[0, candidates]).all(axis=0)]
    return candidates.tolist()


def suspicions(data: Dataset, origin: Origin) -> list[str]:
    notes = []
    if not data.rewarded:
        unused = f" If they are one of {listing(origin.unused, 40)}, name it in a column map, as {{reward: NAME}}."
        notes.append("There are no rewards, so only methods that need none can train." + unused * bool(origin.unused))
    elif data.rewards.min() == data.rewards.max() and not (data.rewards[0] and data.terminated.any()):
        notes.append(f"Every reward is {data.rewards[0]:g}, so rewards do not tell good actions from bad ones.")
    for kind, values, names in (
        ("observation", data.observations, data.observation_names),
        ("action", data.actions, data.action_names),
    ):
        if constant := [names[index] if names else index for index in constant_columns(values)]:
            notes.append(f"{len(constant)} of {values.shape[1]} {kind} columns are constant: {listing(constant, 6)}.")
    if not data.discrete and whole_columns(data.actions).all() and data.actions.any():
        notes.append("Every action is a whole number; the policy will also give values in between.")
    lengths, terminal_ends = data.episode_lengths, data.episode_terminated
    only_at_ends = np.count_nonzero(data.terminated) == np.count_nonzero(terminal_ends)  # else it marks no ends
    if only_at_ends and len(lengths) > 2 and (limit := time_limit(lengths[terminal_ends])) and limit == lengths.max():
        notes.append(
            f"Many episodes terminate after exactly {limit:,} steps. If that is a time limit, "
            "mark it as truncated, so that values bootstrap through it."
        )
    if len(lengths) == 1 and not terminal_ends[0] and not data.accounts[0].period:
        notes.append("The data is one unbroken episode. If the system was ever reset, add episode ids or end flags.")
    return notes
