"""Behaviour cloning."""

from torch import Tensor

from cuorl_lightning.algorithms.base import Algorithm
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import cross_entropy, imitation_error
from cuorl_lightning.networks import MLP, Blueprint, Categorical
from cuorl_lightning.settings import Positive, Widths


class BC(Algorithm):
    """Regresses the logged action on the observation, or for discrete actions classifies it.

    Args:
        hidden: Widths of the hidden layers.
        rate: Adam's learning rate.
    """

    hidden: Widths = (256, 256)
    rate: Positive = 3e-4

    takes_choices = True

    def build(self, blueprint: Blueprint) -> None:
        self.discrete, sizes = (
            blueprint.spaces.discrete,
            (blueprint.observation_size, self.hidden, blueprint.action_size),
        )
        self.actor = Categorical(blueprint, self.hidden) if self.discrete else MLP(blueprint, *sizes)

    def update(self, batch: Batch, step: Step) -> None:
        action = self.act(batch.observation)
        error = imitation_error(action, batch)
        step.record("imitation_error", error)
        step.minimise(self.actor, cross_entropy(action, batch) if self.discrete else error, self.rate)

    def act(self, observation: Tensor) -> Tensor:
        return self.actor(observation) if self.discrete else self.actor(observation).tanh()
