"""Real processes, killed at random. `CUORL_KILLS=50 pytest tests/test_resume.py -k kills -s` is the long version."""

import errno
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from cuorl_lightning.cli import main
from cuorl_lightning.training.run_folder import RunFolder
from tests import toy

KILLS = int(os.environ.get("CUORL_KILLS", "3"))
SIGNALS = signal.SIGKILL, signal.SIGTERM, signal.SIGINT


def arguments(source, folder, stages):
    options = [f"--updates={10 * stages}", f"--data.stages={stages}", "--seeds=[0,1]", "--checkpoint_seconds=0"]
    options += ["--config=secretary", "--evaluation.overlap=true", f"--evaluation.count={stages // 2}"]
    options += ["--data.curriculum=Selection", f"--data.curriculum.uses={stages}", "--model.actor_rate=1e-5"]
    return toy.fit_arguments(source, folder, *options)


def outcome(path):
    """Everything that a run leaves, less its timings."""
    folder = RunFolder(path)
    checkpoint = torch.load(folder.checkpoint, weights_only=True)
    policies = [torch.load(folder.policy(seed), weights_only=True)["weights"] for seed in (0, 1)]
    logs = sorted(folder.tensorboard.glob("events.*"))
    events = [event for log in logs for event in LegacyEventFileLoader(str(log)).Load()]
    scalars = sorted((value.tag, event.step, value.simple_value) for event in events for value in event.summary.value)
    tensors = [checkpoint["state_dict"], checkpoint["data"]["uses"], *policies]
    return tensors, folder.read_results()["seeds"], repr(scalars)


def assert_same_outcome(first, second):
    (tensors, *rest), (other_tensors, *other_rest) = outcome(first), outcome(second)
    torch.testing.assert_close(tensors, other_tensors, rtol=0, atol=0)
    assert rest == other_rest


def wait_for_new_checkpoint(process, checkpoint):
    def stamp():
        return checkpoint.exists() and checkpoint.stat().st_mtime_ns

    before, deadline = stamp(), time.monotonic() + 200
    while stamp() == before:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


def test_kills_change_nothing(point_file, tmp_path):
    rng, stages = random.Random(0), 40 + 9 * KILLS
    main(arguments(point_file, tmp_path / "whole", stages))
    command = toy.command(*arguments(point_file, tmp_path / "killed", stages))
    for kill in range(KILLS):
        process = subprocess.Popen(command, cwd=toy.ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        wait_for_new_checkpoint(process, tmp_path / "killed" / "checkpoint.ckpt")
        time.sleep(rng.uniform(0, 0.07))
        process.send_signal(SIGNALS[kill % 3])
        assert "Traceback" not in process.communicate(timeout=100)[1]
        assert process.returncode != 0
    main(arguments(point_file, tmp_path / "killed", stages))
    assert_same_outcome(tmp_path / "whole", tmp_path / "killed")


@pytest.mark.parametrize("failing_write", [1, 4, 7, 9, 11])  # the first file, checkpoints, policies, results
def test_a_full_disk_loses_nothing(failing_write, point_file, tmp_path, monkeypatch):
    main(arguments(point_file, tmp_path / "whole", 6))
    replace, writes = Path.replace, iter(range(1, 99))

    def replace_until_full(draft, path):
        if next(writes) == failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", replace_until_full)
    with pytest.raises(SystemExit, match="No space left"):
        main(arguments(point_file, tmp_path / "full", 6))
    main(arguments(point_file, tmp_path / "full", 6))
    assert_same_outcome(tmp_path / "whole", tmp_path / "full")


def test_a_second_process_is_refused(point_file, tmp_path):
    with FileLock(tmp_path / ".lock"):
        second = toy.run(*toy.fit_arguments(point_file, tmp_path))
    assert (second.returncode, second.stderr) == (1, f"Error: Another process is training in {tmp_path}.\n")
