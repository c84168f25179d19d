"""Matches the column names of a table, or the array names of a file, to the fields of a transition."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from cuorl_lightning.data.options import TIME_KEYS, ReadOptions
from cuorl_lightning.data.origin import Origin, listing, nearest
from cuorl_lightning.data.pairing import pair, plain
from cuorl_lightning.errors import UserError

# Field: the names that need no map, best first. Next observations go first, or "obs_*" would take "obs_next_0".
_FIRST_NAMES = {
    "next_observations": ("next[_./]obs(ervations?)?", "obs(ervations?)?_next", "next_states?"),
    "observations": ("obs(ervations?)?", "states?"),
    "actions": ("actions?", "acts?"),
    "rewards": ("rewards?", "rews?", "next[./]reward"),
    "terminated": ("terminated", "terminals?|terminations?", "next[./]terminated"),
    "truncated": ("truncated", "timeouts?|truncations?", "next[./]truncated"),
    "done": ("dones?", "next[./]done"),
    "episode": ("episode", "episode_?(ids?|index|idx|number)", "traj(ectory)?(_ids?)?"),
    "step": ("step", "step_index", "time_?step"),
}
_UNIT = r"(_?[\[(]?(s|secs?|seconds|ms|us|ns|min|h|utc|local)[\])]?)?"
_USUAL_NAMES = _FIRST_NAMES | {
    "terminated": (*_FIRST_NAMES["terminated"], "is_?terminated"),
    "truncated": (*_FIRST_NAMES["truncated"], "is_last", "is_?(truncated|timeout)|timed_out|time_?limit[._]truncated"),
    "done": (*_FIRST_NAMES["done"], "is_?done", "ep(isode)?_?done|done_flag|end_of_episode"),
    "episode": (
        *_FIRST_NAMES["episode"],
        "(eps?|episode|traj(ectory)?|rollout)_?(ids?|idx|index|n[or]|num(ber)?)",
        "ep",
    ),
    "step": (*_FIRST_NAMES["step"], "frame_index"),
    "start": (
        "episode_?starts?",
        "is_?(first|init|start)",
        "(is_)?new_episode",
        "firsts?|(is_)?first_step|ep_?starts?",
    ),
    "terminal_state": ("is_terminal",),
    "time": (f"time_?stamps?{_UNIT}", f"date[_/]?time{_UNIT}", f"times?{_UNIT}", "date"),
}
_LIKELY_TIMES = (
    f"ts?{_UNIT}",
    "(created|recorded|logged)(_?at)?",
    f"(sim|unix|wall|elapsed)_?time{_UNIT}|stamp|seconds",
)
VECTORS = ("next_observations", "observations", "actions")
REQUIRED = ("observations", "actions")


class UnnamedColumns(UserError):
    """The source does not say what is observed or what is commanded."""


def match(names: Sequence[str], options: ReadOptions, origin: Origin) -> dict[str, list[str]]:
    """The names that make up each field, in order. Fields that are not found are left out."""
    mapped = patterns(options, origin)
    usual, order = (_FIRST_NAMES, _alphabetical) if options.first_rules else (_USUAL_NAMES, _by_number)
    if options.reward and mapped.get("time"):  # a plant's log, whose tags may be called Step or Done
        usual = {field: usual[field] for field in (*REQUIRED, "episode")}
    found: dict[str, list[str]] = {}
    for field in sorted(_USUAL_NAMES, key=lambda field: field not in mapped):
        taken = {name for chosen in found.values() for name in chosen}
        free = [name for name in names if name not in taken]
        if field in mapped:
            found[field] = [name for pattern in mapped[field] for name in order(expand(pattern, names, free))]
        else:
            found[field] = order(_usual(usual.get(field, ()), free, field in VECTORS))
    if "time" in usual and "time" not in mapped:
        taken = {name for chosen in found.values() for name in chosen}
        found["time"] = _whole_time(found["time"], [name for name in names if name not in taken], origin)
    return {field: chosen for field, chosen in found.items() if chosen}


def is_surely_time(name: str) -> bool:
    """Unlike "T", which may be a temperature."""
    return bool(_usual(_USUAL_NAMES["time"], [name], is_vector=False))


def _whole_time(named: list[str], free: Sequence[str], origin: Origin) -> list[str]:
    if named:  # the date may have a column of its own
        return [name for name in free if plain(name) == "date" and len(named) == 1][:1] + named
    if len(dates := [name for name in origin.dates if name in free]) == 1:
        return dates
    return sorted(_usual(_LIKELY_TIMES, dates or free, is_vector=False), key=str.islower)[-1:]


def resolve(names: Sequence[str], options: ReadOptions, origin: Origin) -> Origin:
    """Adds what `match` finds to the origin, but refuses anything missing or ambiguous."""
    mapped = patterns(options, origin)
    for field, given in mapped.items():
        for pattern in given:
            if not expand(pattern, names, names):
                raise origin.error(
                    f"no column matches {pattern!r}, given for {field.removesuffix('s')}."
                    f"{nearest(str(pattern), names)} The columns are {listing(names)}."
                )
    found, counts = match(names, options, origin), Counter(names)
    if missing := [field.removesuffix("s") for field in REQUIRED if field not in found]:
        raise UnnamedColumns(
            f"{origin.name}: found no {' or '.join(missing)} among {listing(names) or 'no columns'}. "
            f"Name it in a column map, such as {{{missing[0]}: NAME}}."
        )
    for field, chosen in found.items():
        if repeated := [name for name in chosen if counts[name] > 1]:
            raise origin.error(f"the column {repeated[0]!r} appears more than once.")
        is_date_and_time = field == "time" and len(chosen) == 2 and (field in mapped or plain(chosen[0]) == "date")
        if len(chosen) > 1 and field not in VECTORS and not is_date_and_time:
            raise origin.error(f"{listing(chosen)} could each be the {field}. Choose one in a column map.")
    if not options.first_rules:
        _keep_actions_unobserved(found, origin)
        if "next_observations" in found:
            found["next_observations"] = _paired(found, mapped.get("next_observations", ()), origin)
    used = {name for chosen in found.values() for name in chosen}
    unused = [name for name in names if name not in used and name.strip()]
    return replace(origin, columns=found, unused=unused, detected=found.keys() - mapped.keys())


def find_again(first: Origin, names: Sequence[str], origin: Origin) -> Origin:
    """The first file's columns in another file, which may order them otherwise."""

    def own(name: str) -> str:
        same = [each for each in names if each == name] or [each for each in names if plain(each) == plain(name)]
        if len(same) != 1:
            problem = "appears more than once here." if same else f"is missing here.{nearest(name, names)}"
            raise origin.error(f"the column {name!r} of {first.name} {problem}")
        return same[0]

    columns = {field: list(map(own, chosen)) for field, chosen in first.columns.items()}
    return replace(origin, columns=columns, detected=first.detected)


def _keep_actions_unobserved(found: dict[str, list[str]], origin: Origin) -> None:
    if both := [name for name in found["actions"] if name in found["observations"]]:
        raise origin.error(
            f"{listing(both)} is both an action and an observation, so a policy would only copy it. "
            "Take it out of one of them in the column map."
        )


def _paired(found: dict[str, list[str]], given: Sequence[str | int], origin: Origin) -> list[str]:
    """The next observations, in the order of the observations."""
    own, following = found["observations"], found["next_observations"]
    if (places := pair(own, following)) is not None:
        return [following[place] for place in places]
    if len(given) == len(following) or 1 in (len(own), len(following)):  # listed one by one, or in a list column
        return following
    raise origin.error(
        f"the next observations {listing(following)} cannot be paired by name with {listing(own)}. "
        "List them in that order as next_observation in a column map, or give [] to ignore them."
    )


def patterns(options: ReadOptions, origin: Origin) -> dict[str, Sequence[str | int]]:
    fields = {key: field for field in _USUAL_NAMES for key in (field, field.removesuffix("s"))}
    fields |= dict.fromkeys(TIME_KEYS, "time")
    mapped = {}
    for key, value in (options.columns or {}).items():
        if key not in fields:
            keys = listing((field.removesuffix("s") for field in _USUAL_NAMES), len(_USUAL_NAMES))
            raise origin.error(f"the column map has an unknown key {key!r}; its keys are {keys}.")
        mapped[fields[key]] = [value] if isinstance(value, str | int) else value
    return mapped


def expand(pattern: str | int, names: Sequence[str], free: Sequence[str]) -> list[str]:
    """A name stands for itself even if it looks like a glob, as "angle [rad]" does. A number counts from 0."""
    if isinstance(pattern, int):
        return [names[pattern]] if 0 <= pattern < len(names) else []
    if pattern in names:
        return [pattern]
    same = [name for name in names if plain(name) == plain(pattern)]
    return same or [name for name in free if fnmatchcase(plain(name), plain(pattern))]


def _usual(stems: Sequence[str], names: Sequence[str], is_vector: bool) -> list[str]:
    plain_names = list(map(plain, names))
    for stem in stems:
        for suffix in ("", r"[_./\[\d].*") if is_vector else ("",):
            fits = re.compile(f"({stem}){suffix}").fullmatch
            if chosen := [name for name, spelling in zip(names, plain_names, strict=True) if fits(spelling)]:
                return chosen
    return []


def _by_number(names: Sequence[str]) -> list[str]:
    """The file's order, except that names which differ only in their numbers are sorted among themselves."""
    stems, families = [re.sub(r"\d+", "0", plain(name)) for name in names], defaultdict(list)
    for stem, name in zip(stems, names, strict=True):
        families[stem].append(name)
    members = {stem: iter(_alphabetical(family)) for stem, family in families.items()}
    return [next(members[stem]) for stem in stems]


def _alphabetical(names: Sequence[str]) -> list[str]:
    """Sorts obs_10 after obs_9."""

    def key(name: str) -> list[int | str]:
        return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", plain(name)))]

    return sorted(names, key=key)
