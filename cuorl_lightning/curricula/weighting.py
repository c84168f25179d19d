"""CUORL's Algorithm 2 (Cai et al., 2023)."""

from torch import Tensor

from cuorl_lightning.curricula.base import Curriculum, Distance
from cuorl_lightning.engine import Batch
from cuorl_lightning.settings import NonNegative


class Weighting(Curriculum):
    """Weights every loss by nearness to the policy. The paper gives no f; ours is exp(-sharpness · d / mean d).

    Args:
        sharpness: 0 is uniform. Dividing by the batch's mean distance makes one value serve every task.
    """

    sharpness: NonNegative = 3.0

    def weigh(self, batch: Batch, distance: Distance) -> Tensor:
        distances = distance(batch.observation, batch.action)
        return (-self.sharpness * distances / batch.mean(distances).clamp(min=1e-8)).exp()
