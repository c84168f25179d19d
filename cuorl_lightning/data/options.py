"""The user's choices about how a source is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Literal, get_args

from cuorl_lightning.errors import UserError

ColumnMap = Mapping[str, str | int | Sequence[str | int]]
ActionKind = Literal["auto", "continuous", "discrete"]
FailedReadings = Literal["auto", "keep", "drop"]
RULES = 2
TIME_KEYS = ("time_day_first", "time_month_first", "time")  # the first two also settle the order in dates


@dataclass(frozen=True)
class ReadOptions:
    """See `sources.load` for what each means."""

    columns: ColumnMap | None = None
    observation_keys: Sequence[str] | None = None
    actions: ActionKind = "auto"
    failed_readings: FailedReadings = "auto"
    rules: int = RULES
    reward: str | None = None
    where: str | None = None
    baseline: str | None = None

    def __post_init__(self) -> None:
        choices = {"actions": get_args(ActionKind), "failed_readings": get_args(FailedReadings), "rules": (1, RULES)}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise UserError(f"{name} must be one of {', '.join(map(str, allowed))}, not {value!r}.")

    @property
    def time_key(self) -> str | None:
        """The key under which the column map names the time."""
        return next((key for key in TIME_KEYS if key in (self.columns or ())), None)

    @property
    def first_rules(self) -> bool:
        """Whether to give the very arrays that release 0.4.0 gave, which its stored runs need in order to resume."""
        return self.rules == 1


READING = ("source", *(field.name for field in fields(ReadOptions)))  # the arguments of `sources.load`
