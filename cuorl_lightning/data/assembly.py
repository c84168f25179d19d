"""Turns a source's rows into checked episodes. Every reader ends here."""

from dataclasses import replace

import numpy as np

from cuorl_lightning.data import borders, checks, failed_readings, flags, ordering, times, transitions
from cuorl_lightning.data.dataset import Dataset
from cuorl_lightning.data.log import Log
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.precision import as_float32, needs_float64


def assemble(log: Log, options: ReadOptions) -> Dataset:
    rewarded = "rewards" in log.rows
    log.rows.setdefault("rewards", np.zeros(len(log), np.float32))
    flags.merge(log)
    time_was_named = "time" in (options.columns or ()) or "time" not in log.origin.columns
    if "time" in log.rows:
        times.settle(log, time_was_named)
    ends, gaps = ordering.put_in_order(log, time_was_named)
    if "start" in log.rows:
        ends[:-1] |= log.rows["start"][1:]
    ends[-1] = True

    mode = "keep" if options.first_rules else options.failed_readings
    flagged = log.rows["truncated"] | (log.rows["terminated"] & ("episode" not in log.rows))
    failed = failed_readings.blank(log, ends | flagged, mode)
    _narrow(log, options.first_rules)
    ends = borders.find_ends(log, ends, gaps, options.first_rules)
    if "done" in log.rows and not options.first_rules:
        flags.bootstrap_time_limits(log, ends, gaps)
    if "terminal_state" in log.rows:
        flags.end_at_terminal_states(log, ends)
    if (inner := gaps & ~ends).any():
        log.notes.append(f"{np.count_nonzero(inner):,} gap(s) in {log.origin.column('time')} end an episode.")
        ends = ends if ends[:-1].any() else ends | gaps  # with no other borders, each stretch has its own return

    links = transitions.link(log, ends, gaps)
    if failed:
        failed_readings.report(log, failed, links.keep, ends | gaps, mode)
    data = Dataset(
        **transitions.gather(log, ends, gaps, links),
        sources=(log.origin.name,),
        observation_names=log.origin.names("observations", log.states.shape[1]),
        action_names=log.origin.names("actions", log.rows["actions"].shape[1]),
        rewarded=rewarded,
    )
    checks.require_continuous(data.actions, options.actions, log.origin)
    return replace(data, notes=(*log.notes, *checks.suspicions(data, log.origin)))


def _narrow(log: Log, always: bool) -> None:
    def narrowed(values: np.ndarray) -> np.ndarray:
        return as_float32(values) if always or not needs_float64(values) else values

    log.states = narrowed(log.states)
    log.rows |= {field: narrowed(log.rows[field]) for field in ("actions", "rewards")}
