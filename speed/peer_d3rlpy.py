"""Prints d3rlpy's updates per second in its own `fit`: python -m speed.peer_d3rlpy ALGORITHM BATCH UPDATES DEVICE."""

import sys
import time

import d3rlpy

from speed.workload import HIDDEN, arrays

CONFIGS = {
    "td3bc": d3rlpy.algos.TD3PlusBCConfig,
    "iql": d3rlpy.algos.IQLConfig,
    "cql": d3rlpy.algos.CQLConfig,
    "bc": d3rlpy.algos.BCConfig,
    "rebrac": d3rlpy.algos.ReBRACConfig,
}
WARM_UP = 10


def rate(algorithm: str, batch_size: int, updates: int, device: str) -> float:
    data = arrays(100_000)
    dataset = d3rlpy.dataset.MDPDataset(*(data[key] for key in data if key != "next_observations"))
    options = {"batch_size": batch_size, "compile_graph": device == "cuda"}
    if algorithm == "rebrac":
        options["critic_encoder_factory"] = d3rlpy.models.VectorEncoderFactory(HIDDEN, use_layer_norm=True)
    if algorithm == "cql":
        options["alpha_learning_rate"] = 0.0  # no Lagrange multiplier, as in ours
    times = []  # its default encoders are 2 x 256
    CONFIGS[algorithm](**options).create(device=f"{device}:0").fit(
        dataset,
        n_steps=WARM_UP + updates,
        n_steps_per_epoch=WARM_UP + updates,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        show_progress=False,
        callback=lambda *_: times.append(time.perf_counter()),
    )
    return updates / (times[-1] - times[WARM_UP - 1])


if __name__ == "__main__":
    print(rate(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]))
