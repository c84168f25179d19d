"""The LightningModule that every algorithm extends."""

from dataclasses import replace
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor

from cuorl_lightning import upgrades
from cuorl_lightning.engine import Batch, Engine, Optimisers, Precision, hardware
from cuorl_lightning.engine.batch import Block
from cuorl_lightning.errors import UserError
from cuorl_lightning.networks import Blueprint
from cuorl_lightning.policy import Agent, Policy, Weights
from cuorl_lightning.replay import Steps, Transform, Transitions
from cuorl_lightning.replay.rewards import value_scale
from cuorl_lightning.settings import Count, Fraction
from cuorl_lightning.system.messages import say
from cuorl_lightning.training.board import Board
from cuorl_lightning.training.datamodule import OfflineData, Request
from cuorl_lightning.training.journal import Journal, Snapshot
from cuorl_lightning.training.parent import Parent, refit_to_wider_actions
from cuorl_lightning.training.run_folder import CHECKPOINT_VERSION


class Algorithm(Agent, LightningModule):
    """Trains one independent agent per seed. Subclasses write `build`, `update` and `act`.

    Args:
        updates: Gradient updates per seed.
        seeds: One agent is trained for each.
        compiled: Whether to compile the update. Turn it off to step through a loss in a debugger.
        precision: The type of the hidden layers' matmuls. `auto` is tf32 on a GPU, else bf16 or fp32, by the CPU.
        init_from: The folder of a finished run whose weights, optimiser state and scaling this one starts with.
        online_steps: Steps in the environment after the offline updates, each with one more update.
        exploration: Online, the spread of the noise on actions in [-1, 1], or the share of choices that are random.
    """

    updates: int = 100_000
    seeds: tuple[int, ...] = (0,)
    compiled: bool = True
    precision: Precision = "auto"
    init_from: str | None = None
    online_steps: int = 0
    exploration: Fraction = 0.1

    learns_online = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.seeds = tuple(self.seeds)
        if not self.seeds or len(set(self.seeds)) < len(self.seeds) or min(self.seeds) < 0:
            raise UserError(f"Seeds must be different whole numbers from 0 up, not {list(self.seeds)}.")
        self.init_from, self.total_updates = self.init_from and str(self.init_from), self.updates + self.online_steps
        if min(self.updates, self.online_steps) < 0 or not self.total_updates:
            raise UserError(f"updates must be at least 1, not {self.updates}, or 0 before online_steps above 0.")
        if self.online_steps and not self.learns_online:
            raise UserError(f"{type(self).__name__} cannot learn online. Use td3bc, iql, cql or dualpor_antmaze.")
        self.automatic_optimization = False
        self.board = Board()

    # What an algorithm may also override.

    def choose(self, data: OfflineData) -> dict[str, Any]:
        """Values from the data for settings that are `auto`. A run and its policies keep them."""
        return {}

    @property
    def settling_rate(self) -> float | None:
        """For an actor that heeds a curriculum's doubts about its critic: 1 / the values' time constant, in updates."""
        return None

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        """The standard normal numbers that each sample needs, as `batch.noise`."""
        return (0,)

    def transforms(self) -> list[Transform]:
        """What replay does to the rows that it draws, in order."""
        return []

    def calibrate(self, transitions: Transitions) -> None:
        """Sets whatever depends on the data, or refuses the data, before training."""

    def reference_action(self, observation: Tensor) -> Tensor:
        """The action that a curriculum measures distances from."""
        if self.takes_goal:
            raise UserError(f"{type(self).__name__} needs a goal to act, so a curriculum cannot use its actions.")
        return self.act(observation)

    # What curricula, callbacks and users call.

    @torch.no_grad()
    def action_distance(self, observation: Tensor, action: Tensor) -> Tensor:
        return self.data.transitions.spaces.distance(self.reference_action(observation), action)

    def reweight(self, batch: Batch) -> Batch:
        weight = self.data.plan.weigh(batch, self.action_distance)
        return batch if weight is None else replace(batch, weight=weight / batch.mean(weight))

    def snapshot(self, seed: int) -> Snapshot:
        """A copy of one seed's networks as they are now, or those that it stopped with."""
        if seed in self.journal.stopped_with:
            return self.journal.stopped_with[seed]
        place = self.seeds.index(seed)
        networks = {name: tensor for name, tensor in self.state_dict().items() if not name.startswith("optimisers.")}
        weights = {name: tensor[place : place + 1].to("cpu", copy=True) for name, tensor in networks.items()}
        return Snapshot(updates=self.journal.updates, weights=weights)

    def policy(self, seed: int | None = None, weights: Weights | None = None) -> Policy:
        """The last policy of a seed (by default the first seed), or the policy with an earlier snapshot's weights."""
        weights = weights or self.snapshot(self.seeds[0] if seed is None else seed)["weights"]
        return Policy(type(self), self.settings(), weights, self.data.spaces, self._value_scale)

    # Lightning's hooks.

    def setup(self, stage: str) -> None:
        trainer: Any = self.trainer
        if not isinstance(trainer.datamodule, OfflineData):
            raise UserError("Pass an OfflineData to `Trainer.fit`.")
        if hasattr(self, "optimisers"):
            raise UserError("This model has been trained already. Build a new one; to resume, give it a ckpt_path.")
        self.data: OfflineData = trainer.datamodule
        if self.takes_goal and self.data.spaces.history:
            raise UserError(f"{type(self).__name__} takes a goal, which has no past: leave out history and max_move.")
        self._open = {name for name, value in self.settings().items() if isinstance(value, str) and value == "auto"}
        self.journal = Journal(self.seeds, trainer.loggers)
        self.used_precision = hardware.resolved(self.precision, self.data.transitions.device)
        trainer.reload_dataloaders_every_n_epochs = 1
        trainer.log_every_n_steps = 1  # the journal logs against updates; this only avoids Lightning's hint
        if self.board.resuming:  # the checkpoint settles the rest
            return
        if self.init_from:
            self._start_from(Parent(self.init_from))
        else:
            self.parent: dict[str, Any] | None = None
            self._construct({})

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """A clock that changes no weight: Lightning counts `global_step` by optimiser steps."""
        return torch.optim.SGD([torch.zeros(())], lr=0)

    def on_train_start(self) -> None:
        self.data.announce()
        if self._chosen:
            say(f"From the data: {', '.join(f'{name} {value}' for name, value in self._chosen.items())}.")
        self._engine = Engine(self, self.used_precision, self.compiled)
        self._engine.prepare(self.data.example())

    def on_train_epoch_start(self) -> None:
        self.journal.start_stage()
        if self.online_steps and self.journal.updates == self.updates:
            self.optimisers.restart_schedules(self.online_steps)

    def training_step(self, block: Block, index: int) -> None:
        self._engine.run(block, self.journal.updates, [self.seeds.index(seed) for seed in self.journal.stopped_at])
        self.journal.updates += len(block["reward"])
        self.optimizers().step()  # type: ignore[union-attr]
        if index + 1 == self.trainer.num_training_batches:
            losses = {f"loss/{name}": loss for name, loss in self.optimisers.take_mean_losses().items()}
            self.journal.finish_stage(losses | self.data.finish_stage(), self.optimisers.take_records())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"format_version": CHECKPOINT_VERSION, "precision": self.used_precision}
        checkpoint |= {"journal": self.journal.stored(), "data": self.data.stored(), "chosen": self._chosen}
        checkpoint["parent"] = self.parent

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        upgrades.checkpoint(checkpoint)
        self.used_precision = checkpoint["precision"] or self.used_precision
        self.journal.restore(checkpoint["journal"])
        self.data.restore(checkpoint["data"])
        self.parent = checkpoint["parent"]
        self._construct(checkpoint["chosen"])
        self.trainer.should_stop = not self.journal.running or self.journal.updates == self.total_updates

    def _construct(self, chosen: dict[str, Any]) -> None:
        """Builds the networks and orders their data. `chosen` is what an earlier run took from its data."""
        spaces = self.data.spaces
        if spaces.discrete and not self.takes_choices:
            raise UserError(
                f"{type(self).__name__} has no form for discrete actions. Use --config cql, cuorl_cql, iql or bc. "
                "If values in between make sense, add --data.actions continuous."
            )
        if self._open - {"precision", *chosen}:
            chosen = {name: _rounded(value) for name, value in self.choose(self.data).items()} | chosen
        self._chosen = {name: value for name, value in chosen.items() if name in self._open}
        vars(self).update(self._chosen)
        self._modules.pop("optimisers", None)
        self.build(Blueprint(self.seeds, spaces))
        self.optimisers = Optimisers(self, len(self.seeds), self.updates)
        self._order_data()
        self.trainer.fit_loop.max_epochs = self.data.stage_count

    def _start_from(self, parent: Parent) -> None:
        parent.require_same_scaling(self.data.settings())
        before, self.parent = self.data.follow(parent.checkpoint["data"]), parent.record()
        self._construct(parent.checkpoint["chosen"])
        parent.load_into(self, self.seeds)
        self.optimisers.restart_schedules(self.updates)
        if before is not self.data.spaces and not self.takes_goal:
            say("The actions span more than in the earlier run, so its networks are refitted to the wider range.")
            refit_to_wider_actions(self, self.data.transitions, before, len(self.seeds))

    def value_scale(self) -> tuple[float, float] | None:
        """The factor and the shift from this method's values to the logged rewards' unit."""
        return None

    def _order_data(self) -> None:
        spaces = self.data.spaces
        self.calibrate(self.data.transitions)
        noise_shape = self.noise_shape(spaces.seen_size, spaces.action.width)
        self._value_scale, self.data.earlier_updates = self.value_scale(), self.parent["updates"] if self.parent else 0
        online = self.online_steps, self.exploration, self.policy
        transforms, distance = self.transforms(), self.action_distance
        self.data.serve(
            Request(self.seeds, self.updates, transforms, noise_shape, distance, self.settling_rate, *online)
        )


def _rounded(value: Any) -> Any:
    """To three digits, which are easy to read and the same on every machine."""
    if isinstance(value, list | tuple):
        return tuple(map(_rounded, value))
    return float(f"{value:.3g}") if isinstance(value, float) else value


class ValueBased(Algorithm):
    """An algorithm that learns values from rewards.

    Args:
        discount: γ.
        horizon: How many logged steps a target spans before it bootstraps. The papers have 1.
    """

    discount: Fraction = 0.99
    horizon: Count = 1

    learns_online = True

    def value_scale(self) -> tuple[float, float] | None:
        return value_scale(self.data.dataset, self.data.transitions.reward_scale, self.discount)

    @property
    def forgetting(self) -> float:
        """The share of an error in the values that one backup removes."""
        return max(1 - self.discount**self.horizon, 1e-3)

    def transforms(self) -> list[Transform]:
        return [Steps(self.horizon, self.discount)]

    def calibrate(self, transitions: Transitions) -> None:
        transitions.require_rewards(type(self).__name__)
