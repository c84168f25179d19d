"""TensorDicts and TorchRL replay buffers, in TorchRL's layout: what a step led to is under "next"."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cuorl_lightning.data.arrays import from_arrays
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.observations import leaves
from cuorl_lightning.data.origin import Origin, listing


def from_tensordict(
    source: Any, observation_keys: Sequence[str] | None = None, name: str = "tensordict", **options: Any
) -> Dataset:
    """Builds a dataset from a TensorDict of shape [steps] or [..., steps], or from a TorchRL replay buffer.

    Args:
        source: A rollout, a collector's batch or a replay buffer.
        observation_keys: The entries under "observation" to use or, if it has none, entries of the TensorDict itself.
        name: What messages call this data.
        options: For `from_arrays`, such as `action_kind` and `failed_readings`.
    """
    origin = Origin(name)
    steps = source
    if hasattr(source, "writer"):
        if not len(source):
            raise origin.error("the replay buffer is empty.")
        steps = source[:]
    if not hasattr(steps, "batch_size") or not steps.batch_size:
        raise origin.error("expected a replay buffer, or a TensorDict whose batch size counts its steps.")
    if not steps.numel():
        raise origin.error("there are no rows.")
    flat = steps.reshape(-1).to_dict()
    after = flat.get("next", {})
    fields = {field: after.get(field, flat.get(field)) for field in ("terminated", "truncated", "done")}
    fields |= {"actions": flat.get("action"), "rewards": after.get("reward", flat.get("reward"))}
    if observation_keys and not isinstance(flat.get("observation"), dict):
        fields |= {"observations": flat, "next_observations": after if observation_keys[0] in leaves(after) else None}
    else:
        fields |= {"observations": flat.get("observation"), "next_observations": after.get("observation")}
    for field in ("observations", "actions"):
        if fields[field] is None:
            raise origin.error(f"there is no {field[:-1]!r} entry among {listing(leaves(flat))}.")

    episode = flat.get("collector", {}).get("traj_ids", flat.get("episode"))
    if episode is not None:
        fields["episode"] = episode.cpu()
    elif steps.batch_dims > 1:  # the rows of one environment do not continue into those of the next
        last = np.arange(1, steps.numel() + 1) % steps.batch_size[-1] == 0
        cut = fields["truncated"]
        fields["truncated"] = last if cut is None else last | (cut.cpu().numpy().ravel() != 0)
    return from_arrays(**fields, observation_keys=observation_keys, name=name, **options)
