"""What has happened to each seed of a run so far. It travels in the checkpoint."""

from collections.abc import Callable, Sequence
from typing import Any

Curve = list[tuple[int, float]]  # updates, value


class Journal:
    def __init__(self, seeds: Sequence[int], publish: Callable[[str, float, int], None]) -> None:
        self.curves: dict[int, dict[str, Curve]] = {seed: {} for seed in seeds}
        self.stopped_at: dict[int, int] = {}
        self.updates = 0
        self.timed_updates, self.timed_seconds = 0, 0.0
        self._publish = publish

    @property
    def running(self) -> list[int]:
        return [seed for seed in self.curves if seed not in self.stopped_at]

    @property
    def updates_per_second(self) -> float:
        """Over all seeds, without start-up, compilation, evaluation and checkpoints."""
        return self.timed_updates / self.timed_seconds if self.timed_seconds else 0.0

    def record(self, seed: int, name: str, value: float, updates: int | None = None) -> None:
        updates = self.updates if updates is None else updates
        self.curves[seed].setdefault(name, []).append((updates, float(value)))
        self._publish(f"{name}/seed_{seed}", value, updates)

    def latest(self, name: str) -> list[float]:
        return [curves[name][-1][1] for curves in self.curves.values() if name in curves]

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
