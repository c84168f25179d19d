"""Runs one cell as a process that cannot outlive whatever started it."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cuorl_lightning.sweep.cell import Cell
from cuorl_lightning.system.launchers import without_rank
from cuorl_lightning.system.workers import ONE_THREAD

Outcome = tuple[Cell, str | None]  # a cell, and why it failed


@contextmanager
def process_group() -> Iterator[int]:
    """A group that is killed when the block ends or this process dies, even by SIGKILL: either closes the pipe."""
    with subprocess.Popen(["sh", "-c", "read _; kill -KILL 0"], stdin=subprocess.PIPE, process_group=0) as leader:
        yield leader.pid


def run_cell(cell: Cell, group: int, threads: int, gpu: str | None = None, cwd: Path | None = None) -> str | None:
    """Returns the cause of a failure in one line, or None. The log keeps earlier attempts."""
    limits = dict.fromkeys(ONE_THREAD, str(threads)) | ({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu})
    path = Path(cwd or "", cell.log)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab+") as log:
            start = log.tell()
            status = subprocess.call(
                [sys.executable, "-m", "cuorl_lightning", *cell.arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=cwd,
                env=without_rank(os.environ) | limits,
                process_group=group,
            )
            log.seek(start)
            return _cause(status, log.read().decode(errors="replace")) if status else None
    except OSError as error:
        return str(error)


def _cause(status: int, output: str) -> str:
    if status < 0 or status - 128 in (signal.SIGINT, signal.SIGTERM):
        return f"ended by signal {-status if status < 0 else status - 128}"
    lines = [line.strip() for line in output.splitlines() if line.strip()] or [f"exit status {status}"]
    cause = next((line for line in reversed(lines) if "Error: " in line), lines[-1]).removeprefix("Error: ")
    return cause.replace("Choose another --run_dir", "Delete that folder, rename the method or choose another --output")
