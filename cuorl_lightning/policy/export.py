"""A policy as one self-contained graph in raw units, checked against the original before it is kept."""

import json
import logging
from collections.abc import Callable
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cuorl_lightning.errors import UserError
from cuorl_lightning.policy import Policy
from cuorl_lightning.spaces import Space
from cuorl_lightning.system.storage import atomic

TOLERANCE = 1e-3  # of each action's range
COARSE = 1e-2  # of a column's spread
Act = Callable[[list[Tensor]], np.ndarray]


class _Graph(nn.Module):
    """Takes the named inputs in order, and gives float32."""

    def __init__(self, policy: Policy, inputs: list[str]) -> None:
        super().__init__()
        self.policy, self.inputs = policy, inputs

    def forward(self, *tensors: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        result = self.policy(**dict(zip(self.inputs, tensors, strict=True)))
        return result.float() if isinstance(result, Tensor) else (result[0].float(), result[1])


def export_policy(policy: Policy, path: Path | str) -> float:
    """Writes `.onnx` or `.pt2`, and returns the largest difference found, as a share of the action range."""
    path = Path(path)
    writer = {".onnx": _write_onnx, ".pt2": _write_pt2}.get(path.suffix.lower())
    if writer is None:
        raise UserError(f"{path} must end in .onnx or .pt2.")
    spaces, action, inputs = policy.spaces, policy.spaces.action, _probes(policy)
    graph, batch = _Graph(policy, list(inputs)), {0: torch.export.Dim("batch")}
    program = torch.export.export(graph, tuple(inputs.values()), dynamic_shapes=[(batch,) * len(inputs)])
    metadata = {
        "observation_names": json.dumps(_names(spaces.input_names, spaces.input_size, "obs")),
        "action_names": json.dumps(_names(action.names, action.size, "action")),
        "action_kind": action.kind,
        "action_labels": json.dumps(action.labels),
        "observation_keys": json.dumps(spaces.observation.keys),
    }
    with atomic(path) as draft:
        act = writer(program, draft, list(inputs), metadata)
        ranges = torch.maximum((action.high - action.low).float(), _float32_step(action) / TOLERANCE).numpy()
        actions = np.concatenate([act([each[rows] for each in inputs.values()]) for rows in (slice(1), slice(1, None))])
        errors = (np.abs(actions - _action_in(graph(*inputs.values()))) / ranges).max(1)
        # Dual POR jumps where its two goals tie in value, so rounding may rightly change a rare row.
        if not np.quantile(errors, 0.98) <= TOLERANCE:
            raise UserError(f"The exported graph differs from the policy by {errors.max():.2g}; nothing was written.")
    return float(errors.max())


def _probes(policy: Policy) -> dict[str, Tensor]:
    """Inputs like those of the log, by their names in the graph."""
    spaces, generator = policy.spaces, torch.Generator().manual_seed(0)

    def like(space: Space) -> Tensor:
        return (
            space.centre + space.spread.nan_to_num(posinf=0) * torch.randn(256, space.size, generator=generator)
        ).float()

    def observations() -> Tensor:
        return spaces.formulas.inputs_like(like(spaces.observation)) if spaces.formulas else like(spaces.observation)

    inputs = {"observation": observations()}
    if policy.agent.takes_goal:
        inputs["goal"] = observations()
    if policy.memory_size:
        inputs["last_action"] = like(spaces.action)
        _, memory = policy(observations(), None, inputs["last_action"], torch.zeros(256, policy.memory_size))
        inputs["memory"] = memory * (torch.arange(256) % 2)[:, None]
    return inputs


def _action_in(result: Tensor | tuple[Tensor, Tensor]) -> np.ndarray:
    return (result if isinstance(result, Tensor) else result[0]).numpy()


def unresolved_columns(policy: Policy) -> list[str]:
    """A warning for each column that varies too little beside its offset for a graph in float32."""
    spaces, coarse = policy.spaces, list[tuple[str, float]]()
    plain = [(spaces.action, "action")]
    if formulas := spaces.formulas:
        lost = (formulas.float32_steps() > COARSE * spaces.observation.spread).any(1)
        coarse += compress(zip(formulas.inputs, formulas.usual, strict=True), lost)
    else:
        plain.insert(0, (spaces.observation, "obs"))
    for space, stem in plain:
        lost = (_float32_step(space) > COARSE * space.spread) & (space.centre.dtype == torch.float64)
        coarse += compress(zip(_names(space.names, space.size, stem), space.centre.tolist(), strict=True), lost)
    return [
        f"float32 cannot resolve how {name} varies around its offset of {offset:.10g}. Subtract that from the log and "
        "in deployment, or use Policy.act, which works in float64."
        for name, offset in coarse
    ]


def _float32_step(space: Space) -> Tensor:
    return torch.from_numpy(np.spacing(space.centre.abs().float().numpy()))


def _names(names: tuple[str, ...], size: int, stem: str) -> list[str]:
    return list(names) or [f"{stem}_{index}" for index in range(size)]


def _write_onnx(program: torch.export.ExportedProgram, path: Path, inputs: list[str], metadata: dict[str, str]) -> Act:
    import onnxruntime

    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    outputs = ["action", "next_memory"] if "memory" in inputs else ["action"]
    options: dict[str, Any] = {"input_names": inputs, "output_names": outputs, "opset_version": 18}
    onnx = torch.onnx.export(program, **options, dynamic_shapes=[({0: "batch"},) * len(inputs)], verbose=False)
    assert onnx is not None
    for node in onnx.model.graph:
        node.metadata_props.clear()  # stack traces, with paths of the training machine
    onnx.model.metadata_props.update(metadata)
    onnx.save(path, external_data=False)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda tensors: session.run(["action"], dict(zip(inputs, map(np.asarray, tensors), strict=True)))[0]


def _write_pt2(program: torch.export.ExportedProgram, path: Path, inputs: list[str], metadata: dict[str, str]) -> Act:
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, path, extra_files=metadata)
    module = torch.export.load(path).module()
    return lambda tensors: _action_in(module(*tensors))
