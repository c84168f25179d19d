"""Observations that are computed from raw tags, so that a deployed policy computes them itself."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

Tree = Sequence[Any]  # ("column", index), ("number", value), or an operator and its operands' trees


def _truth(test: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """As 1 or 0, and unknown where an operand is."""

    def answer(*operands: Tensor) -> Tensor:
        return test(*operands).to(operands[0].dtype) + 0 * sum(operands)

    return answer


def _in_float32(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Not every ONNX runtime has these in float64."""
    return lambda x: function(x.float()).to(x.dtype)


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "negate": operator.neg,
    "pow": torch.pow,
    "ln": _in_float32(torch.log),
    "log10": _in_float32(lambda x: x.log() / math.log(10)),
    "least": lambda *operands: reduce(torch.minimum, operands),
    "greatest": lambda *operands: reduce(torch.maximum, operands),
    **{name: getattr(torch, name) for name in ("abs", "sqrt", "exp")},
    **{name: _in_float32(getattr(torch, name)) for name in ("sin", "cos")},
    "<": _truth(operator.lt),
    "<=": _truth(operator.le),
    "=": _truth(operator.eq),
    "not": _truth(lambda x: x == 0),
    "and": _truth(lambda a, b: (a != 0) & (b != 0)),
    "or": _truth(lambda a, b: (a != 0) | (b != 0)),
    "if": lambda test, yes, no: torch.where(test != 0, yes, no) + 0 * test,
}


@dataclass(frozen=True)
class Formulas:
    inputs: tuple[str, ...]  # the raw tags
    trees: tuple[Tree, ...]  # one per observation column
    usual: tuple[float, ...] = ()  # each input's median in the log

    def __call__(self, raw: Tensor) -> Tensor:
        """[..., inputs] -> [..., observation]."""

        def value(tree: Tree) -> Tensor:
            kind, *operands = tree
            if kind == "column":
                return raw[..., operands[0]]
            if kind == "number":
                return torch.full_like(raw[..., 0], operands[0])
            return OPERATORS[kind](*map(value, operands))

        return torch.stack([value(tree) for tree in self.trees], -1)

    def inputs_like(self, observations: Tensor) -> Tensor:
        """Plausible inputs: a tag that is also an observation varies as that does, and any other is at its median."""
        plain = {tree[1]: place for place, tree in enumerate(self.trees) if tree[0] == "column"}
        usual = observations.new_tensor(self.usual).expand(len(observations), -1)
        return torch.stack(
            [observations[:, plain[i]] if i in plain else usual[:, i] for i in range(len(self.inputs))], 1
        )

    def float32_steps(self) -> Tensor:
        """How far each observation moves when a usual input moves to the next float32: [inputs, observation]."""
        usual = torch.tensor(self.usual, dtype=torch.float64)
        steps = torch.from_numpy(np.spacing(usual.abs().float().numpy()))
        return (self(usual + steps.diag()) - self(usual)).abs().nan_to_num()

    def stored(self) -> dict[str, Any]:
        return asdict(self)
