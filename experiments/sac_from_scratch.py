"""How many steps `collect`'s SAC needs to score 90 on Hopper. It is judged as a fine-tuned policy is: without noise.

usage: python experiments/sac_from_scratch.py SEED...
"""

import sys

from cuorl_lightning.collect import sac
from cuorl_lightning.envs.playing import play
from cuorl_lightning.evaluation.task import Task

STEPS, EVERY, EPISODES, TARGET = 400_000, 5_000, 5, 90
TASK = Task("cuorl/Hopper-v2", reference_returns=(-20.272305, 3234.3))


def steps_to_target(seed: int) -> int | None:
    envs = [TASK.make() for _ in range(EPISODES)]
    for index, policy in enumerate(sac.train(TASK.make(), STEPS, STEPS // EVERY, (128, 128), seed, True), 1):
        episodes = play(envs, range(EPISODES), lambda _, seen, policy=policy: map(policy.act, seen))
        if sum(TASK.score(episode.rewards.sum()) for episode in episodes) >= TARGET * EPISODES:
            return index * EVERY
    return None


if __name__ == "__main__":
    for each in map(int, sys.argv[1:]):
        print(f"seed {each}: {steps_to_target(each)} steps", flush=True)
