"""Reads YAML within limits, and so that no name is lost: keys stay as typed, and a repeated one is an error."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

from cuorl_lightning.errors import UserError

DEEPEST = 32
LONGEST = 250_000  # characters, with every alias written out


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = self.DEFAULT_SCALAR_TAG  # or `no` would be False, and `0.50` would lose a digit
        return node


def parse_yaml(content: bytes | str) -> Any:
    try:
        check_limits(content)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        is_pasted = error.problem_mark and "\N{NO-BREAK SPACE}" in str(error.problem_mark.buffer)
        hint = " The text holds no-break spaces, which YAML does not take for spaces." if is_pasted else ""
        raise UserError(f"{line}{error.problem}.{hint}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"this is not YAML in UTF-8: {str(error).splitlines()[0]}.") from error
    except (KeyError, AttributeError) as error:  # as for `!!bool maybe`
        raise UserError("a value does not fit its `!!` tag.") from error


def check_arguments(arguments: Sequence[str]) -> None:
    """Any value on a command line may be read as YAML."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        option, _, value = argument.partition("=") if argument.startswith("--") else (before, "", argument)
        try:
            check_limits(value)
        except UserError as error:
            raise UserError(f"{option if option.startswith('-') else 'An argument'}: {error}") from error


@dataclass
class _Extent:
    length: int = 1
    depth: int = 0
    is_open: bool = False


def check_limits(content: bytes | str, depth: int = 0) -> None:
    """Refuses what would exhaust the stack or the memory of whatever walks it. Text that is not YAML passes."""
    too_long = f"this is over {LONGEST:,} characters long, with its aliases written out."
    if len(content) > LONGEST:
        raise UserError(too_long)
    path, anchors = [_Extent()], dict[str | None, _Extent]()
    with suppress(yaml.YAMLError, ValueError):
        for event in yaml.parse(content.expandtabs(1), yaml.SafeLoader):  # jsonargparse's parser allows tabs
            if isinstance(event, yaml.CollectionStartEvent):
                anchors[event.anchor], value = _Extent(is_open=True), _Extent(0)
                path.append(anchors[event.anchor])
            elif isinstance(event, yaml.CollectionEndEvent):
                value = path.pop()
                value.is_open, value.depth = False, value.depth + 1
            elif isinstance(event, yaml.AliasEvent):
                value = anchors.get(event.anchor, _Extent())
                if value.is_open:
                    raise UserError(f"the value &{event.anchor} contains itself.")
            elif isinstance(event, yaml.ScalarEvent):
                value = anchors[event.anchor] = _Extent(len(event.value) + 1)
                if event.style and depth < DEEPEST:  # jsonargparse reads quoted text as YAML once more
                    check_limits(event.value, depth + len(path))
            else:
                continue
            path[-1].length += value.length
            path[-1].depth = max(path[-1].depth, value.depth)
            if depth + len(path) - 1 + value.depth > DEEPEST:
                raise UserError(f"this is nested more than {DEEPEST} levels deep.")
            if path[-1].length > LONGEST:
                raise UserError(too_long)
