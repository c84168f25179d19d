"""`inspect`: what a dataset holds, what is wrong with it, and how to train on it."""

import math
from json import dumps
from pathlib import Path
from typing import Any

import numpy as np

from cuorl_lightning.commands.suggestion import suggestion
from cuorl_lightning.data import Dataset
from cuorl_lightning.data.figures import summarise
from cuorl_lightning.data.options import ActionKind, FailedReadings
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load

_BINS = 10
_BAR_WIDTH = 40


def inspect(
    source: str | list[str],
    json: bool = False,
    plot: Path | None = None,
    columns: dict[str, str | int | list[str | int]] | None = None,
    observation_keys: list[str] | None = None,
    actions: ActionKind = "auto",
    failed_readings: FailedReadings = "auto",
) -> None:
    """Check a dataset, describe it and suggest a training command.

    Args:
        source: A path, a Minari id, d4rl:NAME or bundled:NAME, or a list of them such as "[a,b]".
        json: Print one JSON object instead of text.
        plot: Also draw the distribution of returns to this image file.
        columns: Which columns hold each field, such as "{observation: [x, y], action: u_*, reward: gain}".
        observation_keys: The entries of dict observations to use, in order.
        actions: Settles whether whole-number actions are continuous or discrete.
        failed_readings: "keep" takes every finite value as true; "drop" also leaves out rewards that are in doubt.
    """
    data = load(source, columns, observation_keys, actions=actions, failed_readings=failed_readings)
    summary = summarise(data)
    options: dict[str, Any] = {"source": source, "columns": columns, "observation_keys": observation_keys}
    chosen = {"actions": actions, "failed_readings": failed_readings}
    options |= {name: value for name, value in chosen.items() if value != "auto"}
    summary |= suggestion(data, options)
    if plot is not None:
        _plot_returns(data, Path(plot))
    print(dumps(summary, indent=1) if json else _as_text(summary, data.episode_returns))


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
    if not summary["rewarded"]:
        overview["Rewards"] = overview["Returns"] = "none"
    if references:
        overview["Reference returns"] = "{:.5g} scores 0, {:.5g} scores 100".format(*references)
    sections = {
        "Returns of episodes": _histogram(returns) if summary["rewarded"] else [],
        "Observation ranges": _ranges(summary, "observation"),
        "Action ranges": _ranges(summary, "action"),
        "Sources": _source_table(summary["sources"]) if len(summary["sources"]) > 1 else [],
        "Notes": [f"- {note}" for note in summary["notes"]],
        f"Suggested command ({summary['suggestion_reason']})": [summary["suggested_command"]],
    }
    blocks = ["\n".join(f"{title:<18} {value}" for title, value in overview.items())]
    blocks += ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join(blocks)


def _ranges(summary: dict[str, Any], kind: str) -> list[str]:
    names, rows = summary[f"{kind}_names"] or range(summary[f"{kind}_size"]), []
    for name, low, high in zip(names, summary[f"{kind}_low"], summary[f"{kind}_high"], strict=True):
        offset = max(abs(low), abs(high)) / (high - low) if high > low else 1
        digits = 4 + max(0, int(math.log10(offset)))  # enough to show a small range far from zero
        rows.append([name, f"{low:.{digits}g}", "to", f"{high:.{digits}g}"])
    return _aligned(rows)


def _histogram(returns: np.ndarray) -> list[str]:
    if np.allclose(returns, returns[0], rtol=1e-9, atol=0):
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
    axes.hist(by_source, bins=30, stacked=True)
    axes.set(xlabel="Return", ylabel="Episodes")
    # Given like this, a name is text even if it starts with "_" or holds two "$".
    for text in axes.legend(list(axes.containers), list(data.sources)).get_texts():
        text.set_parse_math(False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot write the plot {path}: {error}") from error
