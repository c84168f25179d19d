"""Runs the cells that are not finished yet."""

from contextlib import closing

from cuorl_lightning.errors import UserError
from cuorl_lightning.sweep.cell import Cell
from cuorl_lightning.sweep.cluster import run_on_cluster
from cuorl_lightning.sweep.local import run_locally
from cuorl_lightning.system.messages import say


def check_jobs(jobs: int | None, address: str | None) -> None:
    if jobs is not None and (jobs < 1 or address):
        raise UserError("--jobs must be at least 1, and does not go with --address: Ray runs one job per GPU.")


def run_cells(cells: list[Cell], jobs: int | None, address: str | None) -> dict[int, str]:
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
