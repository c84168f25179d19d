"""Takes the rows out of a log that the user's condition does not keep."""

from typing import TYPE_CHECKING

import numpy as np

from cuorl_lightning.data.log import Log
from cuorl_lightning.data.origin import listing

if TYPE_CHECKING:
    from cuorl_lightning.data.expressions.parsing import Expression


def keep_where(log: Log, where: "Expression") -> None:
    from cuorl_lightning.data.expressions.evaluation import condition  # the table libraries are slow to import

    holds, unknown = condition(where, log)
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
