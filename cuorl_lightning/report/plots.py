"""Learning curves, performance profiles and source shares. Each returns None when it has nothing to show."""

import math
from functools import partial
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from cuorl_lightning.evaluation.statistics import interval, share_above
from cuorl_lightning.report.pooling import Study, values
from cuorl_lightning.report.runs import MEASURES, SCALES, Run

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
TITLE_WIDTH = 42


def learning_curves(study: Study) -> Figure | None:
    recorded = {name: {c for run in study.on(name) for c in run.seeds[0]["curves"]} for name in study.datasets}
    measures = {name: found[0] for name in recorded if (found := [each for each in MEASURES if each in recorded[name]])}
    if not measures:
        return None
    figure, panels = _panels(len(measures), "Evaluations in training: mean ± sd over seeds; × a seed stops")
    lines = {}
    for axes, (dataset, measure) in zip(panels, measures.items(), strict=True):
        for run in study.on(dataset):
            (updates, seeds), style = curves_by_seed(run, measure), _style(study, run.method)
            if not len(seeds):
                continue
            middle = seeds.mean(0)
            (lines[run.method],) = axes.plot(updates, middle, marker="." if len(middle) == 1 else "", **style)
            if len(seeds) > 1:
                spread = seeds.std(0, ddof=1)
                axes.fill_between(updates, middle - spread, middle + spread, color=style["color"], alpha=0.15, lw=0)
            stops = [row["updates"] for row in run.seeds if row["updates"] < run.planned_updates]
            axes.plot(stops, np.interp(stops, updates, middle), "x", color=style["color"])
        _label_updates(axes, dataset, MEASURES[measure] + SCALES[run.score_type])
    _legend(figure, lines)
    return figure


def performance_profiles(study: Study) -> Figure | None:
    if not (comparisons := study.comparisons()):
        return None
    figure, panels = _panels(len(comparisons), "Performance profiles with 95% bootstrap bands")
    lines = {}
    for axes, comparison in zip(panels, comparisons, strict=True):
        scores = np.concatenate([[0, 100], *(values(run, "score") for runs in comparison.values() for run in runs)])
        thresholds = np.linspace(np.nanmin(scores) - 1, np.nanmax(scores) + 1, 300)
        profile = partial(share_above, thresholds=thresholds)
        for method, runs in comparison.items():
            strata, style = [values(run, "score") for run in runs], _style(study, method)
            (lines[method],) = axes.step(thresholds, profile(strata), where="post", **style)
            if (band := interval(profile, strata, resamples=1000)) is not None:
                axes.fill_between(thresholds, band[0], band[1], step="post", color=style["color"], alpha=0.12, lw=0)
        names = ", ".join(run.dataset for run in runs)
        title = fill(names, TITLE_WIDTH) if len(names) <= 2 * TITLE_WIDTH else f"{len(runs)} datasets"
        axes.set(title=title, xlabel="Fresh score (0-100)", ylabel="Share of runs above the score", ylim=(-0.02, 1.02))
    _legend(figure, lines)
    return figure


def source_shares(study: Study) -> Figure | None:
    runs = [run for run in study.runs.values() if run.curriculum and "curriculum/selected" in run.seeds[0]["curves"]]
    if not runs:
        return None
    figure, panels = _panels(len(runs), "What each stage draws from, mean over seeds")
    for axes, run in zip(panels, runs, strict=True):
        names = [name for name in run.seeds[0]["curves"] if name.startswith("share/")]
        curves = [curves_by_seed(run, name) for name in ("curriculum/selected", *names)]
        # A stage's value is recorded at its end, so the first one also holds from update 0.
        updates = np.r_[0, curves[0][0]]
        selected, *shares = (np.pad(seeds.mean(0), (1, 0), "edge") for _, seeds in curves)
        areas = axes.stackplot(updates, *shares, step="pre", alpha=0.7) if shares else []
        line = axes.step(updates, selected, "k--", where="pre")
        labels = [*(name.removeprefix("share/") for name in names), "share of all steps in use"]
        axes.legend([*areas, *line], labels, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, fontsize=8)
        _label_updates(axes, f"{run.dataset}: {run.method}", "Share")
        axes.set(ylim=(0, 1.02), xlim=(0, updates[-1]))
    return figure


def curves_by_seed(run: Run, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The updates, and a row per seed. A stopped seed keeps its last value, or the mean would follow the others."""
    curves = [np.transpose(curve) for row in run.seeds if (curve := row["curves"].get(name))]
    updates = np.unique([at for curve in curves for at in curve[0]])
    return updates, np.array([np.interp(updates, *curve) for curve in curves])


def _panels(count: int, title: str) -> tuple[Figure, list[Axes]]:
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(4 * columns, 6), 3 * rows + 0.8), dpi=130, layout="constrained")
    figure.suptitle(title)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _label_updates(axes: Axes, title: str, measure: str) -> None:
    axes.set(title=fill(title, TITLE_WIDTH), xlabel="Updates", ylabel=measure)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _style(study: Study, method: str) -> dict[str, Any]:
    """A method looks the same in every panel and plot."""
    dashes, colour = divmod(study.methods.index(method), 10)
    return {"color": colormaps["tab10"](colour), "linestyle": ("-", "--", ":", "-.")[dashes % 4]}


def _legend(figure: Figure, lines: dict[str, Any]) -> None:
    columns = max(1, int(figure.get_figwidth() / (0.7 + 0.07 * max(map(len, lines)))))
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + 0.2 * (len(lines) // columns))
