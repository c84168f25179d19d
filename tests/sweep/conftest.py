import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from filelock import FileLock

from cuorl_lightning.config.presets import PACKAGE

# Stands in for `python -m cuorl_lightning fit`, which finds it first in the working folder. It holds a lock
# while it lives, notes how it was started, and fails, waits or finishes as its method's name says.
FAKE_FIT = """
import fcntl, json, os, sys, time
from pathlib import Path

options = dict(argument[2:].split("=", 1) for argument in sys.argv[2:])
name, folder = options["name"], Path(options["run_dir"])
folder.mkdir(parents=True, exist_ok=True)
lock = open(folder / "alive", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
start = {"name": name, "parent": os.getppid(), "pid": os.getpid(), "threads": os.environ["OMP_NUM_THREADS"]}
start["ranks"] = [name for name in ("RANK", "SLURM_PROCID", "SLURM_NTASKS") if name in os.environ]
with open("starts.jsonl", "a") as starts:
    starts.write(json.dumps(start | {"gpu": os.environ.get("CUDA_VISIBLE_DEVICES")}) + "\\n")
if name == "Bad":
    sys.exit("Error: no such data.")
while name.startswith("Slow") and not Path("go").exists():
    time.sleep(0.02)
row = {"seed": 0, "updates": 1, "score": 7, "selection_score": 8, "last_score": 6, "curves": {}}
results = {"format_version": 1, "method": name, "algorithm": "BC", "curriculum": None, "settings": {}}
results |= {"dataset": {"sources": [], "labels": [], "fingerprint": options["data.source"]}, "planned_updates": 1}
results |= {"task": {"env_id": "E"}, "score_type": "return", "seeds": [row], "updates_per_second": 1}
(folder / "results.json").write_text(json.dumps(results))
"""


class Sweeps:
    """Starts `cuorl sweep sweep.yaml` in the working folder, and watches it."""

    def __init__(self):
        self.processes = []

    def write(self, *methods):
        plan = {"output": "out", "methods": dict.fromkeys(methods, "td3bc"), "datasets": {"mine": "data.npz"}}
        Path("sweep.yaml").write_text(json.dumps(plan))

    def start(self, *arguments):
        script = "from cuorl_lightning.cli import main; main()"
        command = [sys.executable, "-c", script, "sweep", "sweep.yaml", *arguments]
        self.processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        return self.processes[-1]

    def run(self, *arguments):
        process = self.start(*arguments)
        output = process.communicate(timeout=300)[0]
        return process.returncode, output

    def starts(self):
        file = Path("starts.jsonl")
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def wait_until(self, condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert self.processes[-1].poll() is None, self.processes[-1].stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def wait_for_death(self, lock):
        FileLock(lock).acquire(timeout=60).lock.release()


@pytest.fixture
def sweeps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    sweeps = Sweeps()
    yield sweeps
    for process in sweeps.processes:
        process.kill()
        process.wait()


@pytest.fixture
def fake_fit(tmp_path):
    (tmp_path / "cuorl_lightning").mkdir()
    (tmp_path / "cuorl_lightning/__init__.py").write_text(f"__path__.append({str(PACKAGE)!r})")  # the rest is real
    (tmp_path / "cuorl_lightning/__main__.py").write_text(FAKE_FIT)


@pytest.fixture
def real_sweep(sweeps):
    """One tiny real cell on Pendulum."""
    generator, ends = np.random.default_rng(0), np.arange(400) % 100 == 99
    arrays = {"observations": generator.normal(size=(400, 3)), "actions": generator.uniform(-2, 2, (400, 1))}
    np.savez("data.npz", **arrays, rewards=generator.normal(size=400), terminals=ends & False, timeouts=ends)
    Path("sweep.yaml").write_text("""
        output: out
        seeds: [0, 1]
        settings:
          updates: 400
          checkpoint_seconds: 0
          model: {compiled: false, hidden: [16]}
          evaluation: {episodes: 1, final_episodes: 2}
        methods: {Mine: td3bc}
        datasets: {swing: {data.source: data.npz, data.env: Pendulum-v1}}
    """)
    return Path("out/swing/Mine")


# Ray's API server asks cloud metadata services where it is running, even with the dashboard and usage statistics
# off. Tasks do not need that server, so this cluster has none.
CLUSTER = """
import sys, ray
from ray._private.node import Node

assert Node.start_api_server
Node.start_api_server = lambda *args, **kwargs: None
resources = {"num_cpus": 2, "num_gpus": int(sys.argv[1]), "object_store_memory": 100 << 20}
ray.init("local", **resources, include_dashboard=False, _temp_dir=sys.argv[2])
print(ray.get_runtime_context().gcs_address, flush=True)
sys.stdin.read()
ray.shutdown()
"""


@pytest.fixture
def start_cluster(tmp_path, monkeypatch):
    """Starts a real one-node cluster on loopback, and returns its address."""
    pytest.importorskip("ray")
    monkeypatch.setenv("HOME", str(tmp_path))  # where Ray writes the cluster's token
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on every system, this keeps Ray on loopback
    with ExitStack() as stack:

        def start(gpus=0):
            folder = stack.enter_context(TemporaryDirectory())  # pytest's folders are too long for a socket's path
            command = [sys.executable, "-c", CLUSTER, str(gpus), folder]
            env = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
            head = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env, cwd=folder
            )
            address = stack.enter_context(head).stdout.readline().strip()
            stack.callback(head.communicate)
            assert address.startswith("127.0.0.1:")
            return address

        yield start
