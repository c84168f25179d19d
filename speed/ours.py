"""Our real `fit`, with its logging and checkpoints, and the arithmetic that it has to do."""

import io
import json
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

import torch

from cuorl_lightning.commands.fit import fit
from cuorl_lightning.engine import hardware
from speed.workload import HIDDEN

ALGORITHMS = ("td3bc", "iql", "cql", "dualpor", "por", "rebrac", "bc", "rvs")
CHEAP_ESTIMATE = ("--evaluation.estimator=fitted_q", "--evaluation.fqe_updates=1")


def run_fit(algorithm: str, source: Path, *options: str, keep_in: Path | None = None) -> dict:
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        folder = keep_in or scratch
        networks = [f"--model.hidden={HIDDEN}", *([f"--model.critic_hidden={HIDDEN}"] if algorithm == "cql" else [])]
        data = [f"--data.source={source}", *CHEAP_ESTIMATE, "--trainer.callbacks=null"]
        fit([f"--config={algorithm}", f"--run_dir={folder}", *networks, *data, *options])
        return json.loads(Path(folder, "results.json").read_text())


def matmul_flops(algorithm: str, batch_size: int) -> float:
    """Per update, counting each pass through a hidden layer of the networks as published; thin layers are free."""
    passes = {  # forward 1, backward to the input 1, backward to the weights 1
        "bc": 3,
        "rvs": 3,
        "td3bc": 1 + 2 + 6 + (3 + 2) / 2,
        "rebrac": 1 + 2 + 6 + (3 + 4) / 2,
        "iql": 2 + 3 + 3 + 1 + 6,
        "por": 2 + 6 + 3 + 3,
        "dualpor": 2 + 6 + 6 + 3,
        "cql": 2 + 2 + 31 * 6 + 3 + 4,
    }
    return passes[algorithm] * 2 * batch_size * HIDDEN[0] * HIDDEN[1]


@cache
def matmul_limit(precision: str, device: str) -> float:
    """The best FLOP/s of a large matmul."""
    precision, size = hardware.resolved(precision, torch.device(device)), 8192 if device == "cuda" else 1536
    square, seconds = torch.randn(size, size, device=device).to(hardware.DTYPES[precision]), []
    with hardware.fast_float32(precision):
        for _ in range(20):
            started = time.perf_counter()
            (square @ square)[0, 0].item()
            seconds.append(time.perf_counter() - started)
    return 2 * size**3 / min(seconds)
