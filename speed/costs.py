"""Everything around the update: python -m speed.costs [NAME ...]."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from pathlib import Path
from statistics import median
from unittest.mock import patch

import gymnasium as gym
import mujoco
import numpy as np
import onnxruntime
from lightning import Trainer

from cuorl_lightning import OfflineData, Policy, from_arrays, sources
from cuorl_lightning.algorithms import TD3BC, DualPOR
from cuorl_lightning.collect.recording import write_minari
from cuorl_lightning.curricula import CUORL, Curriculum, Selection
from cuorl_lightning.engine import Engine
from cuorl_lightning.envs.playing import Episode
from cuorl_lightning.evaluation import judges
from cuorl_lightning.evaluation.fqe import FittedQEvaluation
from cuorl_lightning.evaluation.rollouts import start_rollouts
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.policy.export import export_policy
from cuorl_lightning.replay import Replay
from cuorl_lightning.replay.episodes import Sampler
from cuorl_lightning.system import workers
from speed import ours, workload


@contextmanager
def timed(*methods: tuple[type, str]) -> Iterator[list[tuple[float, float]]]:
    """The start and end of each call of these methods."""
    calls = []

    def recording(method: Callable) -> Callable:
        @wraps(method)
        def call(*args: object, **kwargs: object) -> object:
            started, result = time.perf_counter(), method(*args, **kwargs)
            calls.append((started, time.perf_counter()))
            return result

        return call

    with ExitStack() as stack:
        for owner, name in methods:
            stack.enter_context(patch.object(owner, name, recording(getattr(owner, name))))
        yield calls


def overhead(folder: Path) -> str:
    """Stages as long as those of a default 50,000-update run. Sampling and gathering count as the bare loop."""
    source, parts = workload.write(folder / "1m.hdf5", 1_000_000), []
    options = "--updates=10000", "--data.stages=8", "--evaluation.count=4", "--checkpoint_seconds=5"
    for curriculum, *settings in ([Curriculum], [CUORL], [Selection], [Selection, "--data.curriculum.probes=250"]):
        with (
            timed((TD3BC, "on_train_epoch_start"), (TD3BC, "on_train_end")) as hooks,
            timed((Engine, "run"), (Replay, "block"), (Sampler, "draw")) as bare,
            timed((FittedQEvaluation, "__init__"), (judges, "action_distance")) as judging,
            timed((curriculum, "select")) as scoring,
        ):
            ours.run_fit("td3bc", source, *options, f"--data.curriculum={curriculum.__name__}", *settings)
        first, last = hooks[0][0], hooks[-1][1]
        bare, judging, scoring = (
            sum(end - start for start, end in calls if first < start < last) for calls in (bare, judging, scoring)
        )
        if curriculum is Curriculum:
            parts.append(f"Lightning, logs and checkpoints {(last - first - judging) / bare - 1:.1%} over the loop")
        else:
            parts.append(" ".join([curriculum.__name__, *settings, f"{scoring / (last - first):.1%} of training"]))
    return "; ".join(parts)


def weighting(folder: Path) -> str:
    """Algorithm 2 runs inside the update, so its cost is a ratio of rates. Two seeds are steadier than one."""
    source, options = workload.write(folder / "1m.hdf5", 1_000_000), ("--updates=1500", "--seeds=[0,1]")

    def rate(curriculum: str) -> float:
        results = ours.run_fit("td3bc", source, *options, "--data.stages=2", f"--data.curriculum={curriculum}")
        return results["updates_per_second"]

    shares = sorted(1 - rate("Weighting") / rate("Curriculum") for _ in range(5))
    return f"{median(shares):.1%} of training ({shares[0]:.1%} to {shares[-1]:.1%})"


def untrained(algorithm: type, source: object, **data: object) -> Policy:
    model, quiet = algorithm(updates=1, compiled=False), {"enable_progress_bar": False, "enable_model_summary": False}
    trainer = Trainer(accelerator="cpu", logger=False, enable_checkpointing=False, **quiet)
    trainer.fit(model, OfflineData(source=source, **data))
    return model.policy()


def evaluation(folder: Path) -> str:
    """100 episodes, against every core doing nothing but replay such episodes through mj_step."""
    workers.preload("cuorl_lightning.callbacks")  # as `fit` does; the pool replaces a worker that grows later on
    parts = []
    for name, algorithm in (("HalfCheetah", TD3BC), ("Walker2d", TD3BC), ("AntMaze-UMaze", DualPOR)):
        task = Task(f"cuorl/{name}-v2")
        env, rng = task.make(), np.random.default_rng(0)
        shapes = (100, *env.observation_space.shape), (100, *env.action_space.shape), 100
        log = from_arrays(*(rng.uniform(-1, 1, shape) for shape in shapes), episode=np.arange(100) // 10)
        policy, replays = untrained(algorithm, log), []
        for seed in range(4):
            (observation, _), actions, done = env.reset(seed=seed), [], False
            while not done:
                actions.append(policy.act(observation))
                observation, _, terminated, truncated, _ = env.step(actions[-1])
                done = terminated or truncated
            replays += [partial(replay_rate, task, seed, actions)] * 4
        raw_rate = workers.cores() * median(future.result() for future in [*map(workers.submit, replays)])
        start_rollouts(policy, task, range(50))()  # the workers build their environments once per run
        started = time.perf_counter()
        rate = sum(each.steps for each in start_rollouts(policy, task, range(100))())
        rate /= time.perf_counter() - started
        parts.append(f"{name} {rate:,.0f} steps/s, {rate / raw_rate:.0%} of raw mj_step")
    return "; ".join(parts)


def replay_rate(task: Task, seed: int, actions: list[np.ndarray]) -> float:
    raw = task.make().unwrapped
    raw.reset(seed=seed)
    started = time.perf_counter()
    for action in actions:
        raw.data.ctrl = action
        mujoco.mj_step(raw.model, raw.data, raw.frame_skip)
    return len(actions) / (time.perf_counter() - started)


def loading(folder: Path) -> str:
    data, length = workload.arrays(1_001_001), 77
    episodes = [
        Episode(
            data["observations"][i : i + length + 1],
            *(data[k][i : i + length] for k in ("actions", "rewards", "terminals")),
        )
        for i in range(0, 13_000 * length, length)
    ]
    write_minari(folder / "minari", "speed/short-v0", gym.make("cuorl/HalfCheetah-v2"), episodes, "")
    paths = workload.write(folder / "1m.hdf5", 1_000_000), folder / "minari", folder / "minari"
    with patch.dict(os.environ, CUORL_CACHE=str(folder)):
        seconds = [timeit.timeit(lambda path=path: sources.load(path), number=1) for path in paths]
    return "D4RL {:.2f} s; Minari with 13,000 episodes {:.1f} s, then {:.2f} s".format(*seconds)


def command(folder: Path, rows: int, *options: str) -> list[str]:
    source = workload.write(folder / f"{rows}.hdf5", rows)
    return [sys.executable, "-m", "cuorl_lightning", "fit", "--config=td3bc", f"--data.source={source}", *options]


def start_up(folder: Path) -> str:
    """Until the progress bar appears, which is after compilation. The first run compiles from nothing."""
    cold = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor")}
    fit, seconds = command(folder, 1_000_000), []
    for attempt in range(3):
        started = time.perf_counter()
        with subprocess.Popen(
            [*fit, f"--run_dir={folder}/{attempt}"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=cold
        ) as process:
            process.stderr.read(1)
            seconds.append(time.perf_counter() - started)
            process.kill()
    helps = [[*fit[:3], "--help"], [*fit[:4], "--help"]]
    helps = [timeit.timeit(lambda each=each: subprocess.run(each, capture_output=True), number=1) for each in helps]
    return "first update {:.0f} s, then {:.1f} and {:.1f} s; --help {:.2f} s; fit --help {:.1f} s".format(
        *seconds, *helps
    )


def wide_table(folder: Path) -> str:
    names = [*(f"obs_{index}" for index in range(1997)), "action", "reward", "episode"]
    cells = np.random.default_rng(0).normal(size=(7500, len(names)))
    cells[:, -1] = np.arange(len(cells)) // 100
    np.savetxt(path := folder / "wide.csv", cells, "%.6f", ",", header=",".join(names), comments="")
    inspect = [sys.executable, "-m", "cuorl_lightning", "inspect", path]
    seconds = timeit.timeit(lambda: subprocess.run(inspect, capture_output=True, check=True), number=1)
    return f"inspect takes {seconds:.1f} s for {path.stat().st_size / 1e6:.0f} MB"


def memory(folder: Path) -> str:
    rows = 10_000_000
    options = "--updates=200", "--data.stages=4", f"--seeds={[*range(8)]}", *ours.CHEAP_ESTIMATE
    fit = command(folder, rows, *options, f"--run_dir={folder}/memory")
    # A fresh launcher, since a child's peak starts from the size of its parent.
    report = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1)[2])"
    peak = int(subprocess.run([sys.executable, "-c", report, *fit], capture_output=True, check=True).stdout.split()[-1])
    data = rows * 4 * (workload.OBSERVATIONS + workload.ACTIONS + 1)
    return f"peak {peak * 1024 / 1e9:.2f} GB for {data / 1e9:.2f} GB of data and 8 seeds"


def onnx(folder: Path) -> str:
    options, parts = onnxruntime.SessionOptions(), []
    options.intra_op_num_threads = 1
    for algorithm in (TD3BC, DualPOR):
        export_policy(untrained(algorithm, workload.write(folder / "small.hdf5", 2000)), folder / "policy.onnx")
        session = onnxruntime.InferenceSession(folder / "policy.onnx", options)
        inputs = {"observation": np.zeros((1, workload.OBSERVATIONS), np.float32)}
        seconds = median(timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=2000))  # noqa: B023
        parts.append(f"{algorithm.__name__} {1e6 * seconds:.0f} µs")
    return "; ".join(parts)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for measure in (overhead, weighting, evaluation, loading, start_up, wide_table, memory, onnx):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                print(f"{measure.__name__}: {measure(Path(scratch))}", flush=True)
