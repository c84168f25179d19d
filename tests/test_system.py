import math
import os
import time

import pytest

from cuorl_lightning.system import workers
from cuorl_lightning.system.messages import figures


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([10, 20.04, 60], ["10.0", "20.0", "60.0"]),
        ([0.15, 0.2], ["0.150", "0.200"]),
        ([-100.15, -100.2], ["-100.15", "-100.20"]),
        ([116.6, 117.2], ["116.6", "117.2"]),
        ([0.0042], ["0.00420"]),
        ([3, 3 + 1e-12], ["3.0", "3.0"]),
        ([1.5e-9, 2e-9], ["1.50e-09", "2.00e-09"]),
        ([0, math.nan], ["0.0", "nan"]),
    ],
)
def test_figures_tell_values_apart(values, texts):
    assert [format(value, figures(values)) for value in values] == texts


@pytest.fixture
def many_cores(monkeypatch):
    workers.shut_down()
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    yield
    workers.shut_down()


def test_the_pool_grows_with_the_work_and_stops_at_the_cores(many_cores, tmp_path):
    def meet(folder, count):  # ends only if `count` workers run at once
        (folder / str(os.getpid())).touch()
        deadline = time.monotonic() + 100
        while len(list(folder.iterdir())) < count and time.monotonic() < deadline:
            time.sleep(0.01)
        return os.getpid()

    workers.preload("json", 2)
    for jobs, expected in ((1, 2), (2, 2), (3, 3), (9, 4)):
        (folder := tmp_path / str(jobs)).mkdir()
        futures = [workers.submit(meet, folder, min(jobs, 4)) for _ in range(jobs)]
        assert len({future.result() for future in futures}) == min(jobs, 4)
        assert len(workers._pool()._processes) == expected


@pytest.mark.parametrize(("value", "cores"), [("3", 3), ("3,2", 3), ("", 7), ("0", 7)])
def test_cores(monkeypatch, value, cores):
    monkeypatch.setattr(workers.loky, "cpu_count", lambda: 7)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert workers.cores() == cores
