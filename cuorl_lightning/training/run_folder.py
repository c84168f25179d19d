"""The files of one run. Importing this costs nothing, so reports and sweeps can use it."""

import json
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cuorl_lightning import upgrades
from cuorl_lightning.errors import DamagedFile, UserError
from cuorl_lightning.system.storage import check_version

FORMAT_VERSION = 1
CHECKPOINT_VERSION = 4
IDENTITY_VERSION = 4  # of run.json and config.yaml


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

    @property
    def model_check(self) -> Path:
        return self.path / "simulator.png"

    @property
    def tuning(self) -> Path:
        """Left by `tune`: its options, and how each candidate did."""
        return self.path / "tuning.json"

    @property
    def candidates(self) -> Path:
        return self.path / "candidates"

    @property
    def cell_note(self) -> Path:
        """Left by a sweep: the run's place in it, and what it was finished with."""
        return self.path / "cell.json"

    @property
    def has_progress(self) -> bool:
        """If not, as after a refusal of the data or the settings, another run may take the folder over."""
        return any(path.exists() for path in (self.checkpoint, self.results, self.policy(0).parent))

    @property
    def has_outputs(self) -> bool:
        return self.has_progress or any(path.exists() for path in (self.config, self.tensorboard, self.model_check))

    def policy(self, seed: int) -> Path:
        return self.path / "policies" / f"seed_{seed}.pt"

    def kept_policy(self, seed: int, updates: int) -> Path:
        return self.path / "policies" / f"seed_{seed}_at_{updates}.pt"

    def video(self, seed: int) -> Path:
        return self.path / "videos" / f"seed_{seed}.mp4"

    def read_results(self) -> dict[str, Any]:
        if not self.results.is_file():
            if self.identity.is_file():
                raise UserError(f"The run in {self.path} has not finished. Repeat its `fit` command to resume it.")
            raise UserError(f"{self.path} is not the folder of a run: it has no results.json.")
        try:
            results = read_versioned(self.results)
            if not (results.keys() >= {"task", "planned_updates", "updates_per_second"} and results.get("seeds")):
                raise DamagedFile(f"{self.results} is incomplete.")
            return results
        except DamagedFile as error:
            raise DamagedFile(f"{error} {self.remedy}") from error

    def read_start(self) -> dict[str, Any]:
        """All of run.json, with its `identity` up to date."""
        try:
            stored = read_versioned(self.identity, IDENTITY_VERSION)
            return stored | {"identity": upgrades.identity(stored)}
        except (DamagedFile, KeyError, AttributeError) as error:
            raise DamagedFile(f"{self.identity} is damaged. {self.remedy}") from error

    def read_identity(self) -> dict[str, Any]:
        return self.read_start()["identity"]

    def identity_before(self, version: int) -> dict[str, Any] | None:
        with suppress(DamagedFile, OSError):
            if (start := self.read_start())["format_version"] < version:
                return start["identity"]
        return None

    @property
    def own_command(self) -> str:
        return shlex.join(["cuorl", "fit", "--config", str(self.config), "--run_dir", str(self.path)])

    @property
    def remedy(self) -> str:
        """For a run with a missing or damaged file."""
        if not self.config.is_file():
            return "Put a copy back, or train again in another folder."
        return f"To rebuild it: {self.own_command}"

    def seed_rows(self, only: int | None = None) -> list[dict[str, Any]]:
        rows = self.read_results()["seeds"]
        if chosen := [row for row in rows if only in (None, row["seed"])]:
            return chosen
        raise UserError(f"{self.path} has no seed {only}; its seeds are {[row['seed'] for row in rows]}.")


def read_versioned(path: Path, newest: int = FORMAT_VERSION) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DamagedFile(f"{path} is damaged: {error}.") from error
    check_version(path, content, newest)
    return content
