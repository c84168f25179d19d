"""Imports point down the layers."""

import ast

from tests.toy import ROOT

LAYERS = [
    {"__init__", "__main__", "cli"},
    {"commands"},
    {"callbacks", "report", "sweep"},
    {"algorithms"},
    {"training"},
    {"evaluation", "sources", "curricula"},
    {"collect", "simulator"},
    {"policy", "replay"},
    {"engine"},
    {"networks"},
    {"spaces"},
    {"data", "envs", "config"},
    {"system", "settings"},
    {"errors", "upgrades"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
LIGHTNING_USERS = {"commands", "callbacks", "algorithms", "training"}


def imports():
    package = ROOT / "cuorl_lightning"
    for file in package.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    path = [*getattr(node, "module", "").split("."), *alias.name.split(".")]
                    yield file.relative_to(package).parts[0].removesuffix(".py"), [part for part in path if part]


def test_imports_point_down():
    pairs = {(own, path[1]) for own, path in imports() if path[0] == "cuorl_lightning" and path[1] != own}
    assert pairs
    assert not {(own, other) for own, other in pairs if DEPTH[other] <= DEPTH[own] and own != "__main__"}


def test_only_the_top_layers_know_lightning():
    assert {own for own, path in imports() if path[0] == "lightning"} == LIGHTNING_USERS
