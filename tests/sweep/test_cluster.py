import os
import signal
import socket
from pathlib import Path

import pytest

from cuorl_lightning.errors import UserError
from cuorl_lightning.sweep.cluster import job_size, run_on_cluster


@pytest.mark.parametrize(
    ("nodes", "size"),
    [
        ([{"CPU": 8}], (1, 0)),
        ([{"CPU": 2}, {"CPU": 32, "GPU": 4}, {"CPU": 13, "GPU": 2}], (6, 1)),
        ([{"GPU": 1}], (0, 1)),
    ],
)
def test_job_size(nodes, size):
    assert job_size(nodes) == size


def test_a_wrong_address_gets_one_line():
    pytest.importorskip("ray")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{silent.getsockname()[1]}", "127.0.0.1"):
            with pytest.raises(UserError, match="No Ray cluster answers"):
                next(run_on_cluster([], address))


def test_a_killed_worker_and_a_killed_sweep_leave_no_fit_and_lose_no_cell(sweeps, fake_fit, start_cluster):
    address = start_cluster(gpus=2)  # Ray only counts them, so none need exist
    sweeps.write("Slow1", "Slow2", "Bad")
    process = sweeps.start("--address", address)

    def slow_starts():
        return [start for start in sweeps.starts() if start["name"] != "Bad"]

    sweeps.wait_until(lambda: len(slow_starts()) == 2)
    assert sorted((start["gpu"], start["threads"]) for start in slow_starts()) == [("0", "1"), ("1", "1")]
    victim = slow_starts()[0]
    os.kill(victim["parent"], signal.SIGKILL)
    sweeps.wait_until(lambda: len(slow_starts()) == 3)  # the retry gets the lock only once the first fit is dead
    assert slow_starts()[2]["name"] == victim["name"]
    process.kill()
    for name in ("Slow1", "Slow2"):
        sweeps.wait_for_death(f"out/mine/{name}/alive")
    Path("go").touch()
    status, output = sweeps.run("--address", address)
    assert status == 1
    assert "1 of 3 cells failed:\n  mine / Bad: no such data." in output
    assert "| mine (raw return) | 7.0 (1) | 7.0 (1) |" in output
