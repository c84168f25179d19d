"""The steps of assembly that a table's expressions add: which rows stay, the reward and computed observations."""

from dataclasses import replace

import numpy as np

from cuorl_lightning.data.assembly.precision import narrowed
from cuorl_lightning.data.expressions import evaluation
from cuorl_lightning.data.expressions.parsing import Expression
from cuorl_lightning.data.expressions.recipe import Recipe
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.origin import listing


def select(log: Log, recipe: Recipe) -> None:
    """Before the search for failed readings, so that a shutdown's values do not hide any."""
    if recipe.where:
        _keep_where(log, recipe.where)
    if "tags" in log.rows:
        _keep_tags(log, {each.column for each in recipe.reward.references} if recipe.reward else set())


def compute(log: Log, recipe: Recipe, edges: np.ndarray) -> None:
    """After that search, so that it sees only raw tags. Narrows as it goes, to stay near the size of the result."""
    if recipe.reward:
        log.rows["rewards"] = evaluation.rewards(recipe.reward, log, edges)
    for field in ("time", "tags", "labels"):
        log.rows.pop(field, None)
    log.rows |= {field: narrowed(log.rows[field]) for field in ("actions", "rewards")}
    if not recipe.observations:
        log.states = narrowed(log.states)
        return
    columns = [narrowed(evaluation.observation(each, log)) for each in recipe.observations]
    del log.states
    log.states = np.stack(columns, axis=1)


def _keep_where(log: Log, where: Expression) -> None:
    holds, unknown = evaluation.condition(where, log)
    numbers = dict.fromkeys(name for name, _, use in where.references if use == "number")
    blanks = {name: np.count_nonzero(unknown & ~np.isfinite(log.tags()[name])) for name in numbers}
    if np.count_nonzero(unknown) > len(log) / 2:
        raise where.origin.error(
            f"there is no answer for {np.count_nonzero(unknown):,} of {len(log):,} rows, in which "
            f"{listing(name for name in blanks if blanks[name]) or 'a value'} is blank or no number."
        )
    if not (holds[:-1] & holds[1:]).any():
        texts = f" The texts in its columns are {listing(log.texts[1:])}." if log.texts[1:] else ""
        raise where.origin.error(f"no two rows in a row are kept.{texts}")
    log.account.failed_readings.update({name: int(count) for name, count in blanks.items() if count})
    log.account.leave_out("do not meet the condition", ~holds & ~unknown)
    log.account.leave_out("have a failed reading in the condition", unknown)
    if not holds.all():
        log.notes.append(f"The condition keeps {np.count_nonzero(holds):,} of {len(log):,} rows; the others are gaps.")
        if trace := log.account.trace:
            trace.dropped = trace.extremes(log.rows["time"], log.tags(), ~holds)
        log.keep(holds)


def _keep_tags(log: Log, needed: set[str]) -> None:
    """Those that only the condition used have done their work, and their failures cost no more rows."""
    names = log.origin.columns["tags"]
    if trace := log.account.trace:
        trace.kept = trace.extremes(log.rows["time"], {name: log.tags()[name] for name in names if name not in needed})
    log.rows["tags"] = log.rows["tags"][:, [name in needed for name in names]]
    log.origin = replace(log.origin, columns={**log.origin.columns, "tags": [name for name in names if name in needed]})
