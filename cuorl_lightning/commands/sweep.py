"""`sweep`: every method on every dataset, ending in a report."""

import shlex
from pathlib import Path

from cuorl_lightning.commands.report import report
from cuorl_lightning.errors import UserError
from cuorl_lightning.sweep.grid import REPORT_FOLDER, read_sweep
from cuorl_lightning.sweep.running import check_jobs, run_cells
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
    check_jobs(jobs, address)
    output, cells = read_sweep(file, output, set)
    if dry_run:
        say("\n".join(shlex.join(["cuorl", *cell.arguments]) for cell in cells))
        return
    failures = run_cells(cells, jobs, address)
    lines = [f"  {cell}: {failures[cell.position]} (log: {cell.log})" for cell in cells if cell.position in failures]
    problems = [f"{len(failures)} of {len(cells)} cells failed:", *lines] if failures else []
    if finished := [cell.folder for cell in cells if cell.position not in failures]:
        try:
            report(*finished, output=output / REPORT_FOLDER)
        except UserError as error:
            problems.append(f"The finished runs in {output} have no new report: {error}")
    if problems:
        raise UserError("\n".join(problems))
