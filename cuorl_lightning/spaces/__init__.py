"""What observations and actions are, and the change of units between a user's data and the networks."""

from cuorl_lightning.spaces.choices import Choices
from cuorl_lightning.spaces.history import History
from cuorl_lightning.spaces.space import Space
from cuorl_lightning.spaces.spaces import Spaces

__all__ = ["Choices", "History", "Space", "Spaces"]
