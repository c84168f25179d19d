"""The configs and options that `fit` and `inspect` both take."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jsonargparse import get_loader
from yaml import YAMLError

from cuorl_lightning import upgrades
from cuorl_lightning.commands.parsing import one_line_errors
from cuorl_lightning.config.presets import find_config
from cuorl_lightning.errors import UserError, cause_of
from cuorl_lightning.system.storage import check_version
from cuorl_lightning.training.run_folder import IDENTITY_VERSION


@dataclass(frozen=True)
class Config:
    path: Path
    content: dict[str, Any]
    argument: str


def read_config(name: str) -> Config:
    path = find_config(name)
    try:
        with one_line_errors():
            content = get_loader("yaml")(path.read_text(encoding="utf-8-sig"))
    except (UserError, ValueError) as error:
        raise UserError(f"{path} cannot be read: {error}") from error
    except YAMLError as error:
        advice = "An expression that starts with a double quote goes in single quotes."
        raise UserError(f"{path} cannot be read: {cause_of(error)}. {advice}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `name: value` pairs.")
    if "format_version" in content:
        check_version(path, content, IDENTITY_VERSION)
    if (version := upgrades.config_version(content)) and version < IDENTITY_VERSION:
        content = upgrades.config(content, version) | {"format_version": IDENTITY_VERSION}
        return Config(path, content, as_argument(content))
    if "when_source" in content:
        raise UserError(
            f"{path}: when_source is now for_task, whose keys name a task and not a path, "
            "as in `d4rl hopper` or `antmaze`. The manual's training page lists the words."
        )
    sections = content.get("for_task", {})
    if not isinstance(sections, dict) or not all(
        isinstance(k, str) and isinstance(v, dict) for k, v in sections.items()
    ):
        raise UserError(f"{path}: for_task must hold settings under each task, as in `hopper: {{updates: 1000}}`.")
    return Config(path, content, f"--config={path}")


def as_argument(settings: dict[str, Any]) -> str:
    return f"--config={json.dumps(settings, default=str)}"


def joined(arguments: Sequence[str], flags: Collection[str] = ("--help",)) -> Iterator[str]:
    """Each option and its value as one word, so that a value may start with a minus."""
    words = ["--config" if word == "-c" else word for word in arguments]
    while words:
        word = words.pop(0)
        takes_next = word.startswith("--") and "=" not in word and word not in flags
        yield f"{word}={words.pop(0)}" if takes_next and words and not words[0].startswith("--") else word


def method_of(config: Config) -> str:
    """The name of its algorithm's class."""
    model = config.content.get("model")
    return str(model.get("class_path") if isinstance(model, dict) else None).rpartition(".")[2]


def is_for(preset: Config, class_path: str) -> bool:
    """A preset of the POR family may bring any form of it."""
    method, other = method_of(preset), class_path.rpartition(".")[2]
    return method == other or (method.endswith("POR") and other.endswith("POR"))
