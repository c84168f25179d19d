"""Turns rows into checked episodes. Every reader ends here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from cuorl_lightning.data import antmaze, borders, checks
from cuorl_lightning.data.dataset import Dataset, starts_of
from cuorl_lightning.data.memory import blocks, require_memory
from cuorl_lightning.data.observations import Joined, choose_keys, join
from cuorl_lightning.data.origin import Origin

_FLAGS = ("terminated", "truncated", "done")


def from_arrays(
    observations: Any,
    actions: Any,
    rewards: Any,
    terminated: Any = None,
    truncated: Any = None,
    next_observations: Any = None,
    episode: Any = None,
    *,
    done: Any = None,
    step: Any = None,
    observation_keys: Sequence[str] | None = None,
    env: str | EnvSpec | None = None,
    reference_returns: tuple[float, float] | None = None,
    name: str | Origin = "arrays",
    copy: bool = True,
) -> Dataset:
    """Builds a dataset from arrays with one row per step.

    Args:
        observations: [rows, n], or a dict of such arrays.
        actions: [rows, m], continuous, in any units.
        rewards: [rows].
        terminated: True where the task itself ended, so that nothing follows.
        truncated: True where the episode was cut short, as by a time limit.
        next_observations: Like `observations`. By default, the following row of the same episode.
        episode: An id per row, numbers or text. Episodes may be interleaved.
        done: True where the episode ended for either reason; stands in for a missing flag.
        step: Orders the rows within each `episode`. Without ids, an episode starts wherever it falls.
        observation_keys: The entries of dict observations to use, in order. By default all, alphabetically.
        env: The environment in which policies are evaluated.
        reference_returns: The returns that score 0 and 100.
        name: What messages call this data.
        copy: If false, float32 inputs may be reused and overwritten.
    """
    origin = Origin(name) if isinstance(name, str) else name
    keys = choose_keys(observations, observation_keys, origin)
    given = {"actions": actions, "rewards": rewards, "terminated": terminated, "truncated": truncated, "done": done}
    columns = {"observations": join(observations, keys, origin)}
    if next_observations is not None:
        columns["next_observations"] = join(next_observations, keys, origin)
    for field, values in (given | {"step": step}).items():
        if values is not None or field in ("actions", "rewards"):
            columns[field] = Joined({field: values}, origin)
    if keys:
        names = columns["observations"].names()
        stored = {"observations": names, "next_observations": [f"next {name}" for name in names]}
        origin = replace(origin, columns={**origin.columns, **stored})
    _check_shapes(columns, origin)

    steps = columns.pop("step")[:].ravel() if step is not None else None
    rows = {field: _read(column, field, origin, copy) for field, column in columns.items()}
    checks.require_continuous(rows["actions"], origin)
    _settle_flags(rows)
    notes: list[str] = []
    ids = None if episode is None else _ids(episode, len(rows["rewards"]), origin)
    ends = borders.find_ends(rows, ids, steps, notes)
    data = Dataset(
        **_transitions(rows, ends, notes, origin),
        sources=(origin.name,),
        env=env,
        reference_returns=reference_returns,
        observation_keys=keys,
        observation_names=_names("observations", columns, origin),
        action_names=_names("actions", columns, origin),
    )
    return replace(data, notes=(*notes, *checks.suspicions(data)))


def _check_shapes(columns: dict[str, Joined], origin: Origin) -> None:
    count, observation_size = columns["observations"].shape
    for field, column in columns.items():
        if column.shape[0] != count:
            raise origin.error(
                f"{origin.column(field)} has {column.shape[0]:,} rows, "
                f"but {origin.column('observations')} has {count:,}."
            )
        width = {"actions": column.shape[1], "observations": observation_size}.get(field.removeprefix("next_"), 1)
        if column.shape[1] != width:
            raise origin.error(f"{origin.column(field)} has {column.shape[1]} values per row; {field} needs {width}.")
    if not count:
        raise origin.error("there are no rows.")
    if columns["actions"].dtype.kind != "f":
        raise origin.error(f"{origin.column('actions')} holds integers: {checks.DISCRETE_ACTIONS}")
    require_memory(count, observation_size, columns["actions"].shape[1], origin)


def _read(column: Joined, field: str, origin: Origin, copy: bool) -> np.ndarray:
    """Converts and checks a block at a time, so that no second copy of a large column ever exists."""
    is_flag = field in _FLAGS
    dtype = np.dtype(bool if is_flag else np.float32)
    first, *others = column.parts.values()
    reuse = not (copy or others) and isinstance(first, np.ndarray) and first.dtype == dtype and first.flags.carray
    values = first.reshape(column.shape) if reuse else np.empty(column.shape, dtype)
    for rows in blocks(*column.shape):
        block = column[rows]
        if not reuse:
            with np.errstate(over="ignore"):
                values[rows] = block
        valid = values[rows] == block if is_flag else np.isfinite(values[rows])
        if not valid.all():
            row, index = (int(position) for position in np.argwhere(~valid)[0])
            place = origin.cell(field, rows.start + row, index, column.shape[1])
            rule = "a flag must be 0 or 1" if is_flag else "values must be finite and within the range of float32"
            raise origin.error(f"{place} is {str(block[row, index]).replace('nan', 'NaN')}; {rule}.")
    return values.ravel() if is_flag or field == "rewards" else values


def _settle_flags(rows: dict[str, np.ndarray]) -> None:
    """Leaves `terminated` and `truncated` in `rows`, whichever flags were given."""
    never = np.zeros(len(rows["rewards"]), bool)
    done, truncated = rows.pop("done", never), rows.get("truncated", never)
    terminated = rows.setdefault("terminated", done & ~truncated)
    rows["truncated"] = truncated | (done & ~terminated)


def _ids(episode: Any, count: int, origin: Origin) -> np.ndarray:
    ids = np.asarray(episode).ravel()
    if len(ids) != count:
        raise origin.error(f"{origin.column('episode')} has {len(ids):,} values for {count:,} rows.")
    if (missing := np.flatnonzero(ids != ids)).size:
        raise origin.error(f"{origin.cell('episode', int(missing[0]))} is NaN; every row needs an episode id.")
    return ids.astype(str) if ids.dtype == object else ids


def _transitions(rows: dict[str, np.ndarray], ends: np.ndarray, notes: list[str], origin: Origin) -> dict[str, Any]:
    """Pairs each row with its next observation, and drops the rows that need one and have none."""
    observations = rows["observations"]
    del rows["truncated"]
    if "next_observations" not in rows:
        rows["next_observations"], has_next = np.concatenate([observations[1:], observations[-1:]]), ~ends
    elif antmaze.is_antmaze(observations, rows["actions"], rows["rewards"]):
        has_next = ~antmaze.teleports(observations, rows["next_observations"])
    else:
        has_next = np.ones_like(ends)
    np.copyto(rows["next_observations"], observations, where=~has_next[:, None])
    rows["has_next"] = has_next

    firsts = np.append(0, np.flatnonzero(ends[:-1]) + 1)
    returns = np.add.reduceat(rows["rewards"], firsts, dtype=np.float64)
    keep = has_next | rows["terminated"]
    lengths = np.add.reduceat(keep, firsts, dtype=np.int64)
    if not keep.any():
        raise origin.error("no row has a next observation, since every episode is one row long. Check the end flags.")
    if dropped := len(keep) - lengths.sum():
        notes.append(
            f"Dropped {dropped:,} row(s) that end an episode without terminating and have no next observation."
        )
        if emptied := np.count_nonzero(lengths == 0):
            notes.append(f"{emptied:,} episode(s) had no other row and are gone. Check the episode ids and end flags.")
        rows = {field: _compact(values, keep) for field, values in rows.items()}
    return rows | {
        "episode_starts": starts_of(lengths[lengths > 0]),
        "episode_returns": returns[lengths > 0],
        "episode_sources": np.zeros(np.count_nonzero(lengths), np.int64),
    }


def _compact(values: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """`values[keep]`, in place."""
    count = 0
    for rows in blocks(len(values), values[0].size):
        kept = values[rows][keep[rows]]
        values[count : count + len(kept)] = kept
        count += len(kept)
    return values[:count]


def _names(field: str, columns: dict[str, Joined], origin: Origin) -> tuple[str, ...]:
    names = tuple(origin.columns.get(field, ()))
    return names if len(names) == columns[field].shape[1] and names != (field,) else ()
