"""Macs and GPUs are mocks, and a launcher is the variables that it sets. The processes and signals are real."""

import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import torch
from lightning import Trainer
from lightning.fabric.accelerators import MPSAccelerator
from lightning.pytorch.accelerators import CUDAAccelerator
from lightning.pytorch.strategies import DDPStrategy
from lightning_utilities.core.rank_zero import rank_zero_only

from cuorl_lightning.cli import main
from cuorl_lightning.errors import UserError
from cuorl_lightning.system import signals, workers
from cuorl_lightning.training import machine
from tests import toy
from tests.test_ddp import LOOPBACK, TWO_RANKS
from tests.test_resume import wait_for_new_checkpoint

CPU = torch.device("cpu")
SRUN = {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "2", "SLURM_NODEID": "0", "SLURM_STEP_ID": "0"}
SECOND_TASK = SRUN | {"SLURM_PROCID": "1", "SLURM_LOCALID": "1"}
TORCHRUN = {"TORCHELASTIC_RUN_ID": "x", "RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2"}
BATCH_SCRIPT = {"ENVIRONMENT": "BATCH", "SLURM_NTASKS": "4", "SLURM_PROCID": "0"}


@pytest.fixture(autouse=True)
def private_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(rank_zero_only, "rank", 0)
    monkeypatch.setattr(signals, "watch_for_signals", lambda: None)
    monkeypatch.setattr(machine, "_gpu_faults", [])
    monkeypatch.setattr(machine, "NVIDIA_DRIVER", tmp_path / "nvidia")
    monkeypatch.setattr(
        machine.shutil, "which", lambda name, find=machine.shutil.which: name != "nvidia-smi" and find(name)
    )
    for accelerator in (CUDAAccelerator, MPSAccelerator):
        monkeypatch.setattr(accelerator, "is_available", staticmethod(lambda: False))
    machine._fault.cache_clear()
    yield
    machine._fault.cache_clear()


def placed(**given):
    options = {"accelerator": "auto", "strategy": "auto", "devices": 1, "num_nodes": 1, "callbacks": [], "plugins": []}
    return Trainer(**machine.place(options | given)[0], logger=False)


def inherit(variables):
    os.environ.update(variables)
    rank_zero_only.rank = 1  # as Lightning guesses on import


def add_device(monkeypatch, accelerator):
    monkeypatch.setattr(accelerator, "is_available", staticmethod(lambda: True))
    monkeypatch.setattr("lightning.fabric.utilities.device_parser._get_all_available_gpus", lambda **_: [0])


def add_gpu(monkeypatch, error=None):
    def ones(*shape, device=None, real=torch.ones):
        if error:
            raise error
        return real(*shape)

    add_device(monkeypatch, CUDAAccelerator)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Mock GPU")


def test_a_mac_trains_on_its_cpu(monkeypatch):
    add_device(monkeypatch, MPSAccelerator)
    assert machine.training_device(placed()) == CPU
    assert machine.describe(CPU) == "cpu (Apple's GPU has no float64)"
    for choose in (lambda: placed(accelerator="gpu"), lambda: machine.training_device(Trainer(logger=False))):
        with pytest.raises(UserError, match=r"Cannot train on mps.*accelerator to cpu"):
            choose()


def test_a_working_gpu_is_used_and_named(monkeypatch):
    add_gpu(monkeypatch)
    assert machine.describe(machine.training_device(placed())) == "cuda:0 (Mock GPU)"
    assert "the GPU is unused" in machine.describe(machine.training_device(placed(accelerator="cpu")))


@pytest.mark.parametrize(
    ("error", "words"),
    [
        ("The NVIDIA driver on your system is too old (found version 12040). Please update it.", "too old.*CUDA 12"),
        ("CUDA error: no kernel image is available for execution on the device\nFor debugging", "kernel.*CUDA 12"),
        ("CUDA error: out of memory", "out of memory'"),
    ],
)
def test_an_unusable_gpu_gets_one_line(monkeypatch, error, words):
    add_gpu(monkeypatch, RuntimeError(error))
    assert machine.training_device(placed(devices=[0])) == CPU
    with pytest.raises(UserError, match=f"^Cannot train on cuda:0: .*{words}.*cpu.$") as refusal:
        placed(accelerator="cuda")
    assert machine.describe(CPU).removeprefix("cpu (").removesuffix(")") in str(refusal.value)


@pytest.mark.parametrize(("build", "words"), [("13.0", "--gpus"), (None, "without CUDA")])
def test_a_gpu_that_torch_cannot_see_is_mentioned(monkeypatch, build, words):
    monkeypatch.setattr(torch.version, "cuda", build)
    assert machine.describe(CPU) == "cpu"
    machine.NVIDIA_DRIVER.mkdir()
    assert words in machine.describe(CPU)


@pytest.mark.parametrize("strategy", ["auto", "ddp"])
@pytest.mark.parametrize(
    "variables", [{"RANK": "1"}, {"LOCAL_RANK": "1"}, {"SLURM_NTASKS": "4"}, SECOND_TASK, TORCHRUN]
)
def test_a_lone_process_is_rank_zero(variables, strategy):
    inherit(variables)
    trainer = placed(strategy=strategy)
    assert (rank_zero_only.rank, trainer.global_rank, trainer.local_rank, trainer.world_size) == (0, 0, 0, 1)


def test_a_lone_process_is_rank_zero_under_a_bare_trainer():
    inherit({"RANK": "1"})
    machine.training_device(Trainer(accelerator="cpu", logger=False))
    assert rank_zero_only.rank == 0


@pytest.mark.parametrize("strategy", [lambda: "ddp", DDPStrategy])
@pytest.mark.parametrize(
    ("variables", "rank"),
    [({"RANK": "1"}, 0), (BATCH_SCRIPT, 0), ({"SLURM_NTASKS": "1"}, 0), (SECOND_TASK, 1), (TORCHRUN, 1)],
)
def test_ranks_come_from_a_launcher_only_if_it_started_them(variables, rank, strategy):
    inherit(variables)
    trainer = placed(devices=2, strategy=strategy())
    assert (rank_zero_only.rank, trainer.global_rank, trainer.world_size) == (rank, rank, 2)
    assert trainer.strategy.cluster_environment.creates_processes_externally == bool(rank)


def test_a_launcher_that_disagrees_gets_one_line():
    inherit(TORCHRUN)
    with pytest.raises(UserError, match="does not match the world size"):
        placed(devices=3)


@pytest.mark.parametrize(("variables", "share"), [({}, 50), (SECOND_TASK | {"SLURM_CPUS_PER_TASK": "8"}, 8)])
def test_ranks_share_the_cores(monkeypatch, variables, share):
    monkeypatch.setattr(workers.loky, "cpu_count", lambda: 100)
    del os.environ["OMP_NUM_THREADS"]
    inherit(variables)
    placed(devices=2)
    assert workers.cores() == share


def test_commands_write_and_speak_with_an_inherited_rank(point_file, tmp_path, capsys):
    variables = {"SLURM_PROCID": "1", "SLURM_NTASKS": "4"}
    inherit(variables)
    main(toy.fit_arguments(point_file, tmp_path))
    assert "Score" in capsys.readouterr().out
    assert (tmp_path / "config.yaml").exists() and list(tmp_path.glob("tensorboard/events.*"))
    script = "from cuorl_lightning import cli; cli.main(); import lightning"
    script += "; from cuorl_lightning.system.messages import say; say('end')"
    command = [sys.executable, "-c", script, "report", tmp_path, "--output", tmp_path / "report"]
    assert subprocess.check_output(command, cwd=toy.ROOT, env=os.environ | variables, text=True).endswith("end\n")


def endless(point_file, folder):
    options = "--updates=1000000", "--data.stages=10000", "--checkpoint_seconds=0", "--evaluation.count=1"
    return toy.command(*toy.fit_arguments(point_file, folder, *options, *TWO_RANKS))


@pytest.mark.parametrize("targets", os.environ.get("CUORL_SIGNALLED", "0 1").split())
def test_sigterm_to_one_rank_ends_all(point_file, tmp_path, targets):
    job = subprocess.Popen(endless(point_file, tmp_path), cwd=toy.ROOT, env=LOOPBACK, stderr=subprocess.PIPE, text=True)
    ranks = [psutil.Process(job.pid)]
    try:
        wait_for_new_checkpoint(job, tmp_path / "checkpoint.ckpt")
        ranks += [child for child in ranks[0].children() if "fit" in child.cmdline()]
        for target in targets:
            ranks[int(target)].send_signal(signal.SIGTERM)
        assert "Traceback" not in job.communicate(timeout=60)[1]  # the pipe closes when both ranks are gone
        assert job.returncode == 143
    finally:
        for process in psutil.wait_procs(ranks, 0)[1]:
            process.kill()


def test_srun_tasks_train_together(point_file, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        shared = LOOPBACK | SRUN | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(server.getsockname()[1])}
    command = toy.command(*toy.fit_arguments(point_file, tmp_path, *TWO_RANKS))
    ranks = [shared | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank} for rank in "01"]
    tasks = [subprocess.Popen(command, cwd=toy.ROOT, env=env, stdout=subprocess.PIPE, text=True) for env in ranks]
    try:
        outputs = [task.communicate(timeout=200)[0] for task in tasks]
    finally:
        for task in tasks:
            task.kill()
    assert ([task.returncode for task in tasks], "Score" in outputs[0], outputs[1]) == ([0, 0], True, "")


def test_a_signal_ends_a_process_whose_main_thread_is_stuck():
    script = """
import ctypes
from cuorl_lightning.system import signals

signals.exit_on_signals()
signals.watch_for_signals()
libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(128)
libc.pthread_mutex_init(mutex, None)
libc.pthread_mutex_lock(mutex)
print(flush=True)
libc.pthread_mutex_lock(mutex)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=toy.ROOT, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        try:
            assert process.wait(30) == 143
        finally:
            process.kill()
