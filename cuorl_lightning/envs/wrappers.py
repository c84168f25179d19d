"""The wrappers in a dataset's stored spec. Only Gymnasium's own are rebuilt, and nothing that it names is imported."""

from typing import Any, TypedDict

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from cuorl_lightning.errors import UserError

# These only watch or restart an episode.
_BYSTANDERS = (
    "DataCollector",
    "Record",
    "Render",
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "Autoreset",
)
# These have running statistics, which a spec does not hold.
_LEARNED = ("NormalizeObservation", "NormalizeReward")


class Wrapping(TypedDict):
    name: str
    options: dict[str, Any]


def wrappings(spec: EnvSpec) -> list[Wrapping]:
    found = []
    for wrapper in spec.additional_wrappers:
        module, _, name = wrapper.entry_point.partition(":")
        if module.split(".")[0] in ("gymnasium", "minari") and name.startswith(_BYSTANDERS):
            continue
        if not module.startswith("gymnasium.wrappers") or name in _LEARNED or wrapper.kwargs is None:
            raise UserError(
                f"The data was collected in {spec.id} through the wrapper {wrapper.entry_point}, which cannot be "
                "rebuilt. Register an environment that applies it, and name that with --data.env."
            )
        found.append(Wrapping(name=name, options=wrapper.kwargs))
    return found


def rewrap(env: gym.Env, wrappers: list[Wrapping]) -> gym.Env:
    built_in = [wrapper.name for wrapper in env.spec.additional_wrappers] if env.spec else []
    for place, wrapper in enumerate(wrappers):
        if built_in[place : place + 1] != [wrapper["name"]]:  # else the entry point has applied it
            kind = getattr(gym.wrappers, wrapper["name"])
            if not issubclass(kind, gym.Wrapper) or wrapper["name"].startswith(_BYSTANDERS):
                raise TypeError(f"{wrapper['name']} is not a wrapper that shapes a task")
            env = kind(env, **{key: _as_built(key, value) for key, value in wrapper["options"].items()})
    return env


def _as_built(key: str, value: Any) -> Any:
    """JSON has made lists of arrays of bounds."""
    return np.array(value, np.float32) if isinstance(value, list) and key.startswith(("min_", "max_")) else value
