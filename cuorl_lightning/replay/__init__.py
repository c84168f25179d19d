"""Transitions on the training device, and the blocks that are drawn from them through transforms."""

from cuorl_lightning.replay.episodes import Episodes
from cuorl_lightning.replay.replay import Replay
from cuorl_lightning.replay.transforms import Draw, Steps, Transform
from cuorl_lightning.replay.transitions import Transitions

__all__ = ["Draw", "Episodes", "Replay", "Steps", "Transform", "Transitions"]
