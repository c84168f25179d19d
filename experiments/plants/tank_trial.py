"""Lets each seed of a run, and the tank's own PI, control fresh tanks: python experiments/plants/tank_trial.py RUN"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cuorl_lightning import Policy
from cuorl_lightning.collect.tank import PI, Tank
from cuorl_lightning.training.run_folder import RunFolder

SEEDS, STEPS = range(1000, 1050), 2000  # no log uses these tanks
Control = Callable[[list[dict[str, float]], list[float]], list[float]]


def trial(control: Control) -> str:
    tanks, errors, moves = [Tank(seed) for seed in SEEDS], [], []
    for _ in range(STEPS):
        before = [tank.valve for tank in tanks]
        for tank, last, valve in zip(tanks, before, control([tank.read() for tank in tanks], before), strict=True):
            tank.step(valve)
            errors.append(abs(tank.set_point - tank.temperature))
            moves.append(abs(tank.valve - last))
    return f"error {np.mean(errors):.3f} K, travel {np.mean(moves):.2f}% a step"


def by_policy(policy: Policy) -> Control:
    def control(readings: list[dict[str, float]], valves: list[float]) -> list[float]:
        tags = {name: [each[name] for each in readings] for name in policy.observation_names}
        return policy.act(tags, last_action=np.c_[valves])[:, 0].tolist()

    return control


if __name__ == "__main__":
    folder, loops = RunFolder(Path(sys.argv[1])), [PI() for _ in SEEDS]
    print("PI:", trial(lambda *given: [loop(*each) for loop, *each in zip(loops, *given, strict=True)]))
    for row in folder.seed_rows():
        print(f"Seed {row['seed']}:", trial(by_policy(Policy.load(folder.policy(row["seed"])))))
