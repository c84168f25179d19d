"""Scores each seed during training, keeps its best policy, and scores the delivered one afresh."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

from lightning import Callback, Trainer

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.callbacks.maze import log_maze
from cuorl_lightning.evaluation.fqe import OfflineJudge
from cuorl_lightning.evaluation.rollouts import Rollout, episode_seeds, returns_of, start_rollouts
from cuorl_lightning.policy import Policy, Weights
from cuorl_lightning.settings import Count, Settings
from cuorl_lightning.system import workers
from cuorl_lightning.system.messages import say


class Evaluation(Settings, Callback):
    """Logs `score` from rollouts; with no environment, `action_distance` and `estimated_value` from the data.

    Args:
        count: Evaluations over the run, at most one per stage.
        episodes: Episodes per evaluation.
        final_episodes: Fresh episodes for the score of the delivered policy, and of the last one.
        deliver: `best` by score or estimated value, or `last`. `auto` is best with an environment, else last.
        overlap: Whether rollouts run during the next stages, and are read one evaluation later. By default on a GPU.
        fqe_updates: Updates for each fitted Q evaluation.
    """

    count: Count = 20
    episodes: Count = 10
    final_episodes: Count = 100
    deliver: Literal["auto", "best", "last"] = "auto"
    overlap: bool | None = None
    fqe_updates: Count = 8000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._best: dict[int, dict[str, Any]] = {}  # per seed: updates, value, weights
        self._pending: dict[int, dict[str, Any]] = {}  # per seed: updates, weights
        self._waits: dict[int, Callable[[], list[Rollout]]] = {}
        self.estimates_wanted = False  # set by whatever else reads `estimated_value`

    def setup(self, trainer: Trainer, model: Algorithm, stage: str) -> None:  # type: ignore[override]
        self._data, self._model, self._task = trainer.datamodule, model, trainer.datamodule.task  # type: ignore[attr-defined]
        self._keeps_best = self.deliver == "best" or (self.deliver == "auto" and self._task is not None)
        self._metric = "score" if self._task else "estimated_value"

    def on_fit_start(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        if self._task:
            workers.preload(__name__)

    @property
    def is_due(self) -> bool:
        """Whether an evaluation follows the stage that has just ended."""
        stage, stages = self._data.stage, self._data.stage_count
        return stage * self.count // stages > (stage - 1) * self.count // stages

    def on_train_epoch_end(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        if not self.is_due:
            return
        self._collect()
        for seed in model.journal.running:
            self._pending[seed] = {"updates": model.journal.updates, "weights": model.snapshot(seed)}
        self._start()
        if not (self._task and (model.device.type == "cuda" if self.overlap is None else self.overlap)):
            self._collect()

    def conclude(self) -> dict[int, tuple[Policy, dict[str, Any]]]:
        """Each seed's delivered policy, and its row of results.json."""
        model, task, journal = self._model, self._task, self._model.journal
        self._collect()
        rows: dict[int, tuple[Policy, dict[str, Any]]] = {}
        fresh = {}
        for seed in model.seeds:
            last = journal.stopped_at.get(seed, journal.updates)
            best = self._best.get(seed) if self._keeps_best else None
            delivered = best["updates"] if best else last
            policy = model.policy(seed, best and best["weights"])
            selection = dict(journal.curves[seed].get("score", [])).get(delivered)
            row = {"seed": seed, "updates": last, "delivered_updates": delivered}
            rows[seed] = policy, row | {"score": None, "selection_score": selection, "last_score": None}
            if task:
                seeds = episode_seeds("fresh", seed, self.final_episodes)
                policies = [policy] if delivered == last else [policy, model.policy(seed)]
                fresh[seed] = [start_rollouts(each, task, seeds) for each in policies]
        for seed, (policy, row) in rows.items():
            if task:
                results = [wait() for wait in fresh[seed]]
                scores = [task.score(returns_of(rollouts)) for rollouts in results]
                row |= {"score": scores[0].mean(), "last_score": scores[-1].mean(), "scores": scores[0].tolist()}
                log_maze(model, task, policy, results[0], f"maze/delivered/seed_{seed}", row["updates"])
            else:
                row |= self._offline_readings(seed, policy, estimate=True) | {"logged_value": self._logged_value}
        return rows

    def state_dict(self) -> dict[str, Any]:
        return {"best": self._best, "pending": self._pending}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._best, self._pending = state_dict["best"], state_dict["pending"]

    def _start(self) -> None:
        for seed, job in self._pending.items():
            if self._task and seed not in self._waits:
                seeds = episode_seeds("selection", seed, self.episodes, job["updates"])
                self._waits[seed] = start_rollouts(self._model.policy(seed, job["weights"]), self._task, seeds)

    def _collect(self) -> None:
        self._start()  # after a resume, the pending rollouts have to be run again
        for seed, job in self._pending.items():
            readings = self._readings(seed, job["weights"], job["updates"])
            for name, reading in readings.items():
                self._model.journal.record(seed, name, reading, job["updates"])
            value = None if readings.get("value_diverged") else readings.get(self._metric)
            if self._keeps_best and value is not None and value >= self._best.get(seed, {}).get("value", value):
                self._best[seed] = job | {"value": value}
        self._pending = {}

    def _readings(self, seed: int, weights: Weights, updates: int) -> dict[str, float]:
        policy = self._model.policy(seed, weights)
        if self._task is None:
            return self._offline_readings(seed, policy, self._keeps_best or self.estimates_wanted)
        rollouts = self._waits.pop(seed)()
        if seed == next(iter(self._pending)):  # one picture per evaluation, however many seeds
            log_maze(self._model, self._task, policy, rollouts, "maze/training", updates)
        return {"score": float(self._task.score(returns_of(rollouts)).mean())}

    def _offline_readings(self, seed: int, policy: Policy, estimate: bool) -> dict[str, float]:
        readings = {"action_distance": self._judge.action_distance(policy)}
        if estimate:
            result = self._judge.estimate(policy)
            readings |= {"estimated_value": result.value, "value_diverged": result.diverged}
            if result.diverged:
                say(f"Seed {seed}: the estimated value {result.value:.4g} has diverged. Do not trust it.")
        return readings

    @cached_property
    def _judge(self) -> OfflineJudge:
        return OfflineJudge(self._data.episodes, self._data.held_out, self.fqe_updates, self._model.compiled)

    @cached_property
    def _logged_value(self) -> float:
        return self._judge.estimate(None).value
