"""The secretary-problem stop, decided for each seed on its own."""

from typing import Literal

from lightning import Callback, Trainer

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.secretary import Verdict, guarded_rule, has_stalled, printed_rule, watched_count
from cuorl_lightning.settings import Count, NonNegative, Settings
from cuorl_lightning.training.journal import Curve


class SecretaryStopping(Settings, Callback):
    """Stops a seed once more training is unlikely to help. All DDP ranks hold the same curves, so they agree.

    Args:
        monitor: `score`, `estimated_value`, `action_distance` or `loss/NETWORK`. By default the first available.
        mode: Whether high or low values are good.
        rule: `printed` is the paper's rule; `guarded` does not stop on luck or on a rising curve; `impatient` is
            `guarded`, and also gives up when the best reading is 1/e of the run old.
        window: How many readings the guarded rule averages.
        tolerance: The share of the curve's range within which the guarded rule counts two means as equal.
    """

    monitor: str | None = None
    mode: Literal["max", "min"] = "max"
    rule: Literal["guarded", "impatient", "printed"] = "guarded"
    window: Count = 3
    tolerance: NonNegative = 0.03

    def on_fit_start(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        task, board = model.data.task, model.board
        known = [*(f"loss/{name}" for name in model.optimisers.adams), *board.metrics]
        self._metric = self.monitor or ("score" if task else "estimated_value")
        if self._metric not in known:
            hint = "" if board.metrics else " List an Evaluation callback before it."
            raise UserError(f"SecretaryStopping cannot monitor {self._metric}; this run has {', '.join(known)}.{hint}")
        board.wanted.add(self._metric)
        self._ceiling = task.best_score if task and self._metric == "score" and self.mode == "max" else None

    def on_train_epoch_end(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        journal = model.journal
        for seed in [] if model.online_steps else journal.running:  # online, every seed plays all of its steps
            curve, thresholds = (journal.curves[seed].get(name) for name in (self._metric, "stop_threshold"))
            if not curve or (thresholds and thresholds[-1][0] == curve[-1][0]):
                continue
            stop, threshold = self.verdict(curve, model.updates, self._ceiling)
            if threshold is not None:
                journal.record(seed, "stop_threshold", threshold, curve[-1][0])
            if stop:  # with overlapping rollouts, the policy that earned the reading is older than the present one
                journal.stop(
                    seed, model.snapshot(seed) if curve[-1][0] == journal.updates else model.board.judged[seed]
                )
                trainer.should_stop = not journal.running

    def verdict(self, curve: Curve, planned_updates: int, ceiling: float | None) -> Verdict:
        sign = 1 if self.mode == "max" else -1
        scores, watched = [sign * value for _, value in curve], watched_count([at for at, _ in curve], planned_updates)
        if self.rule == "printed":
            stop, threshold = printed_rule(scores, watched)
        else:
            stop, threshold = guarded_rule(scores, watched, self.window, self.tolerance, ceiling)
            stop |= self.rule == "impatient" and has_stalled(scores, watched)
        return Verdict(stop, None if threshold is None else sign * threshold)
