"""ReBRAC (Tarasov et al., 2023)."""

from torch import Tensor

from cuorl_lightning.algorithms.td3bc import TD3BC
from cuorl_lightning.engine import Batch
from cuorl_lightning.replay.transforms import Transform, next_logged_action
from cuorl_lightning.settings import NonNegative, Positive, Widths


class ReBRAC(TD3BC):
    """A deeper TD3+BC with layer normalisation, and an imitation penalty in the critic's target too.

    Args:
        actor_penalty: The weight of the squared distance to the logged action in the actor's loss.
        critic_penalty: The weight of the squared distance to the next logged action in the critic's target.
    """

    actor_penalty: NonNegative = 0.05
    critic_penalty: NonNegative = 0.01
    hidden: Widths = (256, 256, 256)
    alpha: NonNegative = 1.0
    actor_rate: Positive = 1e-3
    critic_rate: Positive = 1e-3
    layer_norm: bool = True

    def transforms(self) -> list[Transform]:
        return [*super().transforms(), next_logged_action]

    def next_value(self, batch: Batch, next_action: Tensor) -> Tensor:
        distance = (
            self.squared_distance(next_action, batch.extra["next_action"]).sum(-1) * batch.extra["has_next_action"]
        )
        return super().next_value(batch, next_action) - self.critic_penalty * distance

    def actor_loss(self, batch: Batch, action: Tensor) -> Tensor:
        value = self.critic(batch.observation, action).amin(1)
        distance = self.imitation(batch, action).sum(-1)
        return self.against_value(batch, action, self.actor_penalty * distance, value)
