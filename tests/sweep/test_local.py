import json
import signal
from pathlib import Path

import pytest

from cuorl_lightning.sweep import local
from cuorl_lightning.sweep.grid import read_sweep


def test_a_failure_stops_nothing_and_only_it_is_repeated(sweeps, fake_fit):
    sweeps.write("Z", "Bad", "A")
    for _ in range(2):
        status, output = sweeps.run()
        assert status == 1
        assert output.endswith("1 of 3 cells failed:\n  mine / Bad: no such data. (log: out/mine/Bad.log)\n")
    assert [start["name"] for start in sweeps.starts()] == ["Z", "Bad", "A", "Bad"]
    assert "| mine (raw return) | 7.0 (1) | 7.0 (1) |" in Path("out/report/report.md").read_text()


def test_damaged_files_and_the_users_own_report_lose_nothing(sweeps, fake_fit):
    sweeps.write("A", "B", "C")
    assert sweeps.run()[0] == 0
    for file in ("mine/A/cell.json", "mine/B/results.json", "report/report.md"):
        Path("out", file).write_text("mine")
    status, output = sweeps.run()
    assert (status, "1 finished, 2 to run" in output, "holds report.md" in output) == (1, True, True)
    assert Path("out/report/report.md").read_text() == "mine"
    Path("out/report/report.md").unlink()
    status, output = sweeps.run()
    assert (status, "3 finished, 0 to run" in output) == (0, True)


def test_a_cell_inherits_no_rank(sweeps, fake_fit, monkeypatch):
    for name in ("RANK", "SLURM_PROCID", "SLURM_NTASKS"):
        monkeypatch.setenv(name, "2")
    sweeps.write("A")
    assert not any(cause for _, cause in local.run_locally(read_sweep(Path("sweep.yaml"))[1], 1))
    assert [start["ranks"] for start in sweeps.starts()] == [[]]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_fit_outlives_the_sweep(sweeps, fake_fit, number, status):
    sweeps.write("Slow1", "Slow2", "Queued")
    process = sweeps.start("--jobs", "2")
    sweeps.wait_until(lambda: len(sweeps.starts()) == 2)
    process.send_signal(number)
    assert process.wait(60) == status
    for name in ("Slow1", "Slow2"):
        sweeps.wait_for_death(f"out/mine/{name}/alive")
    assert len(sweeps.starts()) == 2


@pytest.mark.parametrize(
    ("gpus", "jobs", "shares"),
    [([], None, [("", "1")] * 4), ([], 2, [("", "2")] * 2), (["3", "5"], None, [("3", "2"), ("5", "2")])],
)
def test_jobs_share_out_the_devices(sweeps, fake_fit, monkeypatch, gpus, jobs, shares):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.setattr(local, "visible_gpus", lambda: gpus)
    sweeps.write(*"ABCD"[: len(shares)])
    assert not any(cause for _, cause in local.run_locally(read_sweep(Path("sweep.yaml"))[1], jobs))
    assert sorted((start["gpu"], start["threads"]) for start in sweeps.starts()) == shares


def test_a_real_cell_resumes_is_skipped_and_refuses_a_change(sweeps, real_sweep):
    process = sweeps.start()
    sweeps.wait_until((real_sweep / "checkpoint.ckpt").exists)
    process.kill()
    sweeps.wait_for_death(real_sweep / ".lock")
    status, output = sweeps.run()
    assert (status, "| swing (raw return) |" in output) == (0, True)
    assert "Resuming" in Path("out/swing/Mine.log").read_text()
    results = (real_sweep / "results.json").read_text()
    assert [(row["seed"], row["updates"]) for row in json.loads(results)["seeds"]] == [(0, 400), (1, 400)]
    assert "1 finished, 0 to run" in sweeps.run()[1]
    status, output = sweeps.run("--set", "{updates: 200}")
    assert (status, "updates was 400, now 200. Delete that folder" in output) == (1, True)
    assert (real_sweep / "results.json").read_text() == results
