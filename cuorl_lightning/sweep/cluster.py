"""Runs cells on a Ray cluster whose nodes share the working folder and the output."""

import logging
import socket
from collections.abc import Generator
from concurrent.futures import as_completed
from pathlib import Path

from lightning_utilities.core.imports import package_available

from cuorl_lightning.errors import UserError
from cuorl_lightning.sweep.cell import Cell
from cuorl_lightning.sweep.job import Outcome, process_group, run_cell

RETRIES = 10  # per cell, after the loss of its worker or node; a `fit` that fails is not retried


def run_on_cluster(cells: list[Cell], address: str) -> Generator[Outcome, None, None]:
    """Ray ends a job's tasks when its driver goes, and each task's `fit` ends with the task."""
    if not package_available("ray"):
        raise UserError("--address needs the `ray` extra: pip install '.[ray]'.")
    import ray

    try:
        if address != "auto":  # Ray itself keeps trying a wrong address for minutes
            host, _, port = address.removeprefix("ray://").rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, OverflowError) as error:
        raise UserError(f"No Ray cluster answers at {address}. Give its head as HOST:PORT, or `auto`.") from error
    try:
        cpus, gpus = job_size([node["Resources"] for node in ray.nodes() if node["Alive"]])
        task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=RETRIES)(_run_on_worker)
        started = [(task.remote(cell, max(cpus, 1), Path.cwd()), cell) for cell in cells]
        running = {reference.future(): cell for reference, cell in started}
        for done in as_completed(running):
            lost = done.exception()
            yield running[done], str(lost).strip().splitlines()[-1] if lost else done.result()
    finally:
        ray.shutdown()


def job_size(nodes: list[dict[str, float]]) -> tuple[int, int]:
    """A job's cores and GPUs: one GPU with as many cores as every GPU can have, or else one core."""
    cores_per_gpu = [node.get("CPU", 0) // node["GPU"] for node in nodes if node.get("GPU")]
    return (int(min(cores_per_gpu)), 1) if cores_per_gpu else (1, 0)


def _run_on_worker(cell: Cell, threads: int, cwd: Path) -> str | None:
    if not cwd.is_dir():
        return f"{socket.gethostname()} has no folder {cwd}. Start the sweep on storage that all nodes share."
    with process_group() as group:
        return run_cell(cell, group, threads, cwd=cwd)
