"""The LightningModule that every algorithm extends."""

import time
from dataclasses import replace
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor

from cuorl_lightning.engine import Batch, Engine, Optimisers, Precision
from cuorl_lightning.engine.ranks import rank
from cuorl_lightning.errors import UserError
from cuorl_lightning.networks import Blueprint
from cuorl_lightning.policy import Agent, Policy, Weights
from cuorl_lightning.replay.transitions import Transitions
from cuorl_lightning.settings import Count
from cuorl_lightning.system.streams import stream
from cuorl_lightning.training.datamodule import OfflineData
from cuorl_lightning.training.journal import Journal

CHECKPOINT_VERSION = 1


class Algorithm(Agent, LightningModule):
    """Trains one independent agent per seed. Subclasses write `build`, `update` and `act`.

    Args:
        updates: Gradient updates per seed.
        seeds: One agent is trained for each.
        compiled: Whether to compile the update. Turn it off to step through a loss in a debugger.
        precision: The type of the hidden layers' matmuls. `auto` is bf16 on CPUs that have it, else fp32.
    """

    updates: Count = 100_000
    seeds: tuple[int, ...] = (0,)
    compiled: bool = True
    precision: Precision = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.seeds = tuple(self.seeds)
        if not self.seeds or len(set(self.seeds)) < len(self.seeds) or min(self.seeds) < 0:
            raise UserError(f"Seeds must be different whole numbers from 0 up, not {list(self.seeds)}.")
        self.automatic_optimization = False

    # What an algorithm may also override.

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        """The standard normal numbers that each sample needs, as `batch.noise`."""
        return (0,)

    def extra_columns(self, transitions: Transitions, rows: Tensor, noise: Tensor) -> dict[str, Tensor]:
        """More columns for these rows, as `batch.extra`. One with the name of a standard column replaces it."""
        return {}

    def calibrate(self, transitions: Transitions) -> None:
        """Sets whatever depends on the data, once, before training."""

    def reference_action(self, observation: Tensor) -> Tensor:
        """The action that a curriculum measures distances from."""
        return self.act(observation)

    # What curricula, callbacks and users call.

    @torch.no_grad()
    def action_distance(self, observation: Tensor, action: Tensor) -> Tensor:
        return (self.reference_action(observation).clamp(-1, 1) - action).norm(dim=-1)

    def reweight(self, batch: Batch) -> Batch:
        weight = self.data.plan.weigh(batch, self.action_distance)
        return batch if weight is None else replace(batch, weight=weight / batch.mean(weight))

    def snapshot(self, seed: int) -> Weights:
        """A copy of one seed's networks as they are now, or were when it stopped."""
        if seed in self._stopped_weights:
            return self._stopped_weights[seed]
        place = self.seeds.index(seed)
        networks = {name: tensor for name, tensor in self.state_dict().items() if not name.startswith("optimisers.")}
        return {name: tensor[place : place + 1].to("cpu", copy=True) for name, tensor in networks.items()}

    def policy(self, seed: int | None = None, weights: Weights | None = None) -> Policy:
        """The last policy of a seed (by default the first seed), or the policy with an earlier snapshot's weights."""
        weights = weights or self.snapshot(self.seeds[0] if seed is None else seed)
        return Policy(type(self), self.settings(), weights, self.data.scaling, self.data.dataset.observation_keys)

    def stop(self, seed: int) -> None:
        self._stopped_weights[seed] = self.snapshot(seed)
        self.journal.stopped_at[seed] = self.journal.updates
        self.trainer.should_stop = not self.journal.running

    # Lightning's hooks.

    def setup(self, stage: str) -> None:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, OfflineData):
            raise UserError("Pass an OfflineData to `Trainer.fit`.")
        if hasattr(self, "optimisers"):
            raise UserError("This model has been trained already. Build a new one; to resume, give it a ckpt_path.")
        self.data = data
        self._sizes = data.dataset.observations.shape[1], data.dataset.actions.shape[1]
        self.build(Blueprint(self.seeds, *self._sizes))
        self.calibrate(data.transitions)
        self.optimisers = Optimisers(self, self.updates)
        self.journal = Journal(self.seeds, self._publish)
        self._stopped_weights: dict[int, Weights] = {}
        trainer: Any = self.trainer
        trainer.fit_loop.max_epochs, trainer.reload_dataloaders_every_n_epochs = data.stage_count, 1
        trainer.log_every_n_steps = 1  # the journal logs against updates; this only avoids Lightning's hint

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """A clock that changes no weight: Lightning counts `global_step` by optimiser steps."""
        return torch.optim.SGD([torch.zeros(())], lr=0)

    def on_train_start(self) -> None:
        self._engine = Engine(self, self.precision, self.compiled)
        self._start_noise()
        rows = torch.zeros(1, len(self.seeds), self.data.batch_size, dtype=torch.int64, device=self.device)
        self._engine.prepare(self._block(rows))

    def on_train_epoch_start(self) -> None:
        self._start_noise()
        self._stage_start = time.perf_counter(), self.journal.updates

    def training_step(self, rows: Tensor, index: int) -> None:
        resting = [self.seeds.index(seed) for seed in self.journal.stopped_at]
        self._engine.run(self._block(rows), self.journal.updates, resting)
        self.journal.updates += len(rows)
        self.optimizers().step()  # type: ignore[union-attr]
        if index + 1 == self.trainer.num_training_batches:
            self._finish_stage()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["format_version"] = CHECKPOINT_VERSION
        checkpoint["journal"] = self.journal.state_dict()
        checkpoint["stopped_weights"] = self._stopped_weights
        checkpoint["scaling"] = dict(self.data.scaling.state_dict())

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.journal.load_state_dict(checkpoint["journal"])
        self._stopped_weights = checkpoint["stopped_weights"]
        self.data.rescale(checkpoint["scaling"])
        self.trainer.should_stop = not self.journal.running or self.journal.updates == self.updates

    def _start_noise(self) -> None:
        self._noise = [stream(seed, "noise", rank(), self.data.stage, device=self.device) for seed in self.seeds]

    def _block(self, rows: Tensor) -> dict[str, Tensor]:
        shape = (len(rows), rows.shape[2], *self.noise_shape(*self._sizes))
        noise = torch.stack([torch.randn(shape, generator=each, device=self.device) for each in self._noise], 1)
        transitions = self.data.transitions
        return transitions.gather(rows) | self.extra_columns(transitions, rows, noise) | {"noise": noise}

    def _finish_stage(self) -> None:
        losses = {f"loss/{name}": loss.tolist() for name, loss in self.optimisers.take_mean_losses().items()}
        readings = losses | self.data.finish_stage()
        journal, (started, updates_before) = self.journal, self._stage_start
        journal.timed_seconds += time.perf_counter() - started
        journal.timed_updates += (journal.updates - updates_before) * len(journal.running)
        for seed in journal.running:
            for name, values in readings.items():
                value = values[self.seeds.index(seed)]
                if not abs(value) < float("inf"):
                    raise UserError(
                        f"Training diverged: {name} of seed {seed} was {value} by update {journal.updates:,}. "
                        "Lower the learning rate or --data.reward_scale. The last good checkpoint is kept."
                    )
                journal.record(seed, name, value)

    def _publish(self, name: str, value: float, updates: int) -> None:
        for logger in self.trainer.loggers:
            logger.log_metrics({name: value}, step=updates)
