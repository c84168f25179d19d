"""One rolling checkpoint, and a TensorBoard log that goes back with it."""

import io
import os
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.io import TorchCheckpointIO

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.errors import DamagedFile, UserError
from cuorl_lightning.policy import load_weights_only
from cuorl_lightning.system.storage import atomic
from cuorl_lightning.training.run_folder import CHECKPOINT_VERSION, RunFolder


class SafeCheckpointIO(TorchCheckpointIO):
    """Writes beside the old file and renames; loads weights only."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        content = io.BytesIO()  # so that a full disk is an OSError, not an error inside torch's zip writer
        torch.save(checkpoint, content)
        with atomic(Path(path)) as draft:
            draft.write_bytes(content.getbuffer())

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return load_weights_only(Path(path), CHECKPOINT_VERSION)


class RollingCheckpoint(Checkpoint):
    """Saves after a stage if `seconds` have passed since the last save, and after the last stage."""

    def __init__(self, folder: RunFolder, seconds: float) -> None:
        self._folder, self._seconds, self._saved_at = folder, seconds, time.monotonic()
        self._log_sizes: dict[str, int] = {}

    def on_train_epoch_end(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        finished = trainer.should_stop or model.journal.updates == model.total_updates
        if not trainer.strategy.broadcast(finished or time.monotonic() - self._saved_at >= self._seconds):
            return
        if isinstance(trainer.logger, TensorBoardLogger):
            trainer.logger.experiment.flush()
        self._log_sizes = {log.name: log.stat().st_size for log in self._folder.tensorboard.glob("events.*")}
        trainer.save_checkpoint(self._folder.checkpoint, weights_only=False)
        self._saved_at = time.monotonic()

    def state_dict(self) -> dict[str, Any]:
        return {"log_sizes": self._log_sizes}


def rewind_log(folder: RunFolder) -> None:
    """Cuts what was logged after the checkpoint, since those updates are about to be run and logged again."""
    sizes = {}
    if folder.checkpoint.exists():
        try:
            checkpoint = load_weights_only(folder.checkpoint, CHECKPOINT_VERSION)
        except DamagedFile as error:
            raise UserError(f"{error} Put a copy back, or delete it to train again from the start.") from error
        sizes = checkpoint["callbacks"][RollingCheckpoint.__qualname__]["log_sizes"]
    for log in folder.tensorboard.glob("events.*"):
        if log.name in sizes:
            os.truncate(log, sizes[log.name])
        else:
            log.unlink()
