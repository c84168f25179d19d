"""The figures that describe a dataset."""

from typing import Any

import numpy as np

from cuorl_lightning.data.account import Account
from cuorl_lightning.data.assembly.checks import constant_columns
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.variation import variation


def summarise(data: Dataset) -> dict[str, Any]:
    """The figures that `inspect` reports, as plain JSON values."""
    lengths, returns = data.episode_lengths, data.episode_returns
    terminal_ends = int(data.episode_terminated.sum())
    return {
        "format_version": 1,
        **_episode_figures(lengths, returns),
        "observation_size": data.observations.shape[1],
        "action_size": data.actions.shape[1],
        "terminated_episodes": terminal_ends,
        "truncated_episodes": len(lengths) - terminal_ends,
        "terminal_transitions": int(data.terminated.sum()),
        "episode_length": {"min": int(lengths.min()), "median": float(np.median(lengths)), "max": int(lengths.max())},
        "reward_range": [float(data.rewards.min()), float(data.rewards.max())],
        "rewarded": data.rewarded,
        "observation_low": data.observations.min(axis=0).tolist(),
        "observation_high": data.observations.max(axis=0).tolist(),
        "action_low": data.actions.min(axis=0).tolist(),
        "action_high": data.actions.max(axis=0).tolist(),
        "constant_observation_columns": constant_columns(data.observations),
        "constant_action_columns": constant_columns(data.actions),
        "observation_keys": list(data.observation_keys),
        "observation_names": list(data.observation_names),
        "action_names": list(data.action_names),
        "action_kind": "discrete" if data.discrete else "continuous",
        "action_labels": data.action_labels,
        "action_values": [np.unique(column).tolist() for column in data.actions.T] if data.discrete else None,
        "input_names": list(data.input_names),
        "action_variation": variation(data),
        "logs": [_account_figures(account) for account in data.accounts],
        "env": getattr(data.env, "id", data.env),
        "reference_returns": data.reference_returns,
        "sources": [
            {"label": label, **_episode_figures(lengths[own], returns[own])}
            for index, label in enumerate(data.sources)
            if (own := data.episode_sources == index).any()
        ],
        "notes": list(data.notes),
    }


def _account_figures(account: Account) -> dict[str, Any]:
    return {name: value for name, value in vars(account).items() if name != "trace"}


def _episode_figures(lengths: np.ndarray, returns: np.ndarray) -> dict[str, Any]:
    statistics: dict[str, Any] = {"mean": np.mean, "std": np.std, "min": np.min, "median": np.median, "max": np.max}
    figures = {f"{name}_return": float(statistic(returns)) for name, statistic in statistics.items()}
    return {"transitions": int(lengths.sum()), "episodes": len(lengths), **figures}
