"""The files of one run. Importing this costs nothing, so reports and sweeps can use it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cuorl_lightning.errors import UserError
from cuorl_lightning.storage import check_version

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def identity(self) -> Path:
        """The settings and data that the run was started with."""
        return self.path / "run.json"

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.ckpt"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def results(self) -> Path:
        """Written last: a run is finished exactly when this exists."""
        return self.path / "results.json"

    def policy(self, seed: int) -> Path:
        return self.path / "policies" / f"seed_{seed}.pt"

    def read_results(self) -> dict[str, Any]:
        if not self.results.is_file():
            if self.identity.is_file():
                raise UserError(f"The run in {self.path} has not finished. Repeat its `fit` command to resume it.")
            raise UserError(f"{self.path} is not the folder of a run: it has no results.json.")
        return read_versioned(self.results)

    def seeds(self, only: int | None = None) -> list[int]:
        seeds = [row["seed"] for row in self.read_results()["seeds"]]
        if only is not None and only not in seeds:
            raise UserError(f"{self.path} has no seed {only}; its seeds are {seeds}.")
        return seeds if only is None else [only]


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from error
    check_version(path, content, FORMAT_VERSION)
    return content
