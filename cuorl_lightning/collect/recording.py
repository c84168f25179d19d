"""Rolling behaviours out, on all cores, into a Minari dataset."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from cuorl_lightning.collect.behaviour import Behaviour
from cuorl_lightning.envs.actions import DISCRETE, as_actions, every_choice
from cuorl_lightning.envs.playing import Act, Episode, play
from cuorl_lightning.system import workers


def behaving(env: gym.Env, behaviour: Behaviour | None, rng: np.random.Generator) -> Act:
    """Samples one episode's actions, in the environment's own form. Without a behaviour they are uniform."""
    space = env.action_space
    choices = as_actions(every_choice(space), space) if isinstance(space, DISCRETE) else None

    def act(running: list[int], observations: list[Any]) -> list[np.ndarray]:
        flat = np.asarray(gym.spaces.flatten(env.observation_space, observations[0]))
        if choices is not None:
            return [choices[behaviour.act(flat, rng) if behaviour else rng.integers(len(choices))]]
        assert isinstance(space, gym.spaces.Box)
        unit = behaviour.act(flat, rng) if behaviour else rng.uniform(-1, 1, gym.spaces.flatdim(space))
        return [(space.low + (unit.reshape(space.shape) + 1) / 2 * (space.high - space.low)).astype(space.dtype)]

    return act


def roll_out(make_env: Callable[[], gym.Env], behaviour: Behaviour | None, seeds: Iterable[int]) -> list[Episode]:
    """One episode per seed."""
    with make_env() as env:
        episodes = [
            play([env], [seed], behaving(env, behaviour, np.random.default_rng([seed, 1])))[0] for seed in seeds
        ]
    return episodes


def in_parallel[T](jobs: Sequence[Callable[[], list[T]]], description: str) -> list[T]:
    with tqdm(total=len(jobs), desc=description, disable=None) as bar:
        futures = []
        for job in jobs:
            futures.append(workers.submit(job))
            futures[-1].add_done_callback(lambda _: bar.update())
        return [episode for future in futures for episode in future.result()]


def write_minari(folder: Path, dataset_id: str, env: gym.Env, episodes: Sequence[Episode], description: str) -> None:
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    def stacked(observations: Any) -> Any:
        if isinstance(observations[0], dict):
            return {key: stacked([each[key] for each in observations]) for key in observations[0]}
        return np.asarray(observations)

    def buffer(episode: Episode) -> EpisodeBuffer:
        truncations = np.zeros_like(episode.terminations)
        truncations[-1] = not episode.terminations[-1]
        columns: dict[str, Any] = vars(episode) | {"observations": stacked(episode.observations)}
        return EpisodeBuffer(**columns, truncations=truncations)

    folder.mkdir(parents=True)
    spec = env.spec if env.spec and isinstance(env.spec.entry_point, str) else None  # a class cannot be stored
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        storage = MinariStorage.new((folder / "data").absolute(), env.observation_space, env.action_space, spec)
        storage.update_metadata(
            {"dataset_id": dataset_id, "minari_version": minari.__version__, "description": description}
        )
        storage.update_episodes(map(buffer, episodes))
