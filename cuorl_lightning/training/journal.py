"""What has happened to each seed of a run so far. It travels in the checkpoint."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from lightning.pytorch.loggers import Logger
from torch import Tensor

from cuorl_lightning.errors import UserError
from cuorl_lightning.policy import Weights

Curve = list[tuple[int, float]]  # updates, value


class Snapshot(TypedDict):
    """One seed's networks after so many updates."""

    updates: int
    weights: Weights


class Journal:
    def __init__(self, seeds: Sequence[int], loggers: Sequence[Logger]) -> None:
        self.curves: dict[int, dict[str, Curve]] = {seed: {} for seed in seeds}
        self.stopped_at: dict[int, int] = {}
        self.stopped_with: dict[int, Snapshot] = {}
        self.updates = 0
        self.timed_updates, self.timed_seconds = 0, 0.0
        self._loggers = loggers

    @property
    def running(self) -> list[int]:
        return [seed for seed in self.curves if seed not in self.stopped_at]

    @property
    def updates_per_second(self) -> float:
        """Over all seeds, without start-up, compilation, evaluation and checkpoints."""
        return self.timed_updates / self.timed_seconds if self.timed_seconds else 0.0

    def start_stage(self) -> None:
        self._stage_start = time.perf_counter(), self.updates

    def finish_stage(self, readings: Mapping[str, Tensor], diagnostics: Mapping[str, Tensor]) -> None:
        """Takes one value per seed of each. Readings join the curves; diagnostics only go to the loggers."""
        values = {name: dict(zip(self.curves, each.tolist(), strict=True)) for name, each in readings.items()}
        started, updates_before = self._stage_start
        self.timed_seconds += time.perf_counter() - started
        self.timed_updates += (self.updates - updates_before) * len(self.running)
        for name, per_seed in diagnostics.items():
            for seed, value in zip(self.curves, per_seed.tolist(), strict=True):
                if seed not in self.stopped_at:
                    self._publish(seed, name, value, self.updates)
        for seed in self.running:
            for name, by_seed in values.items():
                if not math.isfinite(by_seed[seed]):
                    raise UserError(
                        f"Training diverged: {name} of seed {seed} was {by_seed[seed]} by update {self.updates:,}. "
                        "Lower the learning rate or --data.reward_scale. The last good checkpoint is kept."
                    )
                self.record(seed, name, by_seed[seed])

    def record(self, seed: int, name: str, value: float, updates: int | None = None) -> None:
        updates = self.updates if updates is None else updates
        self.curves[seed].setdefault(name, []).append((updates, float(value)))
        self._publish(seed, name, value, updates)

    def stop(self, seed: int, last: Snapshot) -> None:
        self.stopped_at[seed], self.stopped_with[seed] = self.updates, last

    def latest(self, name: str) -> list[float]:
        return [curves[name][-1][1] for curves in self.curves.values() if name in curves]

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def restore(self, stored: dict[str, Any]) -> None:
        vars(self).update(stored)

    def _publish(self, seed: int, name: str, value: float, updates: int) -> None:
        for logger in self._loggers:
            logger.log_metrics({f"{name}/seed_{seed}": value}, step=updates)
