import os
import signal

os.environ["OMP_NUM_THREADS"] = "1"  # before torch is imported: the tests run side by side
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C, and so would its children

import pytest  # noqa: E402


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["CUORL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def quick_simulator(monkeypatch):
    monkeypatch.setattr("cuorl_lightning.simulator.simulator.MOST_UPDATES", 40)


@pytest.fixture(scope="session")
def point_file(tmp_path_factory):
    from tests.toy import save_log

    return save_log(tmp_path_factory.mktemp("point") / "point.npz")
