"""Sharing work between DDP processes. With one process each function is the identity."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, distributed
from torch.distributed import _functional_collectives as collectives


def ranks() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def sum_over_ranks(tensor: Tensor) -> Tensor:
    """An all-reduce that can be traced and compiled."""
    if ranks() == 1:
        return tensor
    assert distributed.group.WORLD is not None
    return collectives.wait_tensor(collectives.all_reduce(tensor, "sum", distributed.group.WORLD))


def mean_over_ranks(tensor: Tensor) -> Tensor:
    return tensor if ranks() == 1 else sum_over_ranks(tensor) / ranks()


def my_share[T](jobs: Sequence[T]) -> Sequence[T]:
    return jobs[len(jobs) * rank() // ranks() : len(jobs) * (rank() + 1) // ranks()]


def join_shares[T](results: list[T]) -> list[T]:
    """Every rank's results for `my_share`, in the jobs' order."""
    if ranks() == 1:
        return results
    shares: list[Any] = [None] * ranks()
    distributed.all_gather_object(shares, results)
    return [result for share in shares for result in share]
