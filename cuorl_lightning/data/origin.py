"""How messages name a place in the user's data."""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from cuorl_lightning.errors import UserError


@dataclass(frozen=True)
class Origin:
    name: str = "arrays"
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the source's own names for each field
    row: Callable[[int], str] = "row {}".format
    unused: Sequence[str] = ()  # the source's other columns
    dates: Sequence[str] = ()  # the columns that hold dates, whatever their names
    detected: Collection[str] = ()  # the fields that no map names

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.name}: {problem}")

    def way_out(self, field: str) -> str:
        """A sentence to add to a refusal, if the column may only have the name of a flag or a step."""
        optional = field in self.detected and not field.endswith(("observations", "actions", "rewards"))
        return f" If that column means something else, ignore it with the column map {{{field}: []}}." * optional

    def column(self, field: str) -> str:
        return listing(self.columns.get(field, [field]), limit=3)

    def names(self, field: str, width: int) -> tuple[str, ...]:
        """One name per column, or none if the source does not name them."""
        names = tuple(self.columns.get(field, ()))
        return names if len(names) == width and names != (field,) else ()

    def cell(self, field: str, row: int, index: int = 0, width: int = 1) -> str:
        return f"{self.label(field, index, width)}, {self.row(row)}"

    def label(self, field: str, index: int, width: int) -> str:
        names = self.columns.get(field, [field])
        return repr(names[index]) if len(names) == width or field == "time" else f"{self.column(field)} column {index}"


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence to add to a message, if one of the names is close."""
    spellings = {each.casefold(): each for each in names}
    close = difflib.get_close_matches(name.casefold(), spellings, 1)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""


def listing(names: Iterable[object], limit: int = 12) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" if len(shown) > limit else "")
