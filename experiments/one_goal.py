"""The default preset on an OGBench point maze with one rewarded goal, told nothing about the task.

usage: python experiments/one_goal.py NAME TASK FOLDER, as in pointmaze-large-navigate 1 runs/one-goal
"""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import ogbench  # noqa: F401 (registers the mazes)

from cuorl_lightning import Policy, sources
from cuorl_lightning.cli import main

EPISODES, RADIUS = 50, 1.0


def trial(name: str, task: int, folder: Path) -> None:
    env, data = gym.make(f"{name.rpartition('-')[0]}-v0"), sources.load(f"bundled:{name}")
    goal = env.unwrapped.task_infos[task - 1]["goal_xy"]
    arrived = np.linalg.norm(data.next_observations - goal, axis=1) < RADIUS
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(
        folder / "log.npz",
        **{key: getattr(data, key) for key in ("observations", "actions", "next_observations")},
        rewards=1.0 * arrived,
        terminated=arrived,
        episode=np.repeat(np.arange(len(data.episode_lengths)), data.episode_lengths),
    )
    main(
        [
            "fit",
            "--config=dualpor_antmaze",
            "--trainer.callbacks=null",
            f"--data.source={folder}/log.npz",
            f"--run_dir={folder}/run",
        ]
    )
    policy, reached = Policy.load(folder / "run/policies/seed_0.pt"), 0
    for episode in range(EPISODES):
        place, _ = env.reset(seed=episode, options={"task_id": task})
        for _ in range(env.spec.max_episode_steps):
            if np.linalg.norm((place := env.step(policy.act(place))[0]) - goal) < RADIUS:
                reached += 1
                break
    print(f"Reached the goal in {reached} of {EPISODES} episodes.")


if __name__ == "__main__":
    trial(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
