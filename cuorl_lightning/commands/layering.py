"""Turns `fit`'s arguments into layers: each config, then its settings for this task, with later ones winning."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jsonargparse import Namespace

from cuorl_lightning import upgrades
from cuorl_lightning.commands.configs import Config, as_argument, is_for, joined, read_config
from cuorl_lightning.commands.inheriting import is_online, with_parent
from cuorl_lightning.config.presets import is_preset
from cuorl_lightning.data.position import find_position
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources.identity import ANT, DISCRETE, MAZE, ONLINE, PROCESS, Words, identify, matches
from cuorl_lightning.sweep.cell import as_text
from cuorl_lightning.training.datamodule import OfflineData
from cuorl_lightning.training.run_folder import RunFolder

FINDS_THE_TASK = ("data", "run_dir")
KEPT_DATA_SETTINGS = ("normalise_observations", "reward_scale", "reward_shift", "batch_size", "move_cost")


@dataclass(frozen=True)
class Layers:
    arguments: list[str]
    first_config: Path | None
    record: dict[str, Any]  # the task's words, and the settings that they brought
    probe: OfflineData | None  # the data, if it was read to find its kind


def layered(arguments: list[str], parse: Callable[[list[str]], Namespace]) -> Layers:
    given = [
        read_config(each.partition("=")[2]) if each.startswith("--config=") else each for each in joined(arguments)
    ]
    named = [each for each in given if isinstance(each, Config)]
    given = with_parent(given)
    configs = [each for each in given if isinstance(each, Config)]
    given = _presets_data_first(given)
    if any(isinstance(each, str) and each.partition("=")[0].endswith(("-h", "help")) for each in given):
        parse([each.argument if isinstance(each, Config) else each for each in given])  # which prints it and exits
    if not configs and not any(argument.startswith("--model") for argument in arguments):
        raise UserError("Choose a method, as in `cuorl fit --config td3bc`.")
    # The task may change the algorithm, so the first pass leaves out everything about it.
    found = parse(["--model=BC", *filter(None, map(_about_the_task, given))])
    words, probe = _words_of(found.data, configs)
    words |= {ONLINE} if is_online(given) else set()
    folder = RunFolder(Path(found.run_dir).expanduser()) if found.run_dir else None
    begun = folder and folder.identity_before(3)

    first_rules = begun and begun["data.rules"] == 1
    result, applied = ["--data.rules=1", "--data.reward_scale=1.0"] if first_rules else [], dict[str, Any]()
    result += ["--data.actions=continuous", as_argument({"evaluation": upgrades.EVALUATION})] if begun else []
    for each in given:
        if isinstance(each, str):
            result.append(each)
        elif begun and (kept := _as_begun(each, begun)):
            result += [each.argument, as_argument(kept)]
        else:
            sections = {key: value for key, value in each.content.get("for_task", {}).items() if matches(key, words)}
            result += [each.argument, *map(as_argument, sections.values())]
            applied |= {f"{each.path.stem}: {condition}": settings for condition, settings in sections.items()}
    if folder and _is_undoubting(folder) and _is_cuorl(parse(result).data.curriculum):
        result += [f"--data.curriculum.{name}={value}" for name, value in upgrades.UNDOUBTING.items()]
    return Layers(result, named[0].path if named else None, {"task": sorted(words), "applied": applied}, probe)


def described(record: dict[str, Any]) -> str:
    lines = [f"  {name}: {', '.join(_pairs(settings))}" for name, settings in record["applied"].items()]
    if lines:
        return "\n".join([f"Task: {', '.join(record['task'])}. Its settings, unless you gave others:", *lines])
    return "No published settings apply to this data, so it gets the general ones."


def _words_of(options: Namespace, configs: list[Config]) -> tuple[Words, OfflineData | None]:
    """The task and the kind of data. The data is read only if its kind is asked for and its name does not tell."""
    sources = options.source if isinstance(options.source, list) else [options.source]
    conditions = " ".join(key for config in configs for key in config.content.get("for_task", {}))
    words = identify([str(source) for source in sources], str(options.env)) if conditions else frozenset()
    if options.reward and (options.history or options.max_move is not None):
        words |= {PROCESS}  # a plant's log, for a controller with a memory
    asked = set(re.findall(r"[\w-]+", conditions.lower()))
    probe = None
    if asked & {MAZE, DISCRETE} and not words & {ANT, "locomotion"}:
        with suppress(UserError, OSError):  # the run reads the data again, and names what is wrong with it
            reading: dict[str, Any] = options.as_dict() | {"curriculum": None}
            data = OfflineData(**reading)
            kinds = {DISCRETE: data.dataset.discrete, MAZE: MAZE in asked and find_position(data.dataset)}
            words, probe = words | {kind for kind, holds in kinds.items() if holds}, data
    return words, probe


def _presets_data_first(given: list[Config | str]) -> list[Config | str]:
    """A preset's own data is only an example, which the user's replaces wherever it is named."""
    examples, rest = list[Config | str](), list[Config | str]()
    for each in given:
        if isinstance(each, Config) and is_preset(each.path):
            data = dict(each.content["data"])
            examples.append(f"--data.source={as_text(data.pop('source'))}")
            content = {key: value for key, value in (each.content | {"data": data}).items() if value}
            each = Config(each.path, content, as_argument(content))
        rest.append(each)
    return examples + rest


def _about_the_task(given: Config | str) -> str | None:
    if isinstance(given, str):
        return (
            given if given.lstrip("-").startswith(FINDS_THE_TASK) and "curriculum" not in given.split("=")[0] else None
        )
    own = {key: value for key, value in given.content.items() if str(key).startswith(FINDS_THE_TASK)}
    if isinstance(own.get("data"), str):  # a file, beside the config
        own["data"] = str(given.path.parent / own["data"])
    return as_argument(own) if own else None


def _as_begun(config: Config, begun: dict[str, Any]) -> dict[str, Any] | None:
    """Presets change between formats, so what one gave an older run stands in for what it would give today."""
    if not is_preset(config.path) or not is_for(config, begun["model.class"]):
        return None
    model = {key.removeprefix("model."): value for key, value in begun.items() if key.startswith("model.")}
    kept = {key: value for key, value in begun.items() if key.startswith("evaluation.") or key == "updates"}
    kept |= {f"data.{name}": begun[f"data.{name}"] for name in KEPT_DATA_SETTINGS if f"data.{name}" in begun}
    prefix = "data.curriculum."
    if plan := {key.removeprefix(prefix): value for key, value in begun.items() if key.startswith(prefix)}:
        kept["data.curriculum"] = {"class_path": plan.pop("class"), "init_args": plan}
    return kept | {
        "model": {"class_path": model.pop("class"), "init_args": model},
        "trainer.callbacks": begun["callbacks"],
    }


def _is_undoubting(folder: RunFolder) -> bool:
    return folder.has_progress and (folder.identity_before(4) or {}).get("data.curriculum.class") == upgrades.CUORL


def _is_cuorl(curriculum: Namespace | None) -> bool:
    return curriculum is not None and curriculum.class_path == upgrades.CUORL


def _pairs(settings: dict[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _pairs(value)
        elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            yield from (pair for each in value for pair in _pairs(each))
        else:
            yield str(value).rpartition(".")[2] if key == "class_path" else f"{key.rpartition('.')[2]} {value}"
