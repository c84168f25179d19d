"""The data of a run. An epoch is one stage of the curriculum, and a batch is a block of row numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor

from cuorl_lightning import sources
from cuorl_lightning.curricula import Curriculum, Stage
from cuorl_lightning.data import Dataset
from cuorl_lightning.engine.ranks import rank
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.task import Task, find_task
from cuorl_lightning.replay.episodes import Episodes, Sampler
from cuorl_lightning.replay.transitions import Transitions
from cuorl_lightning.settings import Count, Fraction, Settings
from cuorl_lightning.spaces import Scaling
from cuorl_lightning.system.messages import say
from cuorl_lightning.system.streams import stream
from cuorl_lightning.training import machine

SAMPLES_PER_BLOCK = 12_800  # 50 updates of 256: enough to hide Lightning's cost per step


class OfflineData(Settings, LightningDataModule):
    """Logged transitions, and the curriculum that chooses among them.

    Args:
        source: A path, a Minari id, `d4rl:NAME` or `bundled:NAME`, or a list of them. In Python, also a `Dataset`.
        env: The Gymnasium id to evaluate in. By default the one that the data names; `none` for no simulator.
        curriculum: Which episodes each stage trains on. By default all, uniformly.
        batch_size: Transitions per update, for each seed and each DDP rank.
        stages: How many times the curriculum chooses. Logging and checkpoints follow each stage.
        normalise_observations: Whether to scale each observation column to mean 0 and spread 1.
        reward_scale: A factor for rewards. `return_range` is 1000 / (best - worst episode return).
        reward_shift: Added to each reward after the factor.
        holdout: The share of episodes kept out of training when there is no simulator to evaluate in.
        columns: Which columns of a table hold each field.
        observation_keys: The entries of dict observations to use, in order. By default all.
    """

    source: Any
    env: str | None = None
    curriculum: Curriculum | None = None
    batch_size: Count = 256
    stages: Count = 40
    normalise_observations: bool = True
    reward_scale: float | Literal["return_range"] = 1.0
    reward_shift: float = 0.0
    holdout: Fraction = 0.1
    columns: dict[str, str | list[str]] | None = None
    observation_keys: list[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._dataset: Dataset | None = None

    @property
    def dataset(self) -> Dataset:
        """Read and checked on first use."""
        if self._dataset is None:
            listed = self.source if isinstance(self.source, list | tuple) else [self.source]
            if not listed or not all(isinstance(item, str | Path | Dataset) for item in listed):
                raise UserError("Name the data with --data.source: a path, a Minari id, d4rl:NAME or bundled:NAME.")
            self._dataset = sources.load(self.source, self.columns, self.observation_keys)
            self.task: Task | None = find_task(self.env, self._dataset)
        return self._dataset

    @cached_property
    def fingerprint(self) -> str:
        return self.dataset.fingerprint()

    def describe(self) -> str:
        data = self.dataset
        where = f"scored in {self.task.env_id}" if self.task else "no environment"
        return f"{len(data):,} transitions in {len(data.episode_returns):,} episodes, {where}."

    def setup(self, stage: str) -> None:
        data, model = self.dataset, self._model()
        for note in data.notes:
            say(f"Note: {note}")
        self.scaling = Scaling.fit(data, normalise_observations=False)
        device = machine.training_device(model.trainer)
        self.transitions = Transitions(data, self.scaling, device, self._reward_factor(), self.reward_shift)
        if (self.transitions.reward_scale, self.reward_shift) != (1, 0):
            say(f"Training on the reward {self.transitions.reward_scale:g} r {self.reward_shift:+g}.")
        training, held_out = self._split_episodes()
        self.episodes = Episodes(data, self.transitions, training)
        self.held_out = Episodes(data, self.transitions, held_out)
        self.plan = self.curriculum or Curriculum()
        self._core = self.plan.core(self.episodes)
        left_out = training[~self._core.cpu().numpy()]
        self.rescale(Scaling.fit(data, self.normalise_observations, left_out).state_dict())
        self.stage_count = min(self.plan.stage_count(self.stages, self.episodes), model.updates)
        self.stage = 0
        self.uses = torch.zeros(len(model.seeds), len(training), dtype=torch.int32, device=device)

    def rescale(self, state: dict[str, Tensor]) -> None:
        for scaling in (self.scaling, self.transitions.scaling):  # the policies' on the CPU, and the device's copy
            scaling.load_state_dict(state)

    def train_dataloader(self) -> "StageLoader":
        stage, updates = min(self.stage, self.stage_count - 1), self._model().updates
        length = updates * (stage + 1) // self.stage_count - updates * stage // self.stage_count
        block = max(1, SAMPLES_PER_BLOCK // self.batch_size)
        return StageLoader(self, [min(block, length - done) for done in range(0, length, block)])

    def draw(self, block_sizes: list[int]) -> Iterator[Tensor]:
        """Re-scores the episodes, then yields this stage's rows as [updates, seeds, batch]."""
        model = self._model()
        stage = Stage(self.stage, self.stage_count, self.episodes, self._core, self.uses, model.action_distance)
        self._episode_weights = self.plan.select(stage).double().expand_as(self.uses)
        sampler = Sampler(self.episodes, self._episode_weights)
        device = self.transitions.device
        streams = [stream(seed, "rows", rank(), self.stage, device=device) for seed in model.seeds]
        for size in block_sizes:
            yield sampler.draw(size, self.batch_size, streams)

    def finish_stage(self) -> dict[str, list[float]]:
        """Moves on, and returns what each seed drew from: the share of all steps, and each source's share of those."""
        self.uses += self._episode_weights.ceil().int()
        self.stage += 1
        lengths, labels = self.episodes.lengths, self.dataset.sources
        steps = self._episode_weights * lengths
        shares = {"curriculum/selected": (lengths * (steps > 0)).sum(1) / lengths.sum()}
        for index, label in enumerate(labels if len(labels) > 1 else ()):
            shares[f"share/{label}"] = steps[:, self.episodes.sources == index].sum(1) / steps.sum(1)
        return {name: values.tolist() for name, values in shares.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"stage": self.stage, "uses": self.uses}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.stage, self.uses = state_dict["stage"], state_dict["uses"].to(self.transitions.device)

    def _model(self) -> Any:
        assert self.trainer is not None
        return self.trainer.lightning_module

    def _reward_factor(self) -> float:
        if self.reward_scale != "return_range":
            return self.reward_scale
        spread = float(np.ptp(self.dataset.episode_returns))
        if spread == 0:
            raise UserError("Every episode has the same return, so --data.reward_scale must be a number.")
        return 1000 / spread

    def _split_episodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for every seed. A single episode cannot be split."""
        count = len(self.dataset.episode_returns)
        held_out = 0 if self.task else min(math.ceil(self.holdout * count), count - 1)
        order = np.random.default_rng(0).permutation(count)
        return np.sort(order[held_out:]), np.sort(order[:held_out])


@dataclass
class StageLoader:
    """Scores nothing until it is iterated, because on resume Lightning asks for one loader that it never uses."""

    data: OfflineData
    block_sizes: list[int]

    def __len__(self) -> int:
        return len(self.block_sizes)

    def __iter__(self) -> Iterator[Tensor]:
        return self.data.draw(self.block_sizes)
