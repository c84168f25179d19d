"""`sweep`: every method on every dataset, ending in a report."""

import shlex
from contextlib import closing
from pathlib import Path

from cuorl_lightning.commands.report import report
from cuorl_lightning.errors import UserError
from cuorl_lightning.sweep.cell import Cell
from cuorl_lightning.sweep.cluster import run_on_cluster
from cuorl_lightning.sweep.grid import REPORT_FOLDER, read_sweep
from cuorl_lightning.sweep.local import run_locally
from cuorl_lightning.system.messages import say


def sweep(
    file: Path,
    *,
    output: Path | None = None,
    set: str = "",
    jobs: int | None = None,
    address: str | None = None,
    dry_run: bool = False,
) -> None:
    """Run one `fit` per method, dataset and grid point, then report. Repeating the command resumes the sweep.

    Args:
        file: The sweep's YAML file.
        output: The folder for the runs, instead of the file's.
        set: Options of `fit` that override all others, as in '{updates: 200}'.
        jobs: Cells to run at once on this machine. By default one per GPU, or else one per core.
        address: A Ray cluster to run on, as HOST:PORT or `auto`.
        dry_run: Print the commands and run nothing.
    """
    if jobs is not None and (jobs < 1 or address):
        raise UserError("--jobs must be at least 1, and does not go with --address: Ray runs one job per GPU.")
    output, cells = read_sweep(file, output, set)
    if dry_run:
        say("\n".join(shlex.join(["cuorl", *cell.arguments]) for cell in cells))
        return
    failures = _run(cells, jobs, address)
    lines = [f"  {cell}: {failures[cell.position]} (log: {cell.log})" for cell in cells if cell.position in failures]
    problems = [f"{len(failures)} of {len(cells)} cells failed:", *lines] if failures else []
    if finished := [cell.folder for cell in cells if cell.position not in failures]:
        try:
            report(*finished, output=output / REPORT_FOLDER)
        except UserError as error:
            problems.append(f"The finished runs in {output} have no new report: {error}")
    if problems:
        raise UserError("\n".join(problems))


def _run(cells: list[Cell], jobs: int | None, address: str | None) -> dict[int, str]:
    """Returns the causes of failure, by the cell's position."""
    digests = [cell.digest() for cell in cells]  # taken first, since files may be edited during a long sweep
    pending = []
    for cell, digest in zip(cells, digests, strict=True):
        if cell.is_finished(digest):
            cell.mark_finished(digest)  # its place in the file may have changed
        else:
            pending.append(cell)
    say(f"{len(cells)} cells: {len(cells) - len(pending)} finished, {len(pending)} to run.")
    failures: dict[int, str] = {}
    if not pending:
        return failures
    with closing(run_on_cluster(pending, address) if address else run_locally(pending, jobs)) as outcomes:
        for count, (cell, cause) in enumerate(outcomes, 1):
            say(f"[{count}/{len(pending)}] {cell}: {'finished' if cause is None else f'FAILED: {cause}'}")
            if cause is None:
                cell.mark_finished(digests[cell.position])
            else:
                failures[cell.position] = cause
    return failures
