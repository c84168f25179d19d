"""Learning on in the environment: half of each batch is what the seed has played itself."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cuorl_lightning.data import Dataset
from cuorl_lightning.engine.batch import Block
from cuorl_lightning.engine.ranks import rank
from cuorl_lightning.envs.playing import Episode
from cuorl_lightning.evaluation.rollouts import Player, flat_observations
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.policy import Policy
from cuorl_lightning.replay import Replay, Transitions
from cuorl_lightning.replay.experience import Columns, Experience
from cuorl_lightning.spaces.choices import likeliest
from cuorl_lightning.system.streams import stream


class Online:
    """One environment step per update."""

    def __init__(
        self, task: Task, replay: Replay, steps: int, exploration: float, policy_of: Callable[[int], Policy]
    ) -> None:
        self._task, self._replay, self._steps = task, replay, steps
        self._exploration, self._policy_of = exploration, policy_of
        self._logged, self._env = replay.episodes.transitions, task.make()
        self._spaces = copy.deepcopy(self._logged.spaces).cpu()
        self.experiences = {seed: Experience(seed, steps, self._columns, self._logged.device) for seed in replay.seeds}

    def mixed(self, block: Block, done: int) -> Block:
        """A logged block for the updates after so many steps. Its column `online` goes from 0 to 1 over the steps."""
        updates, _, batch = block["reward"].shape
        for place, (seed, experience) in enumerate(self.experiences.items()):
            experience.catch_up(done + updates, self._env, partial(self._player, seed))
            generator = stream(seed, "fresh", rank(), done, device=self._logged.device)
            for name, column in experience.sample((updates, batch - batch // 2), generator).items():
                block[name][:, place, batch // 2 :] = column
        return block | {"online": torch.full_like(block["reward"], done / self._steps)}

    def stored(self) -> dict[int, Any]:
        return {seed: experience.stored() for seed, experience in self.experiences.items()}

    def restore(self, stored: dict[int, Any]) -> None:
        for seed, experience in self.experiences.items():
            experience.restore(stored[seed])

    def _player(self, seed: int, rng: np.random.Generator) -> Player:
        policy = self._policy_of(seed)
        policy.explore = partial(_any_choice if self._spaces.discrete else _shaken, self._exploration, rng)
        return Player(policy, self._task, [self._env])

    def _columns(self, episode: Episode) -> Columns:
        """The episode as the networks see it, through the same transforms as the log."""
        steps, spaces, device = len(episode.rewards), self._spaces, self._logged.device
        states = flat_observations(spaces, episode.observations)
        if spaces.formulas:
            states = spaces.formulas(torch.from_numpy(states).double()).numpy()
        data = Dataset(
            states=states,
            actions=episode.actions.reshape(steps, -1).astype(spaces.action.low.numpy().dtype),
            rewards=episode.rewards,
            next_state=np.arange(1, steps + 1),
            terminated=episode.terminations.astype(bool),
            has_next=np.ones(steps, bool),
            episode_starts=np.array([0, steps]),
            episode_returns=episode.rewards.sum(keepdims=True),
            episode_sources=np.zeros(1, np.int64),
            sources=("online",),
        )
        played = Transitions(data, spaces, device, self._logged.reward_scale)
        block = self._replay.block(torch.arange(steps, device=device)[None, None], torch.zeros(0), played)
        return {name: column[0, 0] for name, column in block.items() if name != "noise"}


def _shaken(spread: float, rng: np.random.Generator, action: Tensor) -> Tensor:
    return (action + spread * torch.from_numpy(rng.standard_normal(action.shape, np.float32))).clamp(-1, 1)


def _any_choice(share: float, rng: np.random.Generator, probabilities: Tensor) -> Tensor:
    return likeliest(torch.from_numpy(rng.random(probabilities.shape))) if rng.random() < share else probabilities


def regret(task: Task, returns: Sequence[float], best_logged: float) -> float:
    """How far the episodes fell short on average: of a score of 100, or else of the log's best return."""
    return (100 if task.reference_returns else best_logged) - float(task.score(np.array(returns)).mean())
