"""Delivers the policies and results.json when training ends."""

from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

from lightning import Callback, Trainer

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.errors import UserError
from cuorl_lightning.system.storage import write_json
from cuorl_lightning.training import machine
from cuorl_lightning.training.run_folder import FORMAT_VERSION, RunFolder

OWN_ENTRIES = ("source", "env", "curriculum")
LIBRARIES = ("cuorl_lightning", "torch", "lightning", "numpy", "gymnasium", "mujoco")


class Results(Callback):
    """Writes what `evaluate`, `export` and `report` read.

    Args:
        run_dir: The folder to write to.
        name: The method's name in reports. By default the algorithm and curriculum.
        task_settings: The record of which `for_task` settings `fit` applied.
    """

    def __init__(
        self, run_dir: Path | str, name: str | None = None, task_settings: dict[str, Any] | None = None
    ) -> None:
        self._folder, self._name, self._task_settings = RunFolder(Path(run_dir)), name, task_settings

    def setup(self, trainer: Trainer, model: Algorithm, stage: str) -> None:  # type: ignore[override]
        model.board.folder = self._folder

    def on_fit_start(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        if model.board.conclude is None:
            raise UserError("Results needs an Evaluation among the trainer's callbacks.")
        rebuilding = trainer.ckpt_path and Path(trainer.ckpt_path).resolve() == self._folder.checkpoint.resolve()
        if self._folder.results.exists() and not rebuilding:
            raise UserError(f"{self._folder.path} already holds a finished run. Choose another folder.")

    def on_fit_end(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        assert model.board.conclude is not None
        delivered = model.board.conclude()
        if not trainer.is_global_zero:
            return
        for seed, (policy, _) in delivered.items():
            policy.save(self._folder.policy(seed))
            for listener in model.board.on_delivery:
                listener(seed, policy)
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
            "data_settings": {name: value for name, value in data.settings().items() if name not in OWN_ENTRIES},
            "evaluation_settings": model.board.evaluation_settings,
            "task_settings": self._task_settings,
            "machine": {
                "precision": model.used_precision,
                "device": machine.describe(data.transitions.device),
                "versions": {name: version(name) for name in LIBRARIES},
            },
            "dataset": {
                "sources": [str(source) if isinstance(source, str | Path) else "arrays" for source in sources],
                "labels": data.dataset.sources,
                "action_names": data.dataset.action_names,
                "fingerprint": data.fingerprint,
                "transitions": len(data.dataset),
            },
            "task": task and task.stored(),
            "score_type": task and task.score_type,
            "parent": model.parent,
            "planned_updates": model.total_updates,
            "updates_per_second": model.journal.updates_per_second,
        }
