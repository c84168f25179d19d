"""Ways to choose and weight the data as training goes on. Each composes with every algorithm."""

from cuorl_lightning.curricula.base import Curriculum, Stage
from cuorl_lightning.curricula.cuorl import CUORL
from cuorl_lightning.curricula.return_floor import ReturnFloor
from cuorl_lightning.curricula.returns import AdvantageWeighting, ReturnFilter
from cuorl_lightning.curricula.selection import Selection
from cuorl_lightning.curricula.weighting import Weighting

__all__ = [
    "CUORL",
    "AdvantageWeighting",
    "Curriculum",
    "ReturnFilter",
    "ReturnFloor",
    "Selection",
    "Stage",
    "Weighting",
]
