"""Runs cells on this machine's GPUs, or else on its cores."""

import os
import shutil
import subprocess
import sys
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from cuorl_lightning.sweep.cell import Cell
from cuorl_lightning.sweep.job import Outcome, process_group, run_cell
from cuorl_lightning.system.workers import cores


def run_locally(cells: list[Cell], jobs: int | None) -> Generator[Outcome, None, None]:
    gpus = visible_gpus()
    jobs = jobs or len(gpus) or cores()
    threads = max(1, cores() // jobs)
    free: SimpleQueue[str | None] = SimpleQueue()
    for slot in range(jobs):
        free.put(gpus[slot % len(gpus)] if gpus else None)

    def run(cell: Cell, group: int) -> Outcome:
        gpu = free.get()
        try:
            return cell, run_cell(cell, group, threads, gpu)
        finally:
            free.put(gpu)

    with ThreadPoolExecutor(jobs) as pool, process_group() as group:
        try:
            for done in as_completed([pool.submit(run, cell, group) for cell in cells]):
                yield done.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # before the group dies, so that nothing new starts


def visible_gpus() -> list[str]:
    """Asks PyTorch, in another process, since a build without CUDA cannot use the GPUs that the driver lists."""
    if not shutil.which("nvidia-smi"):
        return []
    answer = subprocess.check_output([sys.executable, "-c", "import torch; print(torch.cuda.device_count())"])
    count, listed = int(answer.split()[-1]), os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(index) for index in range(count)]
