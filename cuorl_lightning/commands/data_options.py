"""The data's options as `inspect` takes them: from its command line, and from the configs that `fit` takes."""

import re
from collections.abc import Sequence
from json import dumps
from typing import Any

from jsonargparse import ArgumentParser

from cuorl_lightning.commands.configs import joined, read_config
from cuorl_lightning.commands.parsing import one_line_errors
from cuorl_lightning.data.options import READING
from cuorl_lightning.errors import UserError

_FLAGS = ("-h", "--help", "--json")


def normalised(arguments: Sequence[str]) -> list[str]:
    """Takes `fit`'s spellings too. A word on its own is the source."""
    result, configs = list[str](), list[str]()
    for word in joined(arguments, _FLAGS):
        if word.startswith("--config="):
            configs.append(word.partition("=")[2])
        elif word.startswith("-"):
            result.append(re.sub(r"^--data\.", "--", word))
        elif any(each.startswith("--source=") for each in result):
            raise UserError('Give several sources as one list, as in "[a.csv,b.csv]", or give their folder.')
        else:
            result.append(f"--source={word}")
    return [*result, f"--config={dumps(configs)}"] if configs else result


def from_configs(names: Sequence[str]) -> dict[str, Any]:
    """What they say about reading the data, checked as `fit` checks it. Later ones win."""
    if not names:
        return {}
    from cuorl_lightning.training.datamodule import OfflineData  # imports Lightning

    parser, settings = ArgumentParser(exit_on_error=False), {"source": None}
    parser.add_class_arguments(OfflineData, "data")
    for config in map(read_config, names):
        content = config.content
        section = content.get("data") or {}
        settings |= section if isinstance(section, dict) else read_config(str(config.path.parent / section)).content
        settings |= {key.removeprefix("data."): value for key, value in content.items() if key.startswith("data.")}
    with one_line_errors():
        checked = parser.parse_object({"data": settings | {"source": settings["source"] or ""}}).data
    return {name: checked[name] for name in READING if checked[name]}
