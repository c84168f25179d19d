"""Settings that make small matmuls fast."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from cuorl_lightning.engine.learner import Precision

DTYPES = {"fp32": torch.float32, "tf32": torch.float32, "bf16": torch.bfloat16}
M_MXFAST, M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = 1, -1, -4, -8


def resolved(precision: Precision, device: torch.device) -> Precision:
    """`auto` takes TensorFloat-32 on a GPU, and bfloat16 on CPUs that have it natively."""
    if precision != "auto":
        return precision
    if device.type == "cuda":
        return "tf32"
    return "bf16" if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else "fp32"


@contextmanager
def no_collection() -> Iterator[None]:
    """An earlier fit's CUDA graphs lie in reference cycles, and freeing one during a capture breaks the capture."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@cache
def keep_freed_memory() -> None:
    """Otherwise glibc hands each activation back to the kernel, and faults it in again on the next update."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_ARENA_MAX, 1)  # a thread's own arena cannot keep a block of over 64 MB
        libc.mallopt(M_TRIM_THRESHOLD, 1 << 30)
        libc.mallopt(M_MXFAST, 0)  # else each large free sweeps up the small blocks of the last matmul call


@contextmanager
def fast_float32(precision: Precision = "fp32") -> Iterator[None]:
    """On a GPU, any precision but fp32 sends float32 matmuls to the tensor cores.

    On AMD CPUs they go to oneDNN, which is twice as fast as MKL there. That switch also permits bfloat16 arithmetic,
    but oneDNN does that only with AMX, so such CPUs are left alone.
    """
    cpu, gpu = torch.backends.mkldnn.matmul, torch.backends.cuda.matmul  # type: ignore[attr-defined]
    before = cpu.fp32_precision, gpu.fp32_precision
    if torch.cpu._is_avx512_bf16_supported() and not torch.cpu._is_amx_tile_supported():
        cpu.fp32_precision = "bf16"
    gpu.fp32_precision = "ieee" if precision == "fp32" else "tf32"
    try:
        yield
    finally:
        cpu.fp32_precision, gpu.fp32_precision = before
