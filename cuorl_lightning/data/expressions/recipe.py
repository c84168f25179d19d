"""Which of a table's columns to read, and what to compute from them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from cuorl_lightning.data import columns
from cuorl_lightning.data.expressions.parsing import Expression, parse
from cuorl_lightning.data.expressions.translation import Tree, translate
from cuorl_lightning.data.options import ReadOptions
from cuorl_lightning.data.origin import Origin

_SQL = re.compile(r'["+^<>=]|\w\(|\w[*/]\w| [-*/] |^-')


@dataclass(frozen=True)
class Recipe:
    """The origin's observations are raw tags. Its "tags" and "labels" are what else is needed, as numbers and text."""

    origin: Origin
    where: Expression | None
    baseline: Expression | None
    reward: Expression | None
    observations: tuple[Expression, ...]  # one per column if any is computed, and else none
    formulas: tuple[Tree, ...]

    @classmethod
    def of(cls, names: Sequence[str], options: ReadOptions, origin: Origin) -> Self:
        texts = {"condition": options.where, "baseline": options.baseline, "reward": options.reward}
        where, baseline, reward = (
            None if text is None else parse(text, role, names, origin) for role, text in texts.items()
        )
        for condition in filter(None, (where, baseline)):
            if any(reference.shift for reference in condition.references):
                raise condition.origin.error("only the row's own cells can decide whether it is kept.")
        mapped = columns.patterns(options, origin)
        if reward and mapped.get("rewards"):
            raise origin.error("the reward is both an expression and a column in the map. Take one of them out.")
        observations = _observations(names, options, origin)
        inputs = list(dict.fromkeys(reference.column for each in observations for reference in each.references))
        formulas = tuple(translate(each, [(name, 0) for name in inputs]) for each in observations)
        mapped |= ({"observations": inputs} if inputs else {}) | ({"rewards": []} if reward else {})
        origin = columns.resolve(names, replace(options, columns=mapped), origin)
        origin = _with_others(origin, names, [where, baseline, reward])
        return cls(origin, where, baseline, reward, observations, formulas)

    @property
    def uses_dates(self) -> bool:
        expressions = filter(None, (self.where, self.baseline, self.reward))
        references = [reference for each in expressions for reference in each.references]
        return any(use == "text" and name in self.origin.columns.get("time", ())[:1] for name, _, use in references)


def _observations(names: Sequence[str], options: ReadOptions, origin: Origin) -> tuple[Expression, ...]:
    mapped = columns.patterns(options, origin)
    entries = mapped.get("observations", ())
    computed = [entry for entry in entries if _is_computed(entry, names)]
    if not computed:
        return ()
    texts = []
    for entry in entries:
        if entry in computed:
            texts.append(str(entry))
        else:
            alone = replace(options, columns=mapped | {"observations": [entry], "next_observations": []})
            texts += columns.resolve(names, alone, origin).columns["observations"]
    return tuple(parse(text, "observation", names, origin) for text in dict.fromkeys(texts))


def _is_computed(entry: str | int, names: Sequence[str]) -> bool:
    """What fits no column and has no mark of SQL is a misspelt name or pattern."""
    return isinstance(entry, str) and not columns.expand(entry, names, names) and bool(_SQL.search(entry))


def _with_others(origin: Origin, names: Sequence[str], expressions: Sequence[Expression | None]) -> Origin:
    found = dict(origin.columns)
    numbers, dates = [*found["observations"], *found["actions"]], found.get("time", ())[:1]
    for name, _, use in (reference for each in expressions if each for reference in each.references):
        if names.count(name) > 1:
            raise origin.error(f"the column {name!r} appears more than once.")
        field = "tags" if use == "number" else "labels"
        if name not in (*{"number": numbers, "text": dates}.get(use, ()), *found.get(field, ())):
            found[field] = [*found.get(field, ()), name]
    used = {name for chosen in found.values() for name in chosen}
    return replace(origin, columns=found, unused=[name for name in origin.unused if name not in used])
