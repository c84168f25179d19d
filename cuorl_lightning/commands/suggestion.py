"""The `fit` command that suits a dataset."""

import re
import shlex
from collections.abc import Sequence
from json import dumps
from typing import Any

import numpy as np

from cuorl_lightning.data import Dataset


def suggestion(data: Dataset, options: dict[str, Any], configs: Sequence[str]) -> dict[str, str]:
    """`options` are those that the configs do not hold."""
    options = options | {"env": data.env if isinstance(data.env, str) else None}  # `fit` finds a stored spec itself
    if isinstance(source := options.get("source"), str) and not re.fullmatch(r"[\w/.~]([\w/.@-]|:\w)*", source):
        options["source"] = [source]  # on its own, a name such as "line 2: night.csv" would be parsed as YAML
    if data.rewards.min() == data.rewards.max() == 0:
        config, reason = "bc", "no rewards, so only imitation is possible"
    elif data.discrete:
        config, reason = "iql", "discrete actions"
    elif np.isin(data.rewards, (0, 1)).all() and data.rewards.min() == 0:
        config, reason = "iql", "sparse 0/1 rewards"
    elif _is_mixed_quality(data):
        config, reason = "cuorl_td3bc", "dense rewards, episodes of mixed quality"
    else:
        config, reason = "td3bc", "dense rewards, episodes of similar quality"
    words = ["cuorl", "fit", "--config", config, *(word for name in configs for word in ("--config", name))]
    for name, value in options.items():
        if value:
            words += [
                f"--data.{name}",
                value if isinstance(value, str) else dumps(value, default=str, ensure_ascii=False),
            ]
    return {"suggested_config": config, "suggestion_reason": reason, "suggested_command": shlex.join(words)}


def _is_mixed_quality(data: Dataset) -> bool:
    """Whether the returns fall into groups: the best split in two explains 64% of a bell curve's variance."""
    if len(np.unique(data.episode_sources)) > 1:
        return True
    centred = np.sort(data.episode_returns - data.episode_returns.mean())
    # A running process's returns only tell how long a stretch is.
    if data.runs_on or len(centred) < 10 or centred.std() <= 0.1 * abs(data.episode_returns.mean()):
        return False
    below = np.arange(1, len(centred))
    between_groups = np.cumsum(centred)[:-1] ** 2 / (below * below[::-1])
    return bool(between_groups.max() > 0.74 * centred.var())  # an even spread, as in a replay buffer, gives 75%
