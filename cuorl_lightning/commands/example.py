"""`example`: a plant's log to try the other commands on."""

import shlex
from pathlib import Path

from cuorl_lightning.collect.tank import write_log
from cuorl_lightning.errors import UserError
from cuorl_lightning.system.storage import atomic


def example(output: Path, steps: int = 50_000, seed: int = 0) -> None:
    """Write the log of a simulated heated tank, as a plant historian exports it.

    Args:
        output: The CSV file to write.
        steps: How many periods of 5 seconds the log covers.
        seed: Another one gives other disturbances.
    """
    if output.exists():
        raise UserError(f"{output} exists already. Choose another name.")
    if steps < 100:
        raise UserError(f"steps must be at least 100, not {steps}.")
    with atomic(output) as draft:
        write_log(draft, steps, seed)
    print(f"Wrote {output}. Next:\n  cuorl inspect {shlex.quote(str(output))}")
