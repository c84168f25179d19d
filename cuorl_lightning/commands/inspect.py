"""`inspect`: what a dataset holds, what is wrong with it, and how to train on it."""

import math
from collections import Counter
from json import dumps
from pathlib import Path
from typing import Any

import numpy as np

from cuorl_lightning.commands.data_options import from_configs, normalised
from cuorl_lightning.commands.parsing import call_with_arguments
from cuorl_lightning.commands.suggestion import suggestion
from cuorl_lightning.data import Dataset
from cuorl_lightning.data.columns import UnnamedColumns
from cuorl_lightning.data.figures import summarise
from cuorl_lightning.data.formats.suffixes import table_files
from cuorl_lightning.data.options import ActionKind, FailedReadings
from cuorl_lightning.errors import UserError, cause_of
from cuorl_lightning.sources import load, without_size
from cuorl_lightning.system import launchers

_BINS = 10
_BAR_WIDTH = 40


def from_command_line(arguments: list[str]) -> None:
    launchers.forget_rank()
    call_with_arguments(inspect, "inspect", normalised(arguments))


def inspect(
    source: str | list[str] | None = None,
    json: bool = False,
    plot: Path | None = None,
    columns: dict[str, str | int | list[str | int]] | None = None,
    observation_keys: list[str] | None = None,
    actions: ActionKind | None = None,
    failed_readings: FailedReadings | None = None,
    reward: str | None = None,
    where: str | None = None,
    baseline: str | None = None,
    config: list[str] | None = None,
) -> None:
    """Check a dataset, describe it and suggest a training command. For a bare export, draft its config.

    Args:
        source: A path, a Minari id, d4rl:NAME or bundled:NAME, or a list such as "[a,b]". It needs no --source.
        json: Print one JSON object instead of text.
        plot: Also draw to this image file: a plant's tags over time, or else the distribution of returns.
        columns: Which columns hold each field, such as "{observation: [x, y], action: u_*, reward: gain}".
        observation_keys: The entries of dict observations to use, in order.
        actions: Settles whether whole-number actions are continuous or discrete.
        failed_readings: "keep" takes every finite value as true; "drop" also leaves out rewards that are in doubt.
        reward: An SQL expression over a table's columns. "next.NAME" and "previous.NAME" are the rows beside.
        where: An SQL condition for the rows of a table to keep.
        baseline: An SQL condition for the rows that a verdict compares a policy with.
        config: A YAML file as `fit` takes it; may be repeated. The other options go before it.
    """
    given: dict[str, Any] = {"source": source, "columns": columns, "observation_keys": observation_keys}
    given |= {"actions": actions, "failed_readings": failed_readings, "reward": reward}
    given |= {"where": where, "baseline": baseline}
    given = {name: value for name, value in given.items() if value is not None}
    options = from_configs(config or ()) | given
    if options.get("source") is None:
        raise UserError("Name the data, as in `cuorl inspect log.csv`, or give a --config that has data.source.")
    try:
        data = load(**options)
    except UnnamedColumns:
        first = options["source"][0] if isinstance(options["source"], list) else options["source"]
        if options.get("columns") or not (files := table_files(Path(without_size(first)).expanduser())):
            raise
        return _draft(options["source"], files[0], json, plot)
    summary = summarise(data)
    summary["notes"] += _unlearnable(summary)
    summary |= suggestion(data, given, config or ())
    if plot is not None:
        _plot(data, Path(plot))
    print(dumps(summary, indent=1) if json else _as_text(summary, data.episode_returns))


def _draft(source: str | list[str], file: Path, json: bool, plot: Path | None) -> None:
    from cuorl_lightning.commands.draft import draft  # the table libraries are slow to import
    from cuorl_lightning.data.formats.survey import Survey

    try:
        survey = Survey.of(file)
    except (ValueError, NotImplementedError) as error:  # as for lists, which are no text
        raise UserError(f"{file} needs a column map, and none can be drafted: {cause_of(error)}") from error
    if len(survey.numbers) < 2:
        raise UserError(f"{file} needs columns of numbers for an observation and an action, and has under two.")
    if plot is not None:
        from cuorl_lightning.commands.data_plots import plot_tags

        plot_tags([survey.trace()], Path(plot))
    text = draft(source, survey)
    print(dumps({"format_version": 1, "draft_config": text}, indent=1) if json else text)


def _plot(data: Dataset, path: Path) -> None:
    from cuorl_lightning.commands.data_plots import plot_returns, plot_tags  # Matplotlib is slow to import

    if traces := [account.trace for account in data.accounts if account.trace and account.trace.kept]:
        plot_tags(traces, path)
    else:
        plot_returns(data, path)


def _unlearnable(summary: dict[str, Any]) -> list[str]:
    names = summary["action_names"] or range(summary["action_size"])
    return [
        f"The action {name!r} barely varies apart from the state: a fixed law of the recent observations and actions "
        f"gives it to within {each['unexplained']:.2g}, where it moves by {each['move']:.2g} a step. The log cannot "
        "show what other values would do, so expect no better than a copy. Add manual operation or step tests."
        for name, each in zip(names, summary["action_variation"], strict=True)
        if each and each["barely_varies"]
    ]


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
    if summary["input_names"]:
        overview["Computed from"] = ", ".join(summary["input_names"])
    if periods := dict.fromkeys(f"{log['period']:.6g}" for log in summary["logs"] if log["period"]):
        overview["Period"] = f"{', '.join(periods)} (seconds, or the time column's own unit)"
    failed = sum((Counter(log["failed_readings"]) for log in summary["logs"]), Counter[str]())
    sections = {
        **{f"Of the {log['rows']:,} rows of {log['source']}": _fates(log) for log in summary["logs"]},
        "Failed readings": _aligned([[name, f"{count:,}"] for name, count in failed.most_common()]),
        "Returns of episodes": _histogram(returns) if summary["rewarded"] and not periods else [],
        "Observation ranges": _ranges(summary, "observation"),
        "Action ranges": [] if summary["action_values"] else _ranges(summary, "action"),
        "Choices of action": _choices(summary),
        "Sources": _source_table(summary["sources"]) if len(summary["sources"]) > 1 else [],
        "Notes": [f"- {note}" for note in summary["notes"]],
        f"Suggested command ({summary['suggestion_reason']})": [summary["suggested_command"]],
    }
    blocks = ["\n".join(f"{title:<18} {value}" for title, value in overview.items())]
    blocks += ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join(blocks)


def _fates(log: dict[str, Any]) -> list[str]:
    counts = {"make a transition": log["transitions"], **log["left_out"]} if log["left_out"] else {}
    return [f"{count:>{len(format(log['rows'], ','))},}  {fate}" for fate, count in counts.items()]


def _ranges(summary: dict[str, Any], kind: str) -> list[str]:
    names, rows = summary[f"{kind}_names"] or range(summary[f"{kind}_size"]), []
    for name, low, high in zip(names, summary[f"{kind}_low"], summary[f"{kind}_high"], strict=True):
        offset = max(abs(low), abs(high)) / (high - low) if high > low else 1
        digits = 4 + max(0, int(math.log10(offset)))  # enough to show a small range far from zero
        rows.append([name, f"{low:.{digits}g}", "to", f"{high:.{digits}g}"])
    return _aligned(rows)


def _choices(summary: dict[str, Any]) -> list[str]:
    lines, labels = [], summary["action_labels"]
    for index, values in enumerate(summary["action_values"] or ()):
        shown = [
            f"{value:g}" + (f" ({labels[index][int(value)]})" if labels and labels[index] else "") for value in values
        ]
        lines.append(f"{summary['action_names'][index] if summary['action_names'] else index}: {', '.join(shown)}")
    return lines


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
