"""Goal-conditioned behaviour cloning (Ghosh et al., 2021), as in OGBench."""

from torch import Tensor

from cuorl_lightning.algorithms.base import Algorithm
from cuorl_lightning.engine import Batch, Step
from cuorl_lightning.engine.losses import imitation_error
from cuorl_lightning.networks import MLP, Blueprint
from cuorl_lightning.replay import Transform
from cuorl_lightning.replay.goals import Hindsight, Paths
from cuorl_lightning.settings import Positive, Widths


class GCBC(Algorithm):
    """Regresses the logged action on the observation and any later observation of its episode.

    Args:
        hidden: Widths of the hidden layers.
        rate: Adam's learning rate.
    """

    hidden: Widths = (256, 256)
    rate: Positive = 3e-4

    takes_goal = True

    def build(self, blueprint: Blueprint) -> None:
        self.actor = MLP(blueprint, 2 * blueprint.observation_size, self.hidden, blueprint.action_size)

    def noise_shape(self, observation_size: int, action_size: int) -> tuple[int, ...]:
        return (2,)

    def transforms(self) -> list[Transform]:
        return [Hindsight(Paths(self.data.transitions), "goal")]

    def update(self, batch: Batch, step: Step) -> None:
        error = imitation_error(self.act_towards(batch.observation, batch.extra["goal"]), batch)
        step.record("imitation_error", error)
        step.minimise(self.actor, error, self.rate)

    def act_towards(self, observation: Tensor, goal: Tensor) -> Tensor:
        return self.actor(observation, goal).tanh()
