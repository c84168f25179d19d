"""The study's table: verdicts on the policies of `policies.py` against their true values.

usage: python experiments/verdicts/judge.py SHARED OUTPUT.json

With OUTPUT.json there already, it only prints the table.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from policies import NAMES, OUTPUT, reading

from cuorl_lightning import OfflineData, Policy
from cuorl_lightning.evaluation.judges import QUICK
from cuorl_lightning.simulator import Simulator


def judged(name: str, shared: Path) -> list[dict]:
    data, rows = OfflineData(**reading(name, shared)), []
    simulator = Simulator(data.dataset, data.history)
    for label, truth in json.loads((OUTPUT / name / "truth.json").read_text()).items():
        policy = Policy.load(OUTPUT / name / f"{label}.pt")
        verdict, quick = simulator.verdict(policy), simulator.verdict(policy, QUICK)
        rows.append({"policy": label, "truth": truth, "merit": verdict.merit} | asdict(verdict))
        rows[-1] |= {"quick_merit": quick.merit, "quick_low": quick.estimated_low}
    return rows


def line(name: str, rows: list[dict]) -> str:
    column = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    truth, better = column["truth"], column["verdict"] == "better"
    gain = (truth - column["logged_value"]) / np.ptp(truth)
    ranks = [each.argsort().argsort() for each in (truth, column["estimated_value"])]
    holds = (column["estimated_low"] <= truth) & (truth <= column["estimated_high"])
    # Four checkpoints of each method, chosen among as `fit` does.
    runs, merits, lows = (each.reshape(-1, 4) for each in (gain, column["quick_merit"], column["quick_low"]))
    best = np.arange(len(runs)), merits.argmax(1)
    chosen = np.where(lows[best] > merits[:, -1], runs[best], runs[:, -1])
    cells = [
        name,
        f"{np.corrcoef(ranks)[0, 1]:.2f}",
        f"{gain.max() - gain[column['merit'].argmax()]:.1%}",
        *(f"{better[among].sum()} of {among.sum()}" for among in (gain < 0, gain >= 0.2, gain > 0)),
        f"{holds.mean():.0%}",
        f"{(chosen - runs[:, -1]).mean():+.1%}",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    shared, output = map(Path, sys.argv[1:])
    if not output.exists():
        output.write_text(json.dumps({name: judged(name, shared) for name in NAMES}, separators=(",", ":")))
    print("| Data | Rank correlation | Regret | Better: if worse | if far better | if better | Held | Over the last |")
    print("\n".join(line(name, rows) for name, rows in json.loads(output.read_text()).items()))
