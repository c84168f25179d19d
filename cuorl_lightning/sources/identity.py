"""Which known task a source holds, as words that a config's `for_task` can ask for. No data is read."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cuorl_lightning.data.formats.minari import data_folder, read_metadata
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import d4rl, minari, ogbench, without_size

Words = frozenset[str]

PROCESS, MAZE, DISCRETE = "process", "maze", "discrete"  # not tasks, but kinds of data: see `layering`
ONLINE = "online"  # a kind of run
ANT = "d4rl-ant"  # an ant maze in D4RL's layout: x and y come first, and there is one goal
ROBOTS = ("hopper", "walker2d", "halfcheetah")
MAZES = ("umaze", "medium", "large")
_TASKS = {robot: Words({"locomotion", robot}) for robot in ROBOTS}
_TASKS |= {f"antmaze-{maze}": Words({"antmaze", ANT, f"antmaze-{maze}"}) for maze in MAZES}
_TASKS["cube-single"] = Words({"cube-single"})
_QUALITIES = ("random", "simple", "medium", "expert", "medium-replay", "medium-expert", "full-replay")
_VARIANTS = (*_QUALITIES, "play", "diverse", "rough")
_DATASET = re.compile(rf"({'|'.join(_TASKS)})(?:-({'|'.join(_VARIANTS)}))?")
_ENV = re.compile(rf"(?:[\w.]+:)?(?:cuorl/)?({'|'.join(_TASKS)})(?:-diverse-gr?)?-v\d+")
_PUBLISHERS = {"d4rl": "d4rl", "mujoco": "minari", "cuorl": "bundled"}  # by Minari namespace
VOCABULARY = Words({PROCESS, MAZE, DISCRETE, ONLINE, *_VARIANTS, *_PUBLISHERS.values()}).union(*_TASKS.values())


def identify(sources: Sequence[str], env: str | None = None) -> Words:
    """What holds for every source. A known environment settles the task of any data."""
    of_env = _of_env(env or "")
    each = [_of_source(without_size(source)) for source in sources]
    each = [words if words >= of_env else of_env for words in each]
    known = [words for words in each if words]
    if not known:
        return Words()
    # A source that states nothing is of the same task as those that it is mixed with, but not of their make.
    shared = Words.intersection(*known)
    return shared if len(known) == len(each) else shared & Words().union(*_TASKS.values())


def matches(condition: str, words: Words) -> bool:
    """Whether all words of one of the `|`-separated alternatives hold. `!word` asks that it does not."""
    alternatives = [alternative.lower().split() for alternative in condition.split("|")]
    for word in (word.removeprefix("!") for alternative in alternatives for word in alternative or [""]):
        if word not in VOCABULARY:
            raise UserError(f"for_task has no word {word!r}. Its words are {', '.join(sorted(VOCABULARY))}.")
    return any(all((word.lstrip("!") in words) != word.startswith("!") for word in each) for each in alternatives)


def _of_source(source: str) -> Words:
    if source.startswith("bundled:"):
        return _of_dataset(source.removeprefix("bundled:"), "bundled")
    if source.startswith("ogbench:"):
        return _of_env(ogbench.environment(source) or "")
    path = Path(source).expanduser()
    if official := d4rl.official_name(source) if source.startswith("d4rl:") else d4rl.name_of_file(path):
        return _of_dataset(official.removesuffix("-v2"), "d4rl")
    if not path.exists() and minari.ID.fullmatch(source):
        return _of_minari_id(source) or _of_metadata(minari.fetch(source))
    return _of_metadata(path)


def _of_metadata(path: Path) -> Words:
    with suppress(OSError, ValueError, KeyError, TypeError):  # reading the data will name what is damaged
        if folder := data_folder(path):
            metadata = read_metadata(folder)
            named = _of_minari_id(str(metadata.get("dataset_id")))
            return named or _of_env(json.loads(metadata.get("eval_env_spec") or metadata["env_spec"])["id"])
    return Words()


def _of_minari_id(dataset_id: str) -> Words:
    namespace, _, name = dataset_id.lower().rpartition("-v")[0].partition("/")
    words = _of_dataset(name.replace("/", "-"), _PUBLISHERS[namespace]) if namespace in _PUBLISHERS else Words()
    return words if namespace == "cuorl" else words - {ANT}


def _of_dataset(name: str, publisher: str) -> Words:
    found = _DATASET.fullmatch(name)
    return _TASKS[found[1]] | {publisher, *filter(None, [found[2]])} if found else Words()


def _of_env(env_id: str) -> Words:
    found = _ENV.fullmatch(env_id.lower().replace("antmaze_", "antmaze-").replace("_diverse_", "-diverse-"))
    return _TASKS[found[1]] - ({ANT} if "AntMaze_" in env_id else set()) if found else Words()
