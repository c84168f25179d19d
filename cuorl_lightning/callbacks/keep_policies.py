"""Each seed's policy at every evaluation."""

from lightning import Callback, Trainer

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.training.journal import Snapshot


class KeepPolicies(Callback):
    """Saves them in the run's folder, beside the delivered ones."""

    def setup(self, trainer: Trainer, model: Algorithm, stage: str) -> None:  # type: ignore[override]
        def keep(seed: int, snapshot: Snapshot) -> None:
            if model.board.folder and trainer.is_global_zero:
                model.policy(seed, snapshot["weights"]).save(model.board.folder.kept_policy(seed, snapshot["updates"]))

        model.board.on_snapshot.append(keep)
