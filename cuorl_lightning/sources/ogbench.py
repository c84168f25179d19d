"""OGBench's official names and files."""

import os
import re
import zipfile
from pathlib import Path

from cuorl_lightning.errors import UserError
from cuorl_lightning.sources.download import download
from cuorl_lightning.system.storage import cache_dir

_BASE_URL = "https://rail.eecs.berkeley.edu/datasets/ogbench"
# The sets with vector observations and continuous actions.
_NAME = re.compile(
    r"(?P<name>(?P<env>(?:pointmaze|antmaze|humanoidmaze|antsoccer|cube|puzzle)-[a-z0-9]+|scene)"
    r"-(?:navigate|stitch|explore|play|noisy))(?:-v0)?"
)


def fetch(name: str) -> Path:
    """The file of an official dataset: OGBench's own copy if there is one, or else ours, downloaded on first use."""
    if not (known := _NAME.fullmatch(name)):
        raise UserError(
            f"ogbench:{name} is not one of OGBench's goal-conditioned sets of states, such as "
            "ogbench:pointmaze-large-navigate or ogbench:cube-single-play. Give any other by its path."
        )
    file = f"{known['name']}-v0.npz"
    if (existing := Path("~/.ogbench/data", file).expanduser()).is_file():
        return existing
    url = f"{(os.environ.get('CUORL_OGBENCH_URL') or _BASE_URL).rstrip('/')}/{file}"
    return download([url], cache_dir() / "ogbench" / file, _require_archive, "name a mirror in CUORL_OGBENCH_URL")


def environment(source: str) -> str | None:
    """The environment of `ogbench:NAME`, and of the `bundled:NAME` that is made by the same recipe."""
    kind, _, name = source.partition(":")
    known = _NAME.fullmatch(name)
    if known and (kind == "ogbench" or (kind == "bundled" and not name.startswith("antmaze"))):  # our ants are D4RL's
        return f"{known['env']}-v0"
    return None


def _require_archive(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        raise OSError("it is not an NPZ file")
