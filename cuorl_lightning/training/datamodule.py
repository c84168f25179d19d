"""The data of a run. An epoch is one stage of the curriculum, and a Lightning batch is a block of updates."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor

from cuorl_lightning import sources
from cuorl_lightning.curricula import CUORL, Curriculum, ReturnFloor, Stage
from cuorl_lightning.curricula.base import Distance
from cuorl_lightning.data import Dataset
from cuorl_lightning.data.options import READING, ActionKind, FailedReadings
from cuorl_lightning.engine.batch import Block
from cuorl_lightning.engine.ranks import rank
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.finding import find_task, mismatches
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.policy import Policy
from cuorl_lightning.replay import Episodes, Replay, Transform, Transitions, holdout
from cuorl_lightning.replay.replay import block_sizes
from cuorl_lightning.replay.rewards import RewardFactor, RewardScale, reward_scale
from cuorl_lightning.replay.transforms import Doubts
from cuorl_lightning.settings import Count, Fraction, NonNegative, Settings
from cuorl_lightning.spaces import Spaces
from cuorl_lightning.spaces.history import MaxMove
from cuorl_lightning.system.messages import say
from cuorl_lightning.training import machine
from cuorl_lightning.training.following import aligned, widened
from cuorl_lightning.training.online import Online
from cuorl_lightning.upgrades import UNDOUBTING

SAMPLES_PER_BLOCK = 12_800  # 50 updates of 256: enough to hide Lightning's cost per step


@dataclass(frozen=True)
class Request:
    """All that the data knows of the model."""

    seeds: Sequence[int]
    updates: int
    transforms: Sequence[Transform]
    noise_shape: tuple[int, ...]
    distance: Distance
    settling_rate: float | None
    online_steps: int
    exploration: float
    policy_of: Callable[[int], Policy]


class OfflineData(Settings, LightningDataModule):
    """Logged transitions, and the curriculum that chooses among them.

    Args:
        source: A path, a Minari id, `d4rl:NAME`, `ogbench:NAME` or `bundled:NAME`, or a list of them. In Python,
            also a `Dataset`.
        env: The Gymnasium id to evaluate in. By default the one that the data names; `none` for no simulator. In
            Python, also an environment or a function that makes one.
        curriculum: Which episodes each stage trains on. By default all, uniformly.
        batch_size: Transitions per update, for each seed and each DDP rank.
        stages: How many times the curriculum chooses. Logging and checkpoints follow each stage.
        normalise_observations: Whether to scale each observation column to mean 0 and spread 1.
        reward_scale: A factor for rewards. `auto` makes their unit irrelevant, and is 1 if there is a shift.
            `return_range` is 1000 / (best - worst episode return).
        reward_shift: Added to each reward after the factor.
        holdout: The share of the data kept out of training when there is no simulator to evaluate in.
        columns: Which columns of a table hold each field.
        reward: An SQL expression over a table's columns. `"next.NAME"` and `"previous.NAME"` are the rows beside.
        where: An SQL condition for the rows of a table to keep. The others are gaps.
        baseline: An SQL condition for the rows that a verdict compares a policy with. By default all.
        observation_keys: The entries of dict observations to use, in order. By default all.
        actions: Settles whether the actions are amounts (`continuous`) or choices (`discrete`).
        failed_readings: `keep` takes every finite value as true; `drop` also leaves out rewards that are in doubt.
        history: How many past steps the policy sees, for dead time and unmeasured state.
        max_move: The most that an action may change per step, in its own units: a number, a list, or one per name.
        move_cost: What a move across the whole range costs, against rewards of size 1. Needs a history or a limit.
        rules: The version of the rules for reading. A stored run keeps those that it began with.
    """

    source: Any
    env: Any = None
    curriculum: Curriculum | None = None
    batch_size: Count = 256
    stages: Count = 40
    normalise_observations: bool = True
    reward_scale: RewardFactor = "auto"
    reward_shift: float = 0.0
    holdout: Fraction = 0.1
    columns: dict[str, int | str | list[int | str]] | None = None
    reward: str | None = None
    where: str | None = None
    baseline: str | None = None
    observation_keys: list[str] | None = None
    actions: ActionKind = "auto"
    failed_readings: FailedReadings = "auto"
    history: int = 0
    max_move: MaxMove = None
    move_cost: NonNegative = 0.0
    rules: Literal[1, 2] = 2

    @cached_property
    def dataset(self) -> Dataset:
        """Read and checked on first use."""
        listed = self.source if isinstance(self.source, list | tuple) else [self.source]
        if not listed or not all(isinstance(item, str | Path | Dataset) for item in listed):
            raise UserError("Name the data with --data.source: a path, a Minari id, d4rl:NAME or bundled:NAME.")
        return sources.load(**self._reading())

    def share_reading(self, other: "OfflineData | None") -> None:
        """Spares a second reading, if the other has read the same data in the same way."""
        if other and other._reading() == self._reading():
            self.dataset = vars(other).pop("dataset")

    def _reading(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in READING}

    @cached_property
    def task(self) -> Task | None:
        return find_task(self.env, self.dataset, with_wrappers=self.rules > 1)

    @cached_property
    def fingerprint(self) -> str:
        return self.dataset.fingerprint()

    def describe(self) -> str:
        data = self.dataset
        where = f"scored in {self.task.env_id}" if self.task else "no environment"
        return f"{len(data):,} transitions in {len(data.episode_returns):,} episodes, {where}."

    def setup(self, stage: str) -> None:
        assert self.trainer is not None
        for note in (*self.dataset.notes, *(mismatches(self.task, self.dataset) if self.task else ())):
            say(f"Note: {note}")
        self.plan = self.curriculum or Curriculum()
        self.stage, self.uses, self._played = 0, torch.zeros(0), None
        self.earlier_updates = 0  # of the runs that this one goes on from, whose batches it must not repeat
        if self.move_cost and not self.history and self.max_move is None:
            raise UserError("move_cost needs a history or max_move, so that the policy knows its last action.")
        rewards = reward_scale(self.dataset, self.reward_scale, self.reward_shift)._replace(move_cost=self.move_cost)
        self._lay_out(machine.training_device(self.trainer), rewards)

    def announce(self) -> None:
        """Once any checkpoint has had its say."""
        if (rewards := self.transitions.reward_scale)[:2] != (1, 0):
            say(f"Training on the reward {rewards}.")
        if self._survey.note:
            say(self._survey.note)
        if self.rules == 1:
            say("Reading by the rules of release 0.4.0, which find no failed readings. For a new run, set rules to 2.")

    def serve(self, request: Request) -> None:
        self._request = request
        survey, transforms, self._doubts = self._survey, list(request.transforms), None
        if request.settling_rate is not None and survey.trust is not None:
            nudge = torch.full_like(survey.trust, survey.nudge)
            figures = {"trust": survey.trust, "nudge": nudge, "settled": survey.settled_after(0)}
            transforms.append(doubts := Doubts(self.transitions, self.episodes.starts, figures))
            self._doubts = doubts
        self.replay = Replay(self.episodes, request.seeds, self.batch_size, transforms, request.noise_shape)
        updates, steps = request.updates, request.online_steps
        self._offline_stages = min(self.plan.stage_count(self.stages, self.episodes), updates)
        self._borders = [0, *_stage_ends(0, updates, self._offline_stages), *_stage_ends(updates, steps, self.stages)]
        self.stage_count, self.online = len(self._borders) - 1, None
        if steps:
            if self.task is None:
                raise UserError("--online_steps needs an environment to act in. Name one with --data.env.")
            self.online = Online(self.task, self.replay, steps, request.exploration, request.policy_of)
            if self._played:
                self.online.restore(self._played)
        if not self.stage:
            self.uses = torch.zeros(len(request.seeds), len(self.episodes), dtype=torch.int32)
        self.uses = self.uses.to(self.transitions.device)

    def train_dataloader(self) -> "StageLoader":
        stage = min(self.stage, self.stage_count - 1)
        length = self._borders[stage + 1] - self._borders[stage]
        return StageLoader(self, block_sizes(length, max(1, SAMPLES_PER_BLOCK // self.batch_size)))

    def draw(self, sizes: list[int]) -> Iterator[Block]:
        """Re-scores the episodes, then yields this stage's blocks. Online, the logged half is the curriculum's core."""
        stage = Stage(
            self.stage,
            self._offline_stages,
            self.episodes,
            self._core,
            self.uses,
            self._request.distance,
            self._survey.spare,
        )
        steps = self._borders[self.stage] - self._request.updates  # online, so far
        self._episode_weights = (self.plan.select(stage) if steps < 0 else self._core).double().expand_as(self.uses)
        if self._doubts:
            time_constants = (self.earlier_updates + self._borders[self.stage + 1]) * (self._request.settling_rate or 0)
            self._doubts.figures["settled"] = self._survey.settled_after(time_constants if steps < 0 else math.inf)
        for block in self.replay.blocks(sizes, self._episode_weights, rank(), self.stage + self.earlier_updates):
            yield self.online.mixed(block, steps) if self.online and steps >= 0 else self._offline(block)
            steps += len(block["reward"])

    def example(self) -> Block:
        """A block like those that the stages give."""
        return self._offline(next(self.replay.blocks([1])))

    def _offline(self, block: Block) -> Block:
        return block | {"online": torch.zeros_like(block["reward"])} if self.online else block

    def finish_stage(self) -> dict[str, Tensor]:
        """Moves on, and returns what each seed drew from: the share of all steps, and each source's share of those."""
        self.uses += self._episode_weights.ceil().int()
        self.stage += 1
        lengths, labels = self.episodes.lengths, self.dataset.sources
        steps = self._episode_weights * lengths
        shares = {"curriculum/selected": (lengths * (steps > 0)).sum(1) / lengths.sum()}
        for index, label in enumerate(labels if len(labels) > 1 else ()):
            shares[f"share/{label}"] = steps[:, self.episodes.sources == index].sum(1) / steps.sum(1)
        return shares

    def stored(self) -> dict[str, Any]:
        played = self.online and self.online.stored()
        scaling: dict[str, Any] = {"spaces": self.spaces.stored(), "rewards": tuple(self.transitions.reward_scale)}
        scaling["by_returns"] = isinstance(self.plan, ReturnFloor)
        scaling["doubt"] = {name: getattr(self.plan, name) for name in UNDOUBTING if isinstance(self.plan, CUORL)}
        return {"stage": self.stage, "uses": self.uses, "rules": self.rules, "online": played, **scaling}

    def restore(self, stored: dict[str, Any]) -> None:
        """Goes back to a checkpoint, and to the reading and scaling that its run began with."""
        if stored["rules"] != self.rules:
            self.rules = stored["rules"]
            for cached in ("dataset", "task", "fingerprint"):
                vars(self).pop(cached, None)
        if stored.get("by_returns") and type(self.plan) is CUORL:  # which then was what ReturnFloor is
            shared = {name: getattr(self.plan, name) for name in ("reach", "nearest", "ramp", "quantile")}
            self.plan = self.curriculum = ReturnFloor(**shared)
        if isinstance(self.plan, CUORL):
            self.plan = self.curriculum = replace(self.plan, **stored["doubt"])
        self.stage, self.uses, self._played = stored["stage"], stored["uses"], stored.get("online")
        self.follow(stored, widen=False)

    def follow(self, stored: dict[str, Any], widen: bool = True) -> Spaces:
        """Takes a checkpoint's columns and scaling, and returns its spaces, whose action range may have to widen."""
        spaces = Spaces.from_stored(stored["spaces"])
        self.dataset = aligned(self.dataset, spaces)
        if stored["rewards"]:
            rewards = RewardScale(*stored["rewards"])
        else:  # from before there was `auto`
            factor = 1.0 if self.reward_scale == "auto" else self.reward_scale
            rewards = reward_scale(self.dataset, factor, self.reward_shift)
        rewards = rewards._replace(move_cost=self.move_cost) if widen else rewards
        self._lay_out(self.transitions.device, rewards, widened(spaces, self.dataset) if widen else spaces)
        return spaces

    def _lay_out(self, device: torch.device, rewards: RewardScale, spaces: Spaces | None = None) -> None:
        data = self.dataset
        for held in (
            "online",
            "replay",
            "episodes",
            "_survey",
            "_doubts",
            "held_out",
            "transitions",
        ):  # so that a device never holds two copies
            vars(self).pop(held, None)
        self.transitions = Transitions(data, Spaces.of(data, normalise_observations=False), device, rewards)
        if self.plan.needs_rewards:
            self.transitions.require_rewards(type(self.plan).__name__)
        split = holdout.split if self.rules > 1 else holdout.by_episode
        borders, training, held_out = split(data.episode_starts, 0 if self.task else self.holdout)
        episodes, self.held_out = (Episodes(self.transitions, each, borders) for each in (training, held_out))
        self._survey = self.plan.survey(episodes)
        self.episodes, self._core = self._survey.episodes, self._survey.core
        left_out = self.episodes.spread_rows(len(data), ~self._core)[0].cpu().numpy()
        counted = np.ones(len(data), bool)
        counted[left_out] = False
        self.spaces = spaces or Spaces.of(data, self.normalise_observations, counted, self.history, self.max_move)
        self.transitions.rescale(self.spaces)


def _stage_ends(start: int, updates: int, stages: int) -> list[int]:
    stages = min(stages, updates)
    return [start + updates * (stage + 1) // stages for stage in range(stages)]


@dataclass
class StageLoader:
    """Scores nothing until it is iterated, because on resume Lightning asks for one loader that it never uses."""

    data: OfflineData
    block_sizes: list[int]

    def __len__(self) -> int:
        return len(self.block_sizes)

    def __iter__(self) -> Iterator[Block]:
        return self.data.draw(self.block_sizes)
