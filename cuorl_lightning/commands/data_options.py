"""The data's options as `inspect` takes them: from its command line, and from the configs that `fit` takes."""

from collections.abc import Sequence
from json import dumps
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentParser

from cuorl_lightning.commands.parsing import one_line_errors
from cuorl_lightning.config.document import parse_yaml
from cuorl_lightning.config.presets import find_config
from cuorl_lightning.errors import UserError

_READING = ("source", "columns", "observation_keys", "actions", "failed_readings", "reward", "where", "rules")
_FLAGS = ("-h", "--help", "--json")


def normalised(arguments: Sequence[str]) -> list[str]:
    """Each option as one word, so that a reward may start with a minus. A word on its own is the source."""
    words, result, configs = list(arguments), list[str](), list[str]()
    while words:
        option, joined, value = (word := words.pop(0)).replace("--data.", "--", word.startswith("--")).partition("=")
        if word in _FLAGS or not word.startswith("-"):
            if not word.startswith("-") and any(each.startswith("--source=") for each in result):
                raise UserError('Give several sources as one list, as in "[a.csv,b.csv]", or give their folder.')
            result.append(word if word in _FLAGS else f"--source={word}")
        elif not joined and not words:
            result.append(option)
        elif option in ("-c", "--config"):
            configs.append(value if joined else words.pop(0))
        else:
            result.append(f"{option}={value if joined else words.pop(0)}")
    return [*result, f"--config={dumps(configs)}"] if configs else result


def from_configs(names: Sequence[str]) -> dict[str, Any]:
    """What they say about reading the data, checked as `fit` checks it. Later ones win."""
    if not names:
        return {}
    from cuorl_lightning.training.datamodule import OfflineData  # imports Lightning

    parser, settings = ArgumentParser(exit_on_error=False), {"source": None}
    parser.add_class_arguments(OfflineData, "data")
    for path in map(find_config, names):
        content = _pairs(path)
        section = content.get("data") or {}
        settings |= section if isinstance(section, dict) else _pairs(path.parent / str(section))
        settings |= {key.removeprefix("data."): value for key, value in content.items() if key.startswith("data.")}
    with one_line_errors():
        checked = parser.parse_object({"data": settings | {"source": settings["source"] or ""}}).data
    return {name: checked[name] for name in _READING if checked[name]}


def _pairs(path: Path) -> dict[str, Any]:
    try:
        content = parse_yaml(path.read_bytes())
    except UserError as error:
        advice = "An expression that starts with a double quote goes in single quotes."
        raise UserError(f"{path} cannot be read: {error} {advice}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `name: value` pairs.")
    return content
