"""One `fit` command of a sweep, and the note that lets a later sweep skip it."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cuorl_lightning.config.presets import find_config
from cuorl_lightning.errors import UserError
from cuorl_lightning.system.storage import write_json
from cuorl_lightning.training.run_folder import FORMAT_VERSION, RunFolder, read_versioned

Options = list[tuple[str, Any]]  # dotted names and values; later ones win, as on the command line


@dataclass(frozen=True)
class Cell:
    dataset: str
    method: str
    folder: Path
    configs: list[str]
    options: Options
    position: int

    def __str__(self) -> str:
        return f"{self.dataset} / {self.method}"

    @property
    def log(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.log")

    @property
    def arguments(self) -> list[str]:
        """What follows `cuorl`. Options come after the configs, so that they win over `for_task` too."""
        configs = [("config", config) for config in self.configs]
        options = [*configs, *self.options, ("name", self.method), ("run_dir", str(self.folder))]
        return ["fit", *(f"--{name}={as_text(value)}" for name, value in options)]

    def digest(self) -> str:
        """Changes with the options, the configs and the data files. `fit` then judges whether the change matters."""
        configs = [find_config(config).read_bytes() for config in self.configs]
        source = dict(self.options).get("data.source")
        names = [str(each) for each in (source if isinstance(source, list) else [source])]
        paths = [Path(path).expanduser() for name in names for path in (name, name.rsplit("@", 1)[0])]
        files = [file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
        stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return hashlib.sha256(repr((self.options, configs, stamps)).encode()).hexdigest()

    def is_finished(self, digest: str) -> bool:
        """If the note or the results are damaged, `fit` judges."""
        folder = RunFolder(self.folder)
        with suppress(UserError, OSError, RecursionError):
            return bool(folder.read_results()) and read_versioned(folder.cell_note).get("digest") == digest
        return False

    def mark_finished(self, digest: str) -> None:
        labels = {"dataset": self.dataset, "position": self.position}  # for reports
        write_json(RunFolder(self.folder).cell_note, {"format_version": FORMAT_VERSION, "digest": digest} | labels)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def slug(name: str) -> str:
    return re.sub(r"[^\w+=.%-]+", "_", name).strip("._") or "_"
