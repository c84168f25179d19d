"""What `inspect --plot` draws."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure  # needs no display, unlike pyplot

from cuorl_lightning.data import Dataset
from cuorl_lightning.data.account import Trace
from cuorl_lightning.errors import UserError

_MOST_TAGS, _MOST_LOGS = 16, 3


def plot_returns(data: Dataset, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    by_source = [data.episode_returns[data.episode_sources == index] for index in range(len(data.sources))]
    axes.hist(by_source, bins=30, stacked=True)
    axes.set(xlabel="Return", ylabel="Episodes")
    # Given like this, a name is text even if it starts with "_" or holds two "$".
    for text in axes.legend(list(axes.containers), list(data.sources)).get_texts():
        text.set_parse_math(False)
    _save(figure, path)


def plot_tags(traces: Sequence[Trace], path: Path) -> None:
    """A row for each tag, and a column for each log of a mix."""
    traces = traces[:_MOST_LOGS]
    every = list(dict.fromkeys(name for trace in traces for name in trace.kept))
    names = every[:_MOST_TAGS]
    figure = Figure(figsize=(8 + 4 * len(traces), 1 + 1.3 * len(names)), layout="constrained")
    grid = figure.subplots(len(names), len(traces), sharex="col", squeeze=False)
    for trace, column in zip(traces, grid.T, strict=True):
        for name, axes in zip(names, column, strict=True):
            _draw_tag(axes, trace, name)
        if trace.has_dates:
            column[-1].xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    shown = {label: each for axes in grid.flat for each, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    title = f"The first {len(names)} of {len(every)} tags" if names != every else None
    figure.legend(list(shown.values()), list(shown), loc="outside upper right", ncols=3, title=title)
    _save(figure, path)


def _draw_tag(axes: Any, trace: Trace, name: str) -> None:
    time = (trace.edges[:-1] + trace.edges[1:]) / 2
    time = (time * 1e3).astype("datetime64[ms]") if trace.has_dates else time
    for extremes, colour, label in ((trace.kept, "C0", "kept"), (trace.dropped, "C1", "dropped by where")):
        if name in extremes:
            axes.fill_between(time, *extremes[name], color=colour, linewidth=0.8, label=label)
    if name in trace.failed:
        marks = time[trace.failed[name]]
        top = axes.get_xaxis_transform()
        axes.plot(marks, np.full(len(marks), 0.95), "|", color="C3", transform=top, label="failed reading")
    axes.set_title(name, loc="left", fontsize="medium", parse_math=False)


def _save(figure: Figure, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot write the plot {path}: {error}") from error
