"""A video of each delivered policy."""

from pathlib import Path

from lightning import Callback, Trainer

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.video import check_rendering, film
from cuorl_lightning.policy import Policy
from cuorl_lightning.system.messages import say


class Video(Callback):
    """Checks before training that rendering works. A later failure costs the video, never the run."""

    def on_fit_start(self, trainer: Trainer, model: Algorithm) -> None:  # type: ignore[override]
        if model.data.task is None:
            raise UserError("A video needs an environment. Set --data.env.")
        self._task = model.data.task
        check_rendering(self._task)

    def record(self, policy: Policy, path: Path) -> None:
        try:
            film(self._task, policy, path, seed=0)
        except UserError as error:
            say(f"No video was written. {error}")
