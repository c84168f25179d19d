"""Joins datasets into one whose episodes remember where they came from."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from cuorl_lightning.data import choices
from cuorl_lightning.data.dataset import EPISODE_FIELDS, ROW_FIELDS, Dataset, starts_of
from cuorl_lightning.data.memory import require_memory
from cuorl_lightning.data.origin import Origin, listing
from cuorl_lightning.data.pairing import pair
from cuorl_lightning.errors import UserError


def mix(datasets: Iterable[Dataset], by_name: bool = True) -> Dataset:
    """Concatenates datasets. Those that come from a generator are freed while they are copied."""
    parts: list[dict[str, Any]] = []
    for part in map(dict, map(vars, datasets)):
        parts.append(part)
        _require_same_layout(parts[0], part)
        for array, field in (("states", "observation_names"), ("actions", "action_names")) if by_name else ():
            _pair_columns(parts, array, field)
        rows = sum(len(part["rewards"]) for part in parts)
        require_memory(rows, part["states"].shape[1], part["actions"].shape[1], Origin("The mix"))
    if not parts:
        raise UserError("The list of data sources is empty.")
    if len(parts) == 1:
        return Dataset(**parts[0])

    _join_choices(parts)
    labels = _unique([label for part in parts for label in part["sources"]])
    offsets = starts_of(np.array([len(part["sources"]) for part in parts]))
    notes: list[str] = []
    for part, first, last in zip(parts, offsets, offsets[1:], strict=False):
        notes += [f"{labels[first]}: {note}" if last == first + 1 else note for note in part["notes"]]
        part["episode_sources"] = part["episode_sources"] + first
    for field in ("observation_names", "action_names"):
        names = {part[field] for part in parts}
        if len(names) > 1:
            notes.append(f"The sources do not all have the same {field.replace('_', ' ')}; columns go by position.")
        parts[0][field] = next((part[field] for part in parts if part[field]), ())
    stated = {field: _agreed(parts, field, notes) for field in ("env", "reference_returns")}
    stated |= _for_verdicts(parts)
    arrays = _drain_states(parts) | {field: _drain(parts, field) for field in (*ROW_FIELDS, *EPISODE_FIELDS)}
    if parts[0]["discrete"]:
        choices.require_few(arrays["actions"], Origin("The mix"))
    stated["rewarded"] = all(part["rewarded"] for part in parts)
    if not stated["rewarded"] and any(part["rewarded"] for part in parts):
        arrays["rewards"][:] = arrays["episode_returns"][:] = 0
        notes.append("Some of the sources have no rewards, so the mix has none.")
    starts = starts_of(np.concatenate([np.diff(part["episode_starts"]) for part in parts]))
    stated["accounts"] = tuple(account for part in parts for account in part["accounts"])
    parts[0].update(stated | arrays, episode_starts=starts, sources=labels, notes=tuple(notes))
    return Dataset(**parts[0])


def _require_same_layout(first: dict[str, Any], other: dict[str, Any]) -> None:
    def layout(part: dict[str, Any]) -> str:
        keys = f" ({listing(part['observation_keys'])})" if part["observation_keys"] else ""
        return f"{part['states'].shape[1]} observation values{keys} and {part['actions'].shape[1]} action values"

    sizes_differ = any(first[field].shape[1] != other[field].shape[1] for field in ("states", "actions"))
    if sizes_differ or first["observation_keys"] != other["observation_keys"]:
        raise UserError(
            f"Cannot mix {first['sources'][0]}, which has {layout(first)}, "
            f"with {other['sources'][0]}, which has {layout(other)}."
        )
    computed = [set(part["observation_names"]) if part["formulas"] else None for part in (first, other)]
    if computed[0] != computed[1]:
        raise UserError(
            f"Cannot mix {first['sources'][0]} with {other['sources'][0]}: a policy computes its observations in one "
            "way, so all sources need the same expressions."
        )


def _pair_columns(parts: list[dict[str, Any]], array: str, field: str) -> None:
    """Gives the last part the column order of the first one that names its columns."""
    last = parts[-1]
    first = next((part for part in parts if part[field]), last)
    if not last[field] or last[field] == first[field]:
        return
    if (order := pair(first[field], last[field])) is None:
        raise UserError(
            f"Cannot mix {first['sources'][0]}, which has {listing(first[field])}, with {last['sources'][0]}, which "
            f"has {listing(last[field])}: the columns cannot be paired by name. Give them the same names."
        )
    last[array], last[field] = last[array].take(order, axis=1), first[field]
    if array == "actions" and last["action_labels"]:
        last["action_labels"] = tuple(last["action_labels"][place] for place in order)


def _join_choices(parts: list[dict[str, Any]]) -> None:
    """A source may hold too few of the choices to be known as discrete by itself."""
    if not any(part["discrete"] for part in parts):
        return
    labels = choices.joined_labels([part["action_labels"] for part in parts], [part["sources"][0] for part in parts])
    for part in parts:
        if not part["discrete"] and not choices.whole_columns(part["actions"]).all():
            raise UserError(f"Cannot mix discrete actions with those of {part['sources'][0]}, which are amounts.")
        actions = choices.renumbered(part["actions"], part["action_labels"], labels)
        part.update(actions=actions, action_labels=labels, discrete=True)


def _for_verdicts(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """The tags and the reward's formula that all parts share, and each part's baseline."""
    names = [name for name in parts[0]["tags"] if all(name in part["tags"] for part in parts)]
    formulas = {part["reward_formula"] for part in parts}
    masks = [np.ones(len(part["rewards"]), bool) if part["baseline"] is None else part["baseline"] for part in parts]
    return {
        "tags": {name: np.concatenate([part["tags"][name] for part in parts]) for name in names},
        "reward_formula": formulas.pop() if len(formulas) == 1 else None,
        "baseline": np.concatenate(masks) if any(part["baseline"] is not None for part in parts) else None,
    }


def _agreed(parts: list[dict[str, Any]], field: str, notes: list[str]) -> Any:
    stated = [part[field] for part in parts if part[field] is not None]
    names = [getattr(value, "id", value) for value in stated]
    specs = [value for value in stated if isinstance(value, EnvSpec)]  # a spec agrees with its own bare id
    if len(set(names)) > 1 or any(spec != specs[0] for spec in specs):
        notes.append(f"The sources disagree on {field} ({listing(names)}), so the mix has none.")
        return None
    return next(iter(specs or stated), None)


def _drain(parts: list[dict[str, Any]], field: str) -> np.ndarray:
    """Concatenates one field, letting go of each piece as soon as it is copied."""
    starts = starts_of(np.array([len(part[field]) for part in parts]))
    joined = np.empty((starts[-1], *parts[0][field].shape[1:]), np.result_type(*(part[field] for part in parts)))
    for part, start, end in zip(parts, starts, starts[1:], strict=False):
        joined[start:end] = part.pop(field)
    return joined


def _drain_states(parts: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """Like `_drain`, but every part's rows go first, and then every part's extra states."""
    rows = starts_of(np.array([len(part["next_state"]) for part in parts]))
    extras = rows[-1] + starts_of(np.array([len(part["states"]) - len(part["next_state"]) for part in parts]))
    states = np.empty((extras[-1], parts[0]["states"].shape[1]), np.result_type(*(part["states"] for part in parts)))
    for index, part in enumerate(parts):
        places = np.r_[rows[index] : rows[index + 1], extras[index] : extras[index + 1]]
        states[places] = part.pop("states")
        part["next_state"] = places[part["next_state"]]
    return {"states": states, "next_state": _drain(parts, "next_state")}


def _unique(labels: Sequence[str]) -> tuple[str, ...]:
    unique: list[str] = []
    for label in labels:
        candidate, number = label, 1
        while candidate in unique:
            number += 1
            candidate = f"{label}-{number}"
        unique.append(candidate)
    return tuple(unique)
