"""Turns a source's rows into checked episodes. Every reader ends here."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cuorl_lightning.data import antmaze, choices
from cuorl_lightning.data.account import Trace
from cuorl_lightning.data.assembly import borders, checks, clock, failed_readings, flags, ordering, times, transitions
from cuorl_lightning.data.assembly.precision import as_float32, narrowed
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.options import ReadOptions

if TYPE_CHECKING:
    from cuorl_lightning.data.expressions.recipe import Recipe


def assemble(log: Log, options: ReadOptions, recipe: "Recipe | None" = None) -> Dataset:
    """`recipe` holds a table's expressions."""
    logs_rewards = "rewards" in log.rows
    log.rows.setdefault("rewards", np.zeros(len(log), np.float32))
    flags.merge(log)
    _order(log, options, recipe)
    if recipe:
        from cuorl_lightning.data.assembly import computing  # the table libraries are slow to import

        computing.select(log, recipe)
    log.ends[-1] = True

    mode = "keep" if options.first_rules else options.failed_readings
    flagged = log.rows["truncated"] | (log.rows["terminated"] & ("episode" not in log.rows))
    failed = failed_readings.blank(log, log.ends | flagged, mode, log.number_fields() + ["rewards"] * logs_rewards)
    if trace := log.account.trace:
        trace.kept |= trace.extremes(log.rows["time"], log.tags())
    if not recipe:
        _narrow(log, options.first_rules)
    ends, gaps = _divide(log, options.first_rules), log.gaps
    names = log.origin.names("observations", log.states.shape[1])
    medians = tuple(np.nanmedian(log.states[:: len(log) // 10_000 + 1], 0).tolist()) if recipe else ()
    formula = recipe and computing.reward_formula(log, recipe)
    tags = computing.unseen_tags(log, recipe, formula) if recipe else {}
    if recipe:
        computing.compute(log, recipe, ends | gaps)
    log.rows.pop("time", None)

    links = transitions.link(log, ends, gaps)
    if failed:
        failed_readings.report(log, failed, links.keep, ends | gaps, mode)
    _close_account(log, links.keep, ends | gaps)
    data = Dataset(
        tags={name: transitions.now_and_next(values, links) for name, values in tags.items()},
        reward_formula=formula,
        baseline=log.rows["baseline"][links.keep] if "baseline" in log.rows else None,
        **transitions.gather(log, ends, gaps, links),
        sources=(log.origin.name,),
        observation_names=names,
        action_names=log.origin.names("actions", log.rows["actions"].shape[1]),
        rewarded=logs_rewards or bool(recipe and recipe.reward),
        accounts=(log.account,),
    )
    if recipe and recipe.observations:
        computed = tuple(each.text for each in recipe.observations)
        data = replace(
            data, observation_names=computed, input_names=names, input_medians=medians, formulas=recipe.formulas
        )
    discrete = choices.is_discrete(data.actions, options.actions, log.action_labels, log.origin)
    data = replace(data, discrete=discrete, action_labels=log.action_labels)
    return replace(data, notes=(*log.notes, *checks.suspicions(data, log.origin)))


def _order(log: Log, options: ReadOptions, recipe: "Recipe | None") -> None:
    key = options.time_key if "time" in log.origin.columns else "time"  # an array in memory is named by its place
    if "time" in log.rows:
        times.settle(log, key, bool(recipe and recipe.uses_dates))
    if "time" in log.rows and not key:
        ordering.drop_false_clock(log)
    if clock.runs_on(log):
        clock.drop_repeats(log)
    ordering.put_in_order(log)
    if clock.runs_on(log):
        clock.keep_one_period(log, strict=bool(key or options.reward))
        if log.account.period:
            log.account.trace = Trace(log.rows["time"])


def _divide(log: Log, first_rules: bool) -> np.ndarray:
    """The last row of each episode."""
    is_antmaze = antmaze.split_at_resets(log)
    ends, gaps = log.ends if is_antmaze else borders.find_ends(log, first_rules), log.gaps
    if "done" in log.rows and not first_rules and not is_antmaze:
        flags.bootstrap_time_limits(log, ends, gaps)
    if "terminal_state" in log.rows:
        flags.end_at_terminal_states(log, ends)
    if (inner := gaps & ~ends).any():
        where = f" in {log.origin.column('time')}" if "time" in log.rows else ""
        log.notes.append(f"{np.count_nonzero(inner):,} gap(s){where} end an episode.")
        if not ends[:-1].any() or (log.account.period and "episode" not in log.rows):
            return np.asarray(ends | gaps)  # with no other borders, each stretch has its own return
    return ends


def _close_account(log: Log, keep: np.ndarray, edges: np.ndarray) -> None:
    account = log.account
    account.transitions = int(np.count_nonzero(keep))
    account.leave_out("come last before a gap or an end, so that no observation follows", ~keep & edges)
    if rest := account.rows - account.transitions - account.left_out.total():
        account.left_out["have a failed reading, or need one from the row beside them"] = rest


def _narrow(log: Log, always: bool) -> None:
    narrow = as_float32 if always else narrowed
    log.states = narrow(log.states)
    log.rows |= {field: narrow(log.rows[field]) for field in ("actions", "rewards")}
