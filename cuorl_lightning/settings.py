"""Classes whose annotated fields are their constructor, their config keys and their range checks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, cast, dataclass_transform, get_args

from cuorl_lightning.errors import UserError


@dataclass(frozen=True)
class Limit:
    wording: str
    holds: Callable[[Any], bool]

    def __repr__(self) -> str:  # shown by --help
        return self.wording


Count = Annotated[int, Limit("at least 1", lambda value: value >= 1)]
Positive = Annotated[float, Limit("above 0", lambda value: 0 < value < math.inf)]
PositiveOrNone = Annotated[float | None, Limit("above 0, or null", lambda value: value is None or value > 0)]
NonNegative = Annotated[float, Limit("0 or more", lambda value: 0 <= value < math.inf)]
Fraction = Annotated[float, Limit("between 0 and 1", lambda value: 0 <= value <= 1)]
Lengths = Annotated[tuple[float, ...], Limit("a list of lengths above 0", lambda value: min(value, default=1) > 0)]
Widths = Annotated[tuple[int, ...], Limit("a list of layer widths", lambda value: min(value, default=0) >= 1)]
PositiveOrAuto = Annotated[float | Literal["auto"], *get_args(Positive)[1:]]
NonNegativeOrAuto = Annotated[float | Literal["auto"], *get_args(NonNegative)[1:]]
FractionOrAuto = Annotated[float | Literal["auto"], *get_args(Fraction)[1:]]
LengthsOrAuto = Annotated[tuple[float, ...] | Literal["auto"], *get_args(Lengths)[1:]]


def settled[T](value: T | Literal["auto"]) -> T:
    """A setting once the data has had its say."""
    assert value != "auto"
    return cast(T, value)


@dataclass_transform(kw_only_default=True, eq_default=False)
class Settings:
    """Makes each subclass a keyword-only dataclass. List it before Lightning's base classes."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(cls, eq=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__init__()
        for field in fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            for limit in getattr(field.type, "__metadata__", ()):
                if isinstance(limit, Limit) and value != "auto" and not limit.holds(value):
                    raise UserError(f"{type(self).__name__}: {field.name} must be {limit.wording}, not {value}.")

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
