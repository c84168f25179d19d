"""Where networks get their sizes and their initial weights."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cuorl_lightning.spaces import Spaces
from cuorl_lightning.system.streams import stream


class Blueprint:
    """What a network needs to know to be built. Each seed draws its initial weights from its own stream."""

    def __init__(self, seeds: Sequence[int], spaces: Spaces) -> None:
        self.spaces = spaces
        self.observation_size, self.action_size = spaces.seen_size, spaces.action.width
        self._streams = [stream(seed, "weights") for seed in seeds]

    def uniform(self, *shape: int, bound: float) -> nn.Parameter:
        draws = [torch.empty(shape).uniform_(-bound, bound, generator=generator) for generator in self._streams]
        return nn.Parameter(torch.stack(draws))

    def constant(self, *shape: int, value: float = 0.0) -> nn.Parameter:
        return nn.Parameter(torch.full((len(self._streams), *shape), value))

    def fixed(self, values: Tensor) -> nn.Parameter:
        """The same values for each seed, which are stored with the weights and never learn."""
        return nn.Parameter(values.expand(len(self._streams), *values.shape).clone(), requires_grad=False)
