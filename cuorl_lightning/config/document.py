"""Reads YAML so that no name is lost: keys stay as typed, and a repeated one is an error."""

from typing import Any

import yaml

from cuorl_lightning.errors import UserError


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
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise UserError(f"{line}{error.problem}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"this is not YAML in UTF-8: {str(error).splitlines()[0]}.") from error
