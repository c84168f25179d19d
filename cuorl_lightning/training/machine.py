"""The process and the devices that a run trains on."""

import logging
import os
import signal
from typing import Any

import torch
from lightning import Trainer

from cuorl_lightning.errors import UserError
from cuorl_lightning.system import workers


def prepare_process() -> None:
    """Called once by `fit`, before anything else."""
    # A run survives a kill at any moment, so it exits at once. An exception raised from a handler can be swallowed or
    # leave a lock held, and Lightning's own handler would end a preempted run with status 0.
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, lambda number, _: os._exit(128 + number))
    for library in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(library).setLevel(logging.ERROR)
    torch.set_num_threads(min(workers.cores(), torch.get_num_threads()))  # torch ignores a container's CPU limit


def place(options: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """The trainer's options for this machine, and how many processes train. `callbacks` and `plugins` are lists."""
    hardware = {key: options[key] for key in ("accelerator", "strategy", "devices", "num_nodes")}
    try:
        probe = Trainer(**hardware, logger=False)
    except Exception as error:  # Lightning has no one class for a device or strategy that is not there
        raise UserError(f"trainer: {' '.join(str(error).split())}") from error
    return options, probe.num_devices * probe.num_nodes


def training_device(trainer: Trainer) -> torch.device:
    """Called by every algorithm's `setup`, also under a user's own Trainer."""
    return trainer.strategy.root_device


def describe(device: torch.device) -> str:
    """How `fit` and results.json name the device."""
    return str(device)
