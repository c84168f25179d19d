"""The steps of assembly that a table's expressions add: which rows stay, the reward and computed observations."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from cuorl_lightning.data.assembly.precision import narrowed
from cuorl_lightning.data.expressions import evaluation
from cuorl_lightning.data.expressions.parsing import Expression
from cuorl_lightning.data.expressions.recipe import Recipe
from cuorl_lightning.data.expressions.translation import translate
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.origin import listing
from cuorl_lightning.errors import UserError


def select(log: Log, recipe: Recipe) -> None:
    """Before the search for failed readings, so that a shutdown's values do not hide any."""
    if recipe.where:
        _keep_where(log, recipe.where)
    if recipe.baseline:
        log.rows["baseline"] = evaluation.condition(recipe.baseline, log)[0]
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


def reward_formula(log: Log, recipe: Recipe) -> Any:
    """For a learned simulator, if it can know the cells. Otherwise it learns the reward."""
    if recipe.reward is None or len(log.states) > len(log):  # logged next observations come without the other tags
        return None
    cells, columns = tuple((name, shift) for name, shift, _ in recipe.reward.references), log.origin.columns
    # A tag that is not observed, such as a cost, may already show what its own row's action did.
    if all(name in columns["observations"] or (shift > 0) != (name in columns["actions"]) for name, shift in cells):
        with suppress(UserError):  # as for text or dates
            return cells, translate(recipe.reward, cells)
    return None


def unseen_tags(log: Log, recipe: Recipe, formula: Any) -> dict[str, np.ndarray]:
    """One value for each state of the tags that only formulas use. Call it before `compute`, which drops them."""
    columns = log.origin.columns
    seen = {*([each.text for each in recipe.observations] or columns["observations"]), *columns["actions"]}
    used = [*columns["observations"], *(name for name, _ in (formula[0] if formula else ()))]
    return {name: log.tags()[name].copy() for name in used if name not in seen}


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
