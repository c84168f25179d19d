"""Turns an update into machine code: gradients, all-reduce, Adam and targets in one graph."""

import logging
import platform
import shutil
import sysconfig
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx

from cuorl_lightning.engine.learner import Update
from cuorl_lightning.engine.ranks import ranks

Kernel = Callable[..., object]  # takes the learner's state, then the batch's columns


def missing_compiler(device: torch.device) -> str | None:
    from torch._inductor import config

    if not any(name and shutil.which(name) for name in config.cpp.cxx):
        return "no C++ compiler was found"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Python's C headers are not installed"
    if device.type not in ("cpu", "cuda"):
        return f"{device.type} devices have no compiled path"
    return None


def trace(update: Update, state: dict[str, Tensor], columns: dict[str, Tensor], phase: int) -> GraphModule:
    """Tracing runs on tensors without values, so a graph break or a host sync is an error here, not a slowdown."""
    learning = {name for name, parameter in update.named_parameters() if parameter.requires_grad}

    def flat_update(*tensors: Tensor) -> tuple[()]:
        batch = dict(zip(columns, tensors[len(state) :], strict=True))
        torch.func.functional_call(update, dict(zip(state, tensors, strict=False)), (batch, phase))
        return ()

    inputs = [tensor.detach().requires_grad_(name in learning) for name, tensor in state.items()]
    graph = make_fx(flat_update, tracing_mode="fake")(*inputs, *columns.values())
    graph.graph.eliminate_dead_code()
    return graph


def compile_graph(graph: GraphModule, inputs: Sequence[Tensor], threads: int) -> Kernel:
    from torch import _inductor
    from torch._inductor.exc import InductorError
    from torch._inductor.utils import fresh_cache

    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # it misses CUDA on a machine with no GPU
    # The C++ wrapper releases the GIL for a whole update, which lets seeds run side by side in threads.
    options = {"cpp.threads": threads, "size_asserts": False, "cpp_wrapper": inputs[0].is_cpu and ranks() == 1}
    if platform.machine() == "x86_64":  # any compiler that builds the update knows AVX, and a trial takes seconds
        options["cpp.vec_isa_ok"] = True
    build = partial(
        _inductor.standalone_compile,
        graph,
        list(inputs),
        dynamic_shapes="from_example_inputs",
        options={"config_patches": options},
    )
    with torch.no_grad():
        try:
            return build()
        except (InductorError, ImportError):  # a kill or a full disk can leave half a library in the cache
            with fresh_cache(delete=False):
                return build()
