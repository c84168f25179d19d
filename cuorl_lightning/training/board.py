"""What the callbacks of one run tell each other, so that none has to know another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cuorl_lightning.policy import Policy
from cuorl_lightning.training.journal import Snapshot
from cuorl_lightning.training.run_folder import RunFolder


class Delivery(NamedTuple):
    policy: Policy
    row: dict[str, Any]  # of results.json


@dataclass
class Board:
    folder: RunFolder | None = None  # where the results go
    resuming: bool = False  # whether a checkpoint is about to be loaded, so that no parent is needed
    metrics: list[str] = field(default_factory=list)  # what evaluations can read; the first ranks policies
    wanted: set[str] = field(default_factory=set)  # metrics that are needed at every evaluation, whatever they cost
    judged: dict[int, Snapshot] = field(default_factory=dict)  # per seed, what the latest readings are of
    evaluation_settings: dict[str, Any] = field(default_factory=dict)
    conclude: Callable[[], dict[int, Delivery]] | None = None
    on_snapshot: list[Callable[[int, Snapshot], None]] = field(default_factory=list)  # at each evaluation
    on_delivery: list[Callable[[int, Policy], None]] = field(default_factory=list)
