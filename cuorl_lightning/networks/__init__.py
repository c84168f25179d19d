"""Networks whose weights have a leading [seeds, members] axis, so that one matmul serves a whole ensemble of agents."""

import copy
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from cuorl_lightning.errors import UserError
from cuorl_lightning.system.streams import stream

M = TypeVar("M", bound=nn.Module)
ALL = slice(None)
LOG_STD_RANGE = (-5, 2)


class Blueprint:
    """What a network needs to know to be built. Each seed draws its initial weights from its own stream."""

    def __init__(self, seeds: Sequence[int], observation_size: int, action_size: int) -> None:
        self.observation_size, self.action_size = observation_size, action_size
        self._streams = [stream(seed, "weights") for seed in seeds]

    def require_columns(self, setting: str, columns: Sequence[int]) -> None:
        if len(set(columns) & set(range(self.observation_size))) < len(columns):
            raise UserError(f"{setting} must be different columns between 0 and {self.observation_size - 1}.")

    def uniform(self, *shape: int, bound: float) -> nn.Parameter:
        draws = [torch.empty(shape).uniform_(-bound, bound, generator=generator) for generator in self._streams]
        return nn.Parameter(torch.stack(draws))

    def constant(self, *shape: int, value: float = 0.0) -> nn.Parameter:
        return nn.Parameter(torch.full((len(self._streams), *shape), value))


def _of(members: slice, *parameters: Tensor) -> Sequence[Tensor]:
    """Skips a slice of everything, which in a rollout costs as much as the arithmetic."""
    return parameters if members is ALL else [parameter[:, members] for parameter in parameters]


class Linear(nn.Module):
    """[seeds, members, batch, inputs] -> [seeds, members, batch, outputs], in float32 whatever the matmul's type."""

    def __init__(self, blueprint: Blueprint, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = blueprint.uniform(members, inputs, outputs, bound=inputs**-0.5)
        self.bias = blueprint.uniform(members, 1, outputs, bound=inputs**-0.5)

    def forward(self, x: Tensor, members: slice) -> Tensor:
        weight, bias = _of(members, self.weight, self.bias)
        if weight.shape[-1] == 1:  # fuses with its neighbours when compiled, which a matmul does not
            return (x * weight.mT).sum(-1, keepdim=True) + bias
        if weight.shape[:2] == (1, 1):  # a compiled batch of one would copy each transposed operand
            return x.flatten(0, 2) @ weight.flatten(0, 2).to(x.dtype) + bias
        return x @ weight.to(x.dtype) + bias


class LayerNorm(nn.Module):
    def __init__(self, blueprint: Blueprint, members: int, width: int) -> None:
        super().__init__()
        self.gain = blueprint.constant(members, 1, width, value=1.0)
        self.bias = blueprint.constant(members, 1, width)

    def forward(self, x: Tensor, members: slice) -> Tensor:
        gain, bias = _of(members, self.gain, self.bias)
        return functional.layer_norm(x, x.shape[-1:]) * gain + bias


class Ensemble(nn.Module):
    """Independent ReLU networks on one input: [seeds, batch, inputs] -> [seeds, members, batch, outputs]."""

    # Set by the engine during an update. Inputs and outputs stay in float32: bfloat16's 8 bits cannot tell
    # neighbouring maze positions or neighbouring values apart.
    hidden_dtype = torch.float32

    def __init__(
        self, blueprint: Blueprint, inputs: int, hidden: Sequence[int], outputs: int, members: int, norm: bool = False
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Linear(blueprint, members, *sizes) for sizes in pairwise([inputs, *hidden]))
        self.norms = nn.ModuleList(LayerNorm(blueprint, members, width) for width in hidden if norm)
        self.head = Linear(blueprint, members, hidden[-1], outputs)

    def forward(self, *inputs: Tensor, members: slice = ALL) -> Tensor:
        x = torch.cat(inputs, -1).unsqueeze(1)
        last, norms = len(self.layers) - 1, list(self.norms)
        for depth, layer in enumerate(self.layers):
            x = layer(x, members)
            if norms:
                x = norms[depth](x, members)
            x = (x if depth == last else x.to(self.hidden_dtype)).relu()
        return self.head(x, members)


class MLP(Ensemble):
    """One network: [seeds, batch, inputs] -> [seeds, batch, outputs]."""

    def __init__(self, blueprint: Blueprint, inputs: int, hidden: Sequence[int], outputs: int) -> None:
        super().__init__(blueprint, inputs, hidden, outputs, members=1)

    def forward(self, *inputs: Tensor, members: slice = ALL) -> Tensor:
        return super().forward(*inputs, members=members).squeeze(1)


class Critics(Ensemble):
    """Value estimates: [seeds, batch, inputs] -> [seeds, members, batch]."""

    def __init__(
        self, blueprint: Blueprint, inputs: int, hidden: Sequence[int], members: int = 2, norm: bool = False
    ) -> None:
        super().__init__(blueprint, inputs, hidden, 1, members, norm)

    def forward(self, *inputs: Tensor, members: slice = ALL) -> Tensor:
        return super().forward(*inputs, members=members).squeeze(-1)


class Gaussians(nn.Module):
    """Ensemble means with a learned spread that does not depend on the input."""

    def __init__(
        self, blueprint: Blueprint, inputs: int, hidden: Sequence[int], outputs: int, members: int = 1
    ) -> None:
        super().__init__()
        self.mean = Ensemble(blueprint, inputs, hidden, outputs, members)
        self.log_std = blueprint.constant(members, 1, outputs)

    def log_prob(self, mean: Tensor, value: Tensor) -> Tensor:
        """The density of value [seeds, batch, outputs] around each member's mean: [seeds, members, batch]."""
        log_std = self.log_std.clamp(*LOG_STD_RANGE)
        return normal_log_prob((value.unsqueeze(1) - mean) * (-log_std).exp(), log_std)

    def sample(self, mean: Tensor, noise: Tensor) -> Tensor:
        return mean + self.log_std.clamp(*LOG_STD_RANGE).exp() * noise


class TanhGaussian(nn.Module):
    """SAC's policy: a Gaussian whose spread depends on the state, squashed into [-1, 1]."""

    def __init__(self, blueprint: Blueprint, hidden: Sequence[int]) -> None:
        super().__init__()
        self.network = MLP(blueprint, blueprint.observation_size, hidden, 2 * blueprint.action_size)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.network(observation).chunk(2, -1)
        return mean, log_std.clamp(-20, 2)

    def mode(self, observation: Tensor) -> Tensor:
        return self(observation)[0].tanh()

    def sample(self, observation: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Actions and log-densities from normal noise, [seeds, batch, actions] or [seeds, batch, n, actions]."""
        mean, log_std = (part.unsqueeze(2) if noise.ndim == 4 else part for part in self(observation))
        unsquashed = mean + log_std.exp() * noise
        log_slope = 2 * (math.log(2) - unsquashed - functional.softplus(-2 * unsquashed))
        return unsquashed.tanh(), normal_log_prob(noise, log_std) - log_slope.sum(-1)


class LogScalar(nn.Module):
    """One positive learned number per seed, such as a Lagrange multiplier: [seeds, 1]."""

    def __init__(self, blueprint: Blueprint, initial: float = 1.0) -> None:
        super().__init__()
        self.log = blueprint.constant(1, value=math.log(initial))

    def forward(self) -> Tensor:
        return self.log.exp()

    def entropy_loss(self, log_prob: Tensor, action: Tensor) -> Tensor:
        """SAC's rule for an entropy weight: it rises while the entropy is under minus the action size."""
        return -self.log * (log_prob.detach() - action.shape[-1])


def normal_log_prob(standardised: Tensor, log_std: Tensor) -> Tensor:
    return (-0.5 * standardised.square() - log_std - 0.5 * math.log(2 * math.pi)).sum(-1)


def frozen_copy(network: M) -> M:
    return copy.deepcopy(network).requires_grad_(False)
