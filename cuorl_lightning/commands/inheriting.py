"""The settings that a run takes over from the one in `init_from`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from cuorl_lightning.commands.configs import Config, as_argument, is_for, method_of, read_config
from cuorl_lightning.config.presets import is_preset
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources.identity import ONLINE
from cuorl_lightning.training.run_folder import RunFolder

Given = list[Config | str]


def with_parent(given: Given) -> Given:
    """The earlier run's settings win over a preset's, and yield to the user's own."""
    options = _options(given)
    if options.get("init_from") in (None, "", "null"):
        return given
    folder = RunFolder(Path(options["init_from"]).expanduser())
    folder.read_results()
    if options.get("run_dir") and Path(options["run_dir"]).expanduser().resolve() == folder.path.resolve():
        raise UserError(f"{folder.path} stays as it is. Choose a new --run_dir for the run that goes on from it.")
    if not folder.config.exists():  # a run from Python
        return given
    parent = read_config(str(folder.config))
    stored, method = parent.content, method_of(parent)
    presets = [each for each in given if isinstance(each, Config) and is_preset(each.path)]
    for preset in presets:
        if not is_for(preset, method):
            raise UserError(f"{folder.path} trained {method}, which {preset.path.stem} is not for.")
    content = {key: stored[key] for key in ("model", "evaluation", "seeds")}
    content["data"] = {key: value for key, value in stored["data"].items() if value or key != "curriculum"}
    content["trainer.callbacks"] = stored["trainer"].get("callbacks")
    content["updates"] = 0 if is_online(given) else stored["updates"] or stored["online_steps"]
    sections = {} if stored.get("online_steps") else _online_sections(method)
    inherited = Config(parent.path, content | {"for_task": sections}, as_argument(content))
    return [*presets, inherited, *(each for each in given if each not in presets)]


def is_online(given: Given) -> bool:
    return str(_options(given).get("online_steps", 0)) != "0"


def _options(given: Given) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for each in given:
        if isinstance(each, str):
            options[each.partition("=")[0].removeprefix("--")] = each.partition("=")[2]
        elif "format_version" not in each.content:  # a stored config has taken over its settings already
            options |= each.content
    return options


def _online_sections(method: str) -> dict[str, Any]:
    """What the preset of that name changes for learning online, which an offline run cannot have had."""
    with suppress(UserError):
        sections = read_config(method.lower()).content.get("for_task", {})
        return {key: settings for key, settings in sections.items() if ONLINE in key.split()}
    return {}
