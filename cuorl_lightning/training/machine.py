"""The process and the devices that a run trains on."""

import logging
import os
import shutil
import sys
from copy import deepcopy
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.accelerators import CUDAAccelerator, MPSAccelerator
from lightning.pytorch.plugins.environments import ClusterEnvironment, LightningEnvironment
from lightning_utilities.core.rank_zero import rank_zero_only

from cuorl_lightning.errors import UserError
from cuorl_lightning.system import launchers, signals, workers

NVIDIA_DRIVER = Path("/proc/driver/nvidia")  # a container sees this even if it was given no GPU
_gpu_faults: list[str] = []  # why `place` fell back on the CPU


def prepare_process() -> None:
    """Called once by `fit`, before anything else."""
    signals.exit_on_signals()
    for library in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(library).setLevel(logging.ERROR)
    _limit_threads()
    if launchers.launched_processes() == 1:
        _become_rank_zero()


def place(options: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """The trainer's options for this machine, and how many processes train. `callbacks` and `plugins` are lists."""
    may_fall_back = options["accelerator"] == "auto"
    if may_fall_back:
        options = options | {"accelerator": "cuda" if CUDAAccelerator.is_available() else "cpu"}
    alone = options if _names_cluster(options) else options | {"plugins": [*options["plugins"], LightningEnvironment()]}
    probe = _probe(alone)
    devices, processes = probe.num_devices, probe.num_devices * probe.num_nodes
    starts_its_ranks = probe.num_nodes == 1 and launchers.launched_processes() == 1 and not _names_cluster(options)
    if processes == 1 or starts_its_ranks:
        launchers.forget_rank()
        _become_rank_zero()
    if processes == 1:
        options = alone
    else:
        probe = _probe(options, validate=True)
        _share_cores(devices)
        _end_together()
        options = options | {"callbacks": [*options["callbacks"], _KeepSignalHandlers()]}
    device = probe.strategy.root_device
    if may_fall_back and processes == 1 and (fault := _fault(device)):
        _gpu_faults.append(fault)
        return options | {"accelerator": "cpu", "devices": 1}, 1
    _refuse_unusable(device)
    return options, processes


def training_device(trainer: Trainer) -> torch.device:
    """Called by every algorithm's `setup`, also under a user's own Trainer."""
    if trainer.strategy.launcher is None:
        _become_rank_zero()
    _refuse_unusable(trainer.strategy.root_device)
    return trainer.strategy.root_device


def describe(device: torch.device) -> str:
    """How `fit` and results.json name the device."""
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"{device} ({reason})" if (reason := _idle_gpu()) else str(device)


def end_helper_rank() -> NoReturn:
    """Skips Python's shutdown, which can abort while Gloo's threads still hold the last collective's tensors."""
    workers.shut_down()
    sys.stdout.flush()
    os._exit(0)


def _probe(options: dict[str, Any], validate: bool = False) -> Trainer:
    """A trainer on copies, since Lightning binds a strategy and its plugins to the first trainer that gets them."""
    hardware = deepcopy({key: options[key] for key in ("accelerator", "strategy", "devices", "num_nodes", "plugins")})
    try:
        probe = Trainer(**hardware, logger=False)
        if validate and (cluster := getattr(probe.strategy, "cluster_environment", None)):
            cluster.validate_settings(probe.num_devices, probe.num_nodes)
    except Exception as error:  # Lightning has no one class for a device or strategy that is not there
        raise UserError(f"trainer: {' '.join(str(error).split())}") from error
    return probe


def _names_cluster(options: dict[str, Any]) -> bool:
    given = *options["plugins"], getattr(options["strategy"], "cluster_environment", None)
    return any(isinstance(each, ClusterEnvironment) for each in given)


def _become_rank_zero() -> None:
    rank_zero_only.rank = 0  # type: ignore[attr-defined]  # Lightning guesses it from the environment on import


def _limit_threads() -> None:
    torch.set_num_threads(min(workers.cores(), torch.get_num_threads()))  # torch ignores a container's CPU limit


def _share_cores(ranks: int) -> None:
    """Ranks that Lightning starts inherit the share."""
    if not os.environ.get("OMP_NUM_THREADS"):
        per_task = launchers.launched_processes() != 1 and os.environ.get("SLURM_CPUS_PER_TASK")
        os.environ["OMP_NUM_THREADS"] = per_task or str(max(1, workers.cores() // ranks))
    _limit_threads()


def _end_together() -> None:
    """A signal to one of the ranks that Lightning starts goes to the first, which passes it on to all."""
    signals.watch_for_signals()
    first = int(os.environ.setdefault(launchers.FIRST_RANK, str(os.getpid())))
    if first != os.getpid():
        signals.exit_with_parent(first)
        signals.relay_signals(partial(_signal_parent, first))


def _signal_parent(parent: int, number: int) -> None:
    if os.getppid() == parent:
        os.kill(parent, number)


class _KeepSignalHandlers(Callback):
    """Lightning's SIGTERM handler broadcasts from wherever a rank happens to be, which can hang the job."""

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        signals.exit_on_signals()
        if trainer.strategy.launcher:
            signals.relay_signals(trainer.strategy.launcher.kill)


def _refuse_unusable(device: torch.device) -> None:
    if fault := _fault(device):
        raise UserError(f"Cannot train on {device}: {fault}. To use the CPU, set the trainer's accelerator to cpu.")


@cache
def _fault(device: torch.device) -> str | None:
    """PyTorch counts GPUs that it cannot use, under an old driver or with no kernels for them, so one is tried."""
    if device.type == "mps":
        return "Apple's GPU has no float64"
    if device.type == "cuda":
        try:
            torch.ones(1, device=device).add(1).item()
        except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
            cause = str(error).strip().split("\n")[0].split(". ")[0].rstrip(".")
            needs_older = any(sign in str(error) for sign in ("driver", "kernel image"))
            advice = "; an older driver or GPU needs PyTorch built for CUDA 12" * needs_older
            return f"the GPU fails with '{cause}'{advice}"
    return None


def _idle_gpu() -> str | None:
    if _gpu_faults:
        return _gpu_faults[-1]
    if MPSAccelerator.is_available():
        return _fault(torch.device("mps"))
    if CUDAAccelerator.is_available():
        return "the GPU is unused, as the trainer's accelerator asks"
    if not (NVIDIA_DRIVER.exists() or shutil.which("nvidia-smi")):
        return None
    if torch.version.cuda is None:
        return "the GPU is unused: this PyTorch is built without CUDA"
    return "the GPU is hidden: check CUDA_VISIBLE_DEVICES, or Docker's --gpus"
