"""A video of each delivered policy."""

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
        task, board = model.data.task, model.board
        check_rendering(task)

        def record(seed: int, policy: Policy) -> None:
            assert board.folder is not None
            try:
                film(task, policy, board.folder.video(seed), seed=0)
            except UserError as error:
                say(f"No video was written. {error}")

        board.on_delivery.append(record)
