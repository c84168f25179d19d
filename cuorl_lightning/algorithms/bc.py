"""Behaviour cloning."""

from torch import Tensor

from cuorl_lightning.algorithms.base import Algorithm
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import imitation_error
from cuorl_lightning.networks import MLP, Blueprint
from cuorl_lightning.settings import Positive, Widths


class BC(Algorithm):
    """Regresses the logged action on the observation.

    Args:
        hidden: Widths of the hidden layers.
        rate: Adam's learning rate.
    """

    hidden: Widths = (256, 256)
    rate: Positive = 3e-4

    def build(self, blueprint: Blueprint) -> None:
        self.actor = MLP(blueprint, blueprint.observation_size, self.hidden, blueprint.action_size)

    def update(self, batch: Batch, step: Step) -> None:
        error = imitation_error(self.act(batch.observation), batch)
        step.record("imitation_error", error)
        step.minimise(self.actor, error, self.rate)

    def act(self, observation: Tensor) -> Tensor:
        return self.actor(observation).tanh()
