"""What each feature costs, on a usual log and on one ten times as long: python -m speed.features [NAME ...]."""

import os
import sys
import tempfile
import time
import timeit
import warnings
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime

from cuorl_lightning import Policy
from cuorl_lightning.engine import Engine
from cuorl_lightning.policy.export import export_policy
from cuorl_lightning.replay import Replay
from cuorl_lightning.replay.episodes import Sampler
from cuorl_lightning.simulator import Simulator
from cuorl_lightning.sources import load
from cuorl_lightning.training.online import Online
from speed import ours, workload
from speed.costs import timed

ROWS, UPDATES = (50_000, 500_000), 600
SHORT = "--evaluation.count=1", "--evaluation.episodes=1", "--evaluation.final_episodes=1", "--evaluation.deliver=last"
FEATURES = {
    "plain": ("td3bc", f"--updates={UPDATES}"),
    "history": ("td3bc", f"--updates={UPDATES}", "--data.history=12"),
    "goals": ("gcbc", f"--updates={UPDATES}"),
    "discrete": ("iql", f"--updates={UPDATES}", "--data.actions=discrete"),
    "online": ("td3bc", "--updates=0", f"--online_steps={5 * UPDATES}", "--data.env=cuorl/HalfCheetah-v2", *SHORT),
}


def log_for(name: str, rows: int, folder: Path) -> Path:
    data = workload.arrays(rows)
    if name == "discrete":
        data["actions"] = data["actions"][:, :1].round() + 1
    np.savez(path := folder / "log.npz", **data)
    return path


def training(name: str, source: Path, run: Path) -> str:
    algorithm, *options = FEATURES[name]
    with (
        timed((Engine, "run")) as updating,
        timed((Replay, "block"), (Sampler, "draw")) as drawing,
        timed((Online, "mixed")) as playing,
    ):
        results = ours.run_fit(algorithm, source, *options, "--data.stages=2", keep_in=run)
    first, last = updating[0][0], updating[-1][1]
    share = sum(end - start for start, end in playing or drawing if first < start < last) / (last - first)
    return f"{results['updates_per_second']:,.0f} updates/s, {share:.1%} of it making batches"


def acting(run: Path) -> str:
    policy, options = Policy.load(run / "policies" / "seed_0.pt"), onnxruntime.SessionOptions()
    export_policy(policy, run / "policy.onnx")
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(run / "policy.onnx", options)
    inputs = {each.name: np.zeros((1, each.shape[1]), np.float32) for each in session.get_inputs()}
    calls = partial(policy.step if policy.memory_size else policy.act, **inputs), partial(session.run, None, inputs)
    python, onnx = (1e6 * median(timeit.repeat(call, number=1, repeat=500)) for call in calls)
    return f"one action {python:.0f} µs in Python, {onnx:.0f} µs in ONNX"


def simulating(source: Path, run: Path) -> str:
    data, started = load(source), time.perf_counter()
    simulator, learned = Simulator(data), time.perf_counter()
    simulator.verdict(Policy.load(run / "policies" / "seed_0.pt"))
    return f"simulator {learned - started:.0f} s, verdict {time.perf_counter() - learned:.1f} s"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for feature in sys.argv[1:] or FEATURES:
        for size in ROWS:
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["CUORL_CACHE"] = scratch
                log, folder = log_for(feature, size, Path(scratch)), Path(scratch, "run")
                parts = [training(feature, log, folder), acting(folder)]
                parts += [simulating(log, folder)] if feature == "plain" else []
                print(f"{feature}, {size:,} rows: {'; '.join(parts)}", flush=True)
