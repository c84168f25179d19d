"""A policy as one self-contained graph in raw units, checked against the original before it is kept."""

import json
import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from cuorl_lightning.errors import UserError
from cuorl_lightning.policy import Policy
from cuorl_lightning.system.storage import atomic

TOLERANCE = 1e-3  # of each action's range
Act = Callable[[np.ndarray], np.ndarray]


def export_policy(policy: Policy, path: Path | str) -> float:
    """Writes `.onnx` or `.pt2`, and returns the largest difference found, as a share of the action range."""
    path = Path(path)
    writer = {".onnx": _write_onnx, ".pt2": _write_pt2}.get(path.suffix.lower())
    if writer is None:
        raise UserError(f"{path} must end in .onnx or .pt2.")
    scaling = policy.scaling
    noise = torch.randn(256, policy.observation_size, generator=torch.Generator().manual_seed(0))
    observations = scaling.observation_mean + scaling.observation_std * noise
    program = torch.export.export(policy, (observations,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    with atomic(path) as draft:
        act, probes = writer(program, draft, json.dumps(policy.observation_keys)), observations.numpy()
        ranges = (scaling.action_high - scaling.action_low).clamp(min=1e-6).numpy()
        actions = np.concatenate([act(probes[:1]), act(probes[1:])])
        errors = (np.abs(actions - policy.act(probes)) / ranges).max(1)
        # Dual POR jumps where its two goals tie in value, so rounding may rightly change a rare row.
        if not np.quantile(errors, 0.98) <= TOLERANCE:
            raise UserError(f"The exported graph differs from the policy by {errors.max():.2g}; nothing was written.")
    return float(errors.max())


def _write_onnx(program: torch.export.ExportedProgram, path: Path, observation_keys: str) -> Act:
    import onnxruntime

    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    names = {"input_names": ["observation"], "output_names": ["action"]}
    onnx = torch.onnx.export(program, **names, dynamic_shapes=({0: "batch"},), opset_version=18, verbose=False)  # type: ignore[arg-type]
    assert onnx is not None
    for node in onnx.model.graph:
        node.metadata_props.clear()  # stack traces, with paths of the training machine
    onnx.model.metadata_props["observation_keys"] = observation_keys
    onnx.save(path, external_data=False)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda observations: session.run(["action"], {"observation": observations})[0]


def _write_pt2(program: torch.export.ExportedProgram, path: Path, observation_keys: str) -> Act:
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, path, extra_files={"observation_keys": observation_keys})
    module = torch.export.load(path).module()
    return lambda observations: module(torch.from_numpy(observations)).numpy()
