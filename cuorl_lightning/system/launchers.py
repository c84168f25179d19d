"""What torchrun and SLURM leave in the environment. Child processes inherit it, whether or not they are ranks."""

import os
from collections.abc import Mapping

FIRST_RANK = "CUORL_FIRST_RANK"  # the id of the process from which Lightning starts a node's other ranks
RANK_VARIABLES = (
    *("RANK", "LOCAL_RANK", "GROUP_RANK", "NODE_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID"),
    *("SLURM_PROCID", "SLURM_NTASKS", "JSM_NAMESPACE_RANK", FIRST_RANK),
)


def without_rank(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in RANK_VARIABLES}


def forget_rank() -> None:
    """Makes this process, and those that it starts, a job of their own."""
    for name in RANK_VARIABLES:
        os.environ.pop(name, None)


def launched_processes() -> int | None:
    """How many processes a launcher started together with this one: 1 without a launcher, None if it does not say."""
    if "LOCAL_RANK" in os.environ or "JSM_NAMESPACE_RANK" in os.environ:
        return int(os.environ["WORLD_SIZE"]) if "WORLD_SIZE" in os.environ else None
    is_batch_script = os.environ.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in os.environ
    is_shell = os.environ.get("SLURM_JOB_NAME") in ("bash", "interactive")  # Lightning's convention
    return 1 if is_batch_script or is_shell else int(os.environ.get("SLURM_NTASKS") or 1)
