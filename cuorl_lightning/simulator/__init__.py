"""A simulator that is learned from a log, and the verdict that it gives on a policy."""

from cuorl_lightning.simulator.simulator import Simulator
from cuorl_lightning.simulator.verdict import Verdict

__all__ = ["Simulator", "Verdict"]
