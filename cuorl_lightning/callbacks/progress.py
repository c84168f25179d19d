"""A progress bar that counts updates."""

import sys
from statistics import fmean
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from cuorl_lightning.algorithms import Algorithm

SHOWN = ("score", "estimated_value", "action_distance")


class UpdatesBar(ProgressBar):
    """A live bar on a terminal, and a line every half minute in a log file."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled, self._bar = True, tqdm(disable=True)

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_epoch_start(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        if self._enabled and self._bar.disable:
            self._bar = tqdm(
                total=model.total_updates,
                initial=model.journal.updates,
                mininterval=0.2 if sys.stderr.isatty() else 30,
                maxinterval=60,
                smoothing=0.05,
                bar_format="{percentage:3.0f}%|{bar}| {n:,}/{total:,} updates [{elapsed}<{remaining}{postfix}]",
            )

    def on_train_batch_end(self, trainer: Trainer, model: Algorithm, *_: Any) -> None:  # type: ignore[override]
        self._show(model)

    def on_train_end(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        self._show(model)
        self._bar.close()

    def on_exception(self, *_: Any) -> None:
        self._bar.close()

    def _show(self, model: Algorithm) -> None:
        journal = model.journal
        parts = [f"{journal.updates_per_second:,.0f} updates/s"] if journal.timed_updates else []
        parts += [f"{name} {fmean(values):.4g}" for name in SHOWN if (values := journal.latest(name))]
        self._bar.set_postfix_str(", ".join(parts), refresh=False)
        self._bar.update(journal.updates - self._bar.n)
