"""CUORL's Figures 1 and 3, on Walker2d: python experiments/figures.py results/mixes.json docs/cuorl.png"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cuorl_lightning.report.plots import STYLE, curves_by_seed
from cuorl_lightning.report.pooling import Study, pool, values
from cuorl_lightning.report.runs import find_runs

COLOURS = {"Uniform": "0.4", "Algorithm 1": "C3", "Algorithm 2": "C1", "Return floor": "C0"}
RANDOM_SHARES = {"0%": "walker2d-expert", "50%": "walker2d-random50", "90%": "walker2d-random90"}
MEDIUM_EXPERT = "walker2d-medium50"


def added_random_data(axes: Axes, study: Study) -> None:
    for method, colour in COLOURS.items():
        scores = np.array([values(study.runs[name, method], "last_score") for name in RANDOM_SHARES.values()])
        axes.errorbar(list(RANDOM_SHARES), scores.mean(1), scores.std(1, ddof=1), fmt="o-", c=colour, label=method)
    axes.set(title="Expert + random data", xlabel="Share of random data", ylabel="Last policy's score")


def over_training(axes: Axes, study: Study, curve: str, label: str, methods: list[str]) -> None:
    for method in methods:
        updates, seeds = curves_by_seed(study.runs[MEDIUM_EXPERT, method], curve)
        axes.plot(updates, seeds.mean(0), color=COLOURS[method])
        axes.fill_between(updates, seeds.min(0), seeds.max(0), color=COLOURS[method], alpha=0.15, lw=0)
    axes.set(title="Expert + medium data", xlabel="Updates", ylabel=label)


@rc_context(STYLE)
def main(archive: str, output: str) -> None:
    study = pool(find_runs([Path(archive)])[0])
    figure = Figure(figsize=(10.5, 3.3), dpi=100, layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    added_random_data(left, study)
    over_training(middle, study, "score", "Score", list(COLOURS))
    over_training(
        right, study, "share/walker2d-medium", "Medium data's share of the draws", ["Algorithm 1", "Return floor"]
    )
    figure.legend(loc="outside lower center", ncols=len(COLOURS))
    figure.savefig(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
