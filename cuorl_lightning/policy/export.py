"""A policy as one self-contained graph in raw units, checked against the original before it is kept."""

import json
import logging
from collections.abc import Callable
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


class _InFloat32(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observation: Tensor, goal: Tensor | None = None) -> Tensor:
        return self.policy(observation, goal).float()


def export_policy(policy: Policy, path: Path | str) -> float:
    """Writes `.onnx` or `.pt2`, and returns the largest difference found, as a share of the action range."""
    path = Path(path)
    writer = {".onnx": _write_onnx, ".pt2": _write_pt2}.get(path.suffix.lower())
    if writer is None:
        raise UserError(f"{path} must end in .onnx or .pt2.")
    observation, action = policy.spaces.observation, policy.spaces.action
    noise = torch.randn(256, observation.size, generator=torch.Generator().manual_seed(0))
    observations = (observation.centre + observation.spread.nan_to_num(posinf=0) * noise).float()
    graph = _InFloat32(policy)
    inputs = {"observation": observations} | ({"goal": observations.roll(1, 0)} if policy.agent.takes_goal else {})
    batch = {0: torch.export.Dim("batch")}
    program = torch.export.export(graph, tuple(inputs.values()), dynamic_shapes=[batch] * len(inputs))
    metadata = {
        "observation_names": json.dumps(_names(observation, "obs")),
        "action_names": json.dumps(_names(action, "action")),
        "observation_keys": json.dumps(observation.keys),
    }
    with atomic(path) as draft:
        act = writer(program, draft, list(inputs), metadata)
        ranges = torch.maximum((action.high - action.low).float(), _float32_step(action) / TOLERANCE).numpy()
        actions = np.concatenate([act([each[rows] for each in inputs.values()]) for rows in (slice(1), slice(1, None))])
        errors = (np.abs(actions - graph(**inputs).numpy()) / ranges).max(1)
        # Dual POR jumps where its two goals tie in value, so rounding may rightly change a rare row.
        if not np.quantile(errors, 0.98) <= TOLERANCE:
            raise UserError(f"The exported graph differs from the policy by {errors.max():.2g}; nothing was written.")
    return float(errors.max())


def unresolved_columns(policy: Policy) -> list[str]:
    """A warning for each column that varies too little beside its offset for a graph in float32."""
    return [
        f"float32 holds {name} only to {float(step):.2g}, and it varies by about {float(spread):.2g}. Subtract its "
        f"offset of {float(centre):.10g} from the log and in deployment, or use Policy.act, which works in float64."
        for space, stem in ((policy.spaces.observation, "obs"), (policy.spaces.action, "action"))
        for name, step, spread, centre in zip(
            _names(space, stem), _float32_step(space), space.spread, space.centre, strict=True
        )
        if step > COARSE * spread and space.centre.dtype == torch.float64
    ]


def _float32_step(space: Space) -> Tensor:
    return torch.from_numpy(np.spacing(space.centre.abs().float().numpy()))


def _names(space: Space, stem: str) -> list[str]:
    return list(space.names) or [f"{stem}_{index}" for index in range(space.size)]


def _write_onnx(program: torch.export.ExportedProgram, path: Path, inputs: list[str], metadata: dict[str, str]) -> Act:
    import onnxruntime

    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    options: dict[str, Any] = {"input_names": inputs, "output_names": ["action"], "opset_version": 18}
    onnx = torch.onnx.export(program, **options, dynamic_shapes=[{0: "batch"}] * len(inputs), verbose=False)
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
    return lambda tensors: module(*tensors).numpy()
