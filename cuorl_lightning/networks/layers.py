"""Layers whose weights have a leading [seeds, members] axis, so that one matmul serves a whole ensemble of agents."""

import copy
import math
from collections.abc import Sequence
from itertools import groupby, pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from cuorl_lightning.networks.blueprint import Blueprint

ALL = slice(None)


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
        self,
        blueprint: Blueprint,
        inputs: int,
        hidden: Sequence[int],
        outputs: int,
        members: int,
        norm: bool = False,
        wavelengths: Sequence[float] = (),
    ) -> None:
        """With `wavelengths`, the network sees sines and cosines of its inputs, which resolve finer detail."""
        super().__init__()
        self.wavelengths, inputs = wavelengths, inputs * (2 * len(wavelengths) or 1)
        self.layers = nn.ModuleList(Linear(blueprint, members, *sizes) for sizes in pairwise([inputs, *hidden]))
        self.norms = nn.ModuleList(LayerNorm(blueprint, members, width) for width in hidden if norm)
        self.head = Linear(blueprint, members, hidden[-1], outputs)

    def forward(self, *inputs: Tensor, members: slice = ALL) -> Tensor:
        x = torch.cat(inputs, -1).unsqueeze(1)
        if self.wavelengths:
            x = waves_of(x, self.wavelengths)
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
        self,
        blueprint: Blueprint,
        inputs: int,
        hidden: Sequence[int],
        members: int = 2,
        norm: bool = False,
        wavelengths: Sequence[float] = (),
    ) -> None:
        super().__init__(blueprint, inputs, hidden, 1, members, norm, wavelengths)

    def forward(self, *inputs: Tensor, members: slice = ALL) -> Tensor:
        return super().forward(*inputs, members=members).squeeze(-1)


class ChoiceCritics(Ensemble):
    """Values of discrete actions, with one output for each choice."""

    def each(self, observation: Tensor, members: slice = ALL) -> Tensor:
        """[seeds, members, batch, choices]."""
        return super().forward(observation, members=members)

    def forward(self, *inputs: Tensor, members: slice = ALL) -> Tensor:
        observation, action = inputs
        return (self.each(observation, members) * action.unsqueeze(1)).sum(-1)


def action_critics(blueprint: Blueprint, hidden: Sequence[int], norm: bool = False) -> Ensemble:
    """Two estimates of Q, for either kind of action: observation, action -> [seeds, members, batch]."""
    if blueprint.spaces.discrete:
        return ChoiceCritics(blueprint, blueprint.observation_size, hidden, blueprint.action_size, 2, norm)
    return Critics(blueprint, blueprint.observation_size + blueprint.action_size, hidden, norm=norm)


def waves_of(x: Tensor, wavelengths: Sequence[float]) -> Tensor:
    return torch.cat([wave(math.tau / length * x) for length in wavelengths for wave in (torch.sin, torch.cos)], -1)


def columns_of(x: Tensor, columns: Sequence[int]) -> Tensor:
    """One slice per run of neighbours, because a list as an index would put a constant from the host in the graph."""
    runs = ([column for _, column in run] for _, run in groupby(enumerate(columns), lambda pair: pair[1] - pair[0]))
    return torch.cat([x[..., :0], *(x[..., run[0] : run[-1] + 1] for run in runs)], -1)


def frozen_copy[M: nn.Module](network: M) -> M:
    return copy.deepcopy(network).requires_grad_(False)
