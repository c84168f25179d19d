"""Updates per second beside JAX, d3rlpy and TorchRL: same networks, batch, data and threads, in interleaved rounds."""

import argparse
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from speed import ours, peer_torchrl, workload

D3RLPY_ALGORITHMS, JAX_ALGORITHMS = ("td3bc", "iql", "cql", "bc", "rebrac"), ("td3bc", "iql")
FLOPS_PER_ROUND = {"cpu": 8e11, "cuda": 1e13}  # a few seconds of our work


def peer_rate(python: str, peer: str, *arguments: object) -> float:
    command = [python, "-m", f"speed.peer_{peer}", *map(str, arguments)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])


def our_rate(source: Path, algorithm: str, batch: int, updates: int, device: str, seeds: int, precision: str) -> float:
    # On a GPU the first two blocks warm up and capture, so a round must be long enough to outweigh them.
    updates = max(updates // seeds, 20) if device == "cpu" else 20_000
    options = [f"--updates={updates}", "--data.stages=2", f"--data.batch_size={batch}", f"--seeds={[*range(seeds)]}"]
    options += [f"--model.precision={precision}", f"--trainer.accelerator={device}"]
    return ours.run_fit(algorithm, source, *options)["updates_per_second"]


def contenders(options: argparse.Namespace, source: Path, algorithm: str, batch: int) -> dict[str, Callable[[], float]]:
    updates, device = round(FLOPS_PER_ROUND[options.device] / ours.matmul_flops(algorithm, batch)), options.device
    runs = {
        f"{precision} x{seeds}": partial(our_rate, source, algorithm, batch, updates, device, seeds, precision)
        for precision, seeds in product(options.precisions, options.seeds)
    }
    if "d3rlpy" in options.peers and algorithm in D3RLPY_ALGORITHMS:
        runs["d3rlpy"] = partial(peer_rate, options.d3rlpy, "d3rlpy", algorithm, batch, max(updates // 6, 10), device)
    for seeds in options.seeds if "jax" in options.peers and algorithm in JAX_ALGORITHMS else ():
        runs[f"jax x{seeds}"] = partial(peer_rate, options.jax, "jax", algorithm, batch, updates // 2 // seeds, seeds)
    if "torchrl" in options.peers and algorithm in peer_torchrl.ALGORITHMS:
        runs["torchrl"] = partial(peer_torchrl.rate, algorithm, batch, max(updates // 6, 10), device)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithms", nargs="+", default=ours.ALGORITHMS, choices=ours.ALGORITHMS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 8])
    parser.add_argument("--batches", nargs="+", type=int, default=[256, 1024])
    parser.add_argument("--precisions", nargs="+", default=["auto", "fp32"])
    parser.add_argument("--peers", nargs="*", default=["jax", "d3rlpy", "torchrl"])
    parser.add_argument("--jax", default=".venv-jax/bin/python", help="The Python that has JAX.")
    parser.add_argument("--d3rlpy", default=".venv-d3rlpy/bin/python", help="The Python that has d3rlpy.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--output", type=Path, default=Path("results/speed-cpu.json"), help="Updated row by row.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    table = json.loads(options.output.read_text()) if options.output.exists() else {}
    limits = {precision: ours.matmul_limit(precision, options.device) for precision in options.precisions}
    print("Matmul limit, GFLOP/s:", {precision: round(limit / 1e9) for precision, limit in limits.items()})
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {
            "JAX_PLATFORMS": options.device,
            "JAX_COMPILATION_CACHE_DIR": folder,
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }
        source = workload.write(Path(folder, "data.hdf5"), 100_000)
        for batch, algorithm in product(options.batches, options.algorithms):
            runs = contenders(options, source, algorithm, batch)
            rounds = [{name: run() for name, run in runs.items()} for _ in range(options.rounds)]
            for name in runs:
                rates, limit = sorted(round(each[name], 1) for each in rounds), limits.get(name.split()[0])
                share = limit and round(median(rates) * ours.matmul_flops(algorithm, batch) / limit, 2)
                table[row := f"{algorithm}, batch {batch}, {name}"] = {"rates": rates, "share_of_limit": share}
                note = f", {share:.0%} of the limit" if share else ""
                print(f"{row}: {median(rates):,.0f} ({rates[0]:,.0f} to {rates[-1]:,.0f}){note}", flush=True)
            options.output.write_text(json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    main()
