"""Published scores, for runs on the very same D4RL file and task."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from cuorl_lightning.report.runs import Run
from cuorl_lightning.sources.d4rl import OFFICIAL

PRINTED_NAMES = {"TD3BC": "TD3+BC", "DualPOR": "Dual POR"}
CUORL_CURRICULA = ("CUORL", "Selection", "Weighting")


def published_scores(run: Run) -> Iterator[tuple[str, str, str, str]]:
    """The method's name in a source, its score there, the kind of our scores that is like it, and the source."""
    if len(run.sources) != 1 or not run.sources[0].startswith("d4rl:") or not run.task or run.task.get("options"):
        return
    dataset = run.sources[0].removeprefix("d4rl:").lower().replace("_", "-").removesuffix("-v2") + "-v2"
    if dataset not in OFFICIAL or OFFICIAL[dataset][1] != run.task.get("env_id"):
        return
    if run.curriculum not in (None, *CUORL_CURRICULA):
        return
    name = ("CL-" if run.curriculum else "") + PRINTED_NAMES.get(run.algorithm, run.algorithm)
    for table in _tables():
        if dataset in table["scores"] and name in table["methods"]:
            kind = "selection" if name in table.get("selected", ()) else "last"
            yield name, table["scores"][dataset][table["methods"].index(name)], kind, table["source"]


@cache
def _tables() -> list[dict[str, Any]]:
    return yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), yaml.BaseLoader)  # numbers stay as printed
