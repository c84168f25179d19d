"""Offline reinforcement learning on Lightning."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cuorl_lightning.data import from_arrays, from_tensordict
    from cuorl_lightning.policy import Policy
    from cuorl_lightning.training.datamodule import OfflineData

__all__ = ["OfflineData", "Policy", "from_arrays", "from_tensordict"]
_MODULES = {"OfflineData": "training.datamodule", "Policy": "policy", "from_arrays": "data", "from_tensordict": "data"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line's help does not wait for torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
