"""Logged data from any supported format, as checked episodes in raw units."""

from cuorl_lightning.data.arrays import from_arrays
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.formats.tensordict import from_tensordict
from cuorl_lightning.data.observations import flatten_observation

__all__ = ["Dataset", "flatten_observation", "from_arrays", "from_tensordict"]
