"""One file per algorithm, each stating its networks, its losses in update order, and how it acts."""

from cuorl_lightning.algorithms.base import Algorithm, ValueBased
from cuorl_lightning.algorithms.bc import BC
from cuorl_lightning.algorithms.compass_por import CompassPOR
from cuorl_lightning.algorithms.cql import CQL
from cuorl_lightning.algorithms.dual_por import DualPOR
from cuorl_lightning.algorithms.gcbc import GCBC
from cuorl_lightning.algorithms.grounded_por import GroundedPOR
from cuorl_lightning.algorithms.hindsight_por import HindsightPOR
from cuorl_lightning.algorithms.hiql import HIQL
from cuorl_lightning.algorithms.iql import IQL
from cuorl_lightning.algorithms.por import POR
from cuorl_lightning.algorithms.rebrac import ReBRAC
from cuorl_lightning.algorithms.rvs import RvS
from cuorl_lightning.algorithms.td3bc import TD3BC
from cuorl_lightning.algorithms.waypoint_por import WaypointPOR

__all__ = [
    "BC",
    "CQL",
    "GCBC",
    "HIQL",
    "IQL",
    "POR",
    "TD3BC",
    "Algorithm",
    "CompassPOR",
    "DualPOR",
    "GroundedPOR",
    "HindsightPOR",
    "ReBRAC",
    "RvS",
    "ValueBased",
    "WaypointPOR",
]
