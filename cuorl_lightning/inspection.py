"""The `inspect` command: what a dataset holds, what is wrong with it, and how to train on it."""

import shlex
from json import dumps
from pathlib import Path
from typing import Any

import numpy as np

from cuorl_lightning.data import Dataset
from cuorl_lightning.data.checks import constant_columns
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load

_BINS = 10
_BAR_WIDTH = 40


def inspect(
    source: str | list[str],
    json: bool = False,
    plot: Path | None = None,
    columns: dict[str, str | list[str]] | None = None,
    observation_keys: list[str] | None = None,
) -> None:
    """Check a dataset, describe it and suggest a training command.

    Args:
        source: A path, a Minari id, d4rl:NAME or bundled:NAME, or a list of them such as "[a,b]".
        json: Print one JSON object instead of text.
        plot: Also draw the distribution of returns to this image file.
        columns: Which columns hold each field, such as "{observation: [x, y], action: u_*, reward: gain}".
        observation_keys: The entries of dict observations to use, in order.
    """
    data = load(source, columns, observation_keys)
    summary = summarise(data)
    options = {"source": source, "columns": columns, "observation_keys": observation_keys}
    summary |= _suggestion(data, options)
    if plot is not None:
        _plot_returns(data, Path(plot))
    print(dumps(summary, indent=1) if json else _as_text(summary, data.episode_returns))


def summarise(data: Dataset) -> dict[str, Any]:
    """The figures that `inspect` reports, as plain JSON values."""
    lengths, returns = data.episode_lengths, data.episode_returns
    terminal_ends = int(data.terminated[data.episode_starts[1:] - 1].sum())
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
        "action_low": data.actions.min(axis=0).tolist(),
        "action_high": data.actions.max(axis=0).tolist(),
        "constant_observation_columns": constant_columns(data.observations),
        "constant_action_columns": constant_columns(data.actions),
        "observation_keys": list(data.observation_keys),
        "observation_names": list(data.observation_names),
        "action_names": list(data.action_names),
        "env": getattr(data.env, "id", data.env),
        "reference_returns": data.reference_returns,
        "sources": [
            {"label": label, **_episode_figures(lengths[own], returns[own])}
            for index, label in enumerate(data.sources)
            if (own := data.episode_sources == index).any()
        ],
        "notes": list(data.notes),
    }


def _episode_figures(lengths: np.ndarray, returns: np.ndarray) -> dict[str, Any]:
    statistics: dict[str, Any] = {"mean": np.mean, "std": np.std, "min": np.min, "median": np.median, "max": np.max}
    figures = {f"{name}_return": float(statistic(returns)) for name, statistic in statistics.items()}
    return {"transitions": int(lengths.sum()), "episodes": len(lengths), **figures}


def _suggestion(data: Dataset, options: dict[str, Any]) -> dict[str, str]:
    options = options | {"env": data.env if isinstance(data.env, str) else None}  # `fit` finds a stored spec itself
    if data.rewards.min() == data.rewards.max() == 0:
        config, reason = "bc", "no rewards, so only imitation is possible"
    elif np.isin(data.rewards, (0, 1)).all() and data.rewards.min() == 0:
        config, reason = "iql", "sparse 0/1 rewards"
        options["reward_shift"] = -1
    elif _is_mixed_quality(data):
        config, reason = "cuorl_td3bc", "dense rewards, episodes of mixed quality"
    else:
        config, reason = "td3bc", "dense rewards, episodes of similar quality"
    words = ["cuorl", "fit", "--config", config]
    for name, value in options.items():
        if value:
            words += [f"--data.{name}", value if isinstance(value, str) else dumps(value, default=str)]
    return {"suggested_config": config, "suggestion_reason": reason, "suggested_command": shlex.join(words)}


def _is_mixed_quality(data: Dataset) -> bool:
    """Whether the returns fall into groups: the best split in two explains 64% of a bell curve's variance."""
    if len(np.unique(data.episode_sources)) > 1:
        return True
    centred = np.sort(data.episode_returns - data.episode_returns.mean())
    if len(centred) < 10 or centred.std() <= 0.1 * abs(data.episode_returns.mean()):
        return False
    below = np.arange(1, len(centred))
    between_groups = np.cumsum(centred)[:-1] ** 2 / (below * below[::-1])
    return bool(between_groups.max() > 0.74 * centred.var())  # an even spread, as in a replay buffer, gives 75%


def _as_text(summary: dict[str, Any], returns: np.ndarray) -> str:
    lengths, references = summary["episode_length"], summary["reference_returns"]
    observations = ", ".join(summary["observation_keys"] or summary["observation_names"])
    overview = {
        "Transitions": "{transitions:,} ({terminal_transitions:,} terminal)".format_map(summary),
        "Episodes": "{episodes:,} ({terminated_episodes:,} terminated, {truncated_episodes:,} truncated)".format_map(
            summary
        ),
        "Episode length": "{min:,} to {max:,}, median {median:,g}".format_map(lengths),
        "Observation size": f"{summary['observation_size']}" + (f" ({observations})" if observations else ""),
        "Action size": summary["action_size"],
        "Rewards": "{:.4g} to {:.4g}".format(*summary["reward_range"]),
        "Returns": "mean {mean_return:.5g}, std {std_return:.5g}, median {median_return:.5g}".format_map(summary),
        "Environment": summary["env"] or "none stated; add --data.env ID to evaluate with rollouts",
    }
    if references:
        overview["Reference returns"] = "{:.5g} scores 0, {:.5g} scores 100".format(*references)
    names = summary["action_names"] or range(summary["action_size"])
    ranges = zip(names, summary["action_low"], summary["action_high"], strict=True)
    sections = {
        "Returns of episodes": _histogram(returns),
        "Action ranges": _aligned([[name, f"{low:.4g}", "to", f"{high:.4g}"] for name, low, high in ranges]),
        "Sources": _source_table(summary["sources"]) if len(summary["sources"]) > 1 else [],
        "Notes": [f"- {note}" for note in summary["notes"]],
        f"Suggested command ({summary['suggestion_reason']})": [summary["suggested_command"]],
    }
    blocks = ["\n".join(f"{title:<18} {value}" for title, value in overview.items())]
    blocks += ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join(blocks)


def _histogram(returns: np.ndarray) -> list[str]:
    if np.allclose(returns, returns[0], rtol=1e-9):
        return [f"all {returns[0]:.5g}"]
    counts, edges = np.histogram(returns, min(_BINS, len(returns)))
    rows = [[f"{edges[i]:.5g}", "to", f"{edges[i + 1]:.5g}", f"{count:,}"] for i, count in enumerate(counts)]
    bars = np.ceil(_BAR_WIDTH * counts / counts.max()).astype(int)
    return [f"{line}  {'#' * bar}".rstrip() for line, bar in zip(_aligned(rows), bars, strict=True)]


def _source_table(sources: list[dict[str, Any]]) -> list[str]:
    cells = ["{label}", "{transitions:,}", "{episodes:,}", "{mean_return:.5g}", "{min_return:.5g}", "{max_return:.5g}"]
    rows = [[cell.format_map(source) for cell in cells] for source in sources]
    return _aligned([["", "transitions", "episodes", "mean return", "min", "max"], *rows])


def _aligned(rows: list[list[Any]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return ["  ".join(str(cell).rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]


def _plot_returns(data: Dataset, path: Path) -> None:
    from matplotlib.figure import Figure  # needs no display, unlike pyplot

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    by_source = [data.episode_returns[data.episode_sources == index] for index in range(len(data.sources))]
    axes.hist(by_source, bins=30, stacked=True, label=list(data.sources))
    axes.set(xlabel="Return", ylabel="Episodes")
    axes.legend()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot write the plot {path}: {error}") from error
