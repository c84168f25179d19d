"""`collect`: behaviour policies from online SAC, and the datasets of the CUORL paper's Table 1."""

import math
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

from cuorl_lightning.collect import sac
from cuorl_lightning.collect.behaviour import Behaviour
from cuorl_lightning.collect.recording import in_parallel, roll_out, write_minari
from cuorl_lightning.data.choices import MOST_CHOICES
from cuorl_lightning.envs.actions import counts_of
from cuorl_lightning.envs.playing import Episode
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.finding import action_space_of
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.system.messages import say
from cuorl_lightning.system.storage import atomic


def collect(
    env: str,
    *,
    output: Path,
    steps: int = 400_000,
    checkpoints: int = 50,
    episodes: int = 10,
    hidden: tuple[int, ...] = (128, 128),
    seed: int = 0,
    eager: bool = False,
) -> None:
    """Train SAC online, save checkpoints, and roll them out into the Minari datasets full, second-half and filtered.

    Args:
        env: A Gymnasium id with a time limit.
        output: A new folder for the policies and datasets.
        steps: Environment steps, each with one update.
        checkpoints: Evenly spaced policies to save.
        episodes: Episodes to record from each. With 0, only the policies are saved.
        hidden: Widths of the hidden layers.
        seed: For training and recording.
        eager: Do not compile the update.
    """
    if not 1 <= checkpoints <= steps or min(episodes, seed) < 0 or min(hidden, default=0) < 1:
        raise UserError("Need 1 <= checkpoints <= steps, positive widths, and no negative episodes or seed.")
    if output.exists() and any(output.iterdir()):
        raise UserError(f"{output} is not empty. Choose another --output.")
    with Task(env).make() as raw:
        space = action_space_of(raw, env)
        if not (
            space.is_bounded() if isinstance(space, gym.spaces.Box) else math.prod(counts_of(space)) <= MOST_CHOICES
        ):
            raise UserError(f"{env} has the actions {space}; SAC needs bounded ones, or at most 1,024 choices.")
        policies: list[Behaviour] = []
        for policy in sac.train(gym.wrappers.FlattenObservation(raw), steps, checkpoints, hidden, seed, not eager):
            policies.append(policy)
            policy.save(output / "policies" / f"{len(policies):02}.npz")
        say(f"{output / 'policies'}: {checkpoints} policies")
        if not episodes:
            return
        seeds = np.random.SeedSequence(seed).generate_state(checkpoints * episodes).reshape(checkpoints, -1).tolist()
        jobs = [partial(roll_out, Task(env).make, *job) for job in zip(policies, seeds, strict=True)]
        for name, chosen in table_1_datasets(in_parallel(jobs, "Recording"), checkpoints // 2 * episodes).items():
            with atomic(output / name) as draft:
                write_minari(draft, f"cuorl/{name}-v0", raw, chosen, f"Checkpoints of SAC on {env}.")
            mean_return = np.mean([episode.rewards.sum() for episode in chosen])
            say(f"{output / name}: {len(chosen)} episodes, mean return {mean_return:.1f}")


def table_1_datasets(episodes: list[Episode], first_half: int) -> dict[str, list[Episode]]:
    """All episodes, those of the later checkpoints, and as many again chosen by return."""
    best = np.sort(np.argsort([episode.rewards.sum() for episode in episodes])[first_half:])
    return {"full": episodes, "second-half": episodes[first_half:], "filtered": [episodes[index] for index in best]}
