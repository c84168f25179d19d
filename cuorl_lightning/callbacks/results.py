"""Delivers the policies and results.json when training ends."""

from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from lightning import Callback, Trainer

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.callbacks.evaluation import Evaluation
from cuorl_lightning.callbacks.video import Video
from cuorl_lightning.errors import UserError
from cuorl_lightning.system.storage import write_json
from cuorl_lightning.training.run_folder import FORMAT_VERSION, RunFolder


class KeepPolicies(Callback):
    """Has `Results` save each seed's policy at every evaluation, and not only the delivered one."""


class Results(Callback):
    """Writes what `evaluate`, `export` and `report` read.

    Args:
        run_dir: The folder to write to.
        name: The method's name in reports. By default the algorithm and curriculum.
    """

    def __init__(self, run_dir: Path | str, name: str | None = None) -> None:
        self._folder, self._name = RunFolder(Path(run_dir)), name

    def on_fit_start(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        self._callbacks = trainer.callbacks  # type: ignore[attr-defined]
        evaluations = [callback for callback in self._callbacks if isinstance(callback, Evaluation)]
        if len(evaluations) != 1:
            raise UserError("A run needs exactly one Evaluation. In a config, set it under the key `evaluation`.")
        if self._folder.results.exists():
            raise UserError(f"{self._folder.path} already holds a finished run. Choose another folder.")
        self._evaluation = evaluations[0]

    def on_train_epoch_end(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        journal, keeps = model.journal, any(isinstance(callback, KeepPolicies) for callback in self._callbacks)
        if keeps and self._evaluation.is_due and trainer.is_global_zero:
            for seed in model.seeds:
                if journal.stopped_at.get(seed, journal.updates) == journal.updates:
                    model.policy(seed).save(self._folder.kept_policy(seed, journal.updates))

    def on_fit_end(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        delivered = self._evaluation.conclude()
        if not trainer.is_global_zero:
            return
        for seed, (policy, _) in delivered.items():
            policy.save(self._folder.policy(seed))
            for video in (callback for callback in self._callbacks if isinstance(callback, Video)):
                video.record(policy, self._folder.video(seed))
        scores = [row["score"] for _, row in delivered.values() if row["score"] is not None]
        for logger in trainer.loggers:
            if scores:
                logger.log_metrics({"delivered_score": fmean(scores)}, step=model.journal.updates)
            logger.finalize("success")
        rows = [row | {"curves": model.journal.curves[seed]} for seed, (_, row) in delivered.items()]
        write_json(self._folder.results, self._header(model) | {"seeds": rows})

    def _header(self, model: Algorithm) -> dict[str, Any]:
        data, task = model.data, model.data.task
        parts = [type(model).__name__, *([type(data.curriculum).__name__] if data.curriculum else [])]
        sources = data.source if isinstance(data.source, list | tuple) else [data.source]
        return {
            "format_version": FORMAT_VERSION,
            "method": self._name or " + ".join(parts),
            "algorithm": parts[0],
            "curriculum": data.curriculum and {"name": parts[1], **data.curriculum.settings()},
            "settings": model.settings(),
            "dataset": {
                "sources": [str(source) if isinstance(source, str | Path) else "arrays" for source in sources],
                "labels": data.dataset.sources,
                "fingerprint": data.fingerprint,
                "transitions": len(data.dataset),
            },
            "task": task and asdict(task),
            "score_type": task and task.score_type,
            "planned_updates": model.updates,
            "updates_per_second": model.journal.updates_per_second,
        }
