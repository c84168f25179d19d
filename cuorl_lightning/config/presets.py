"""The YAML files of `conf/` and `callbacks/`, which an installed wheel carries too."""

from pathlib import Path

from cuorl_lightning.errors import UserError

PACKAGE = Path(__file__).parents[1]
ROOT = PACKAGE / "packaged" if (PACKAGE / "packaged").is_dir() else PACKAGE.parent


def find_config(name: str) -> Path:
    """A file, or else a preset by name, as `td3bc`, `td3bc.yaml` or `conf/td3bc.yaml`."""
    if Path(name).is_file():
        if not Path(name).read_bytes().strip():
            raise UserError(f"The config file {name} is empty.")
        return Path(name)
    presets = sorted([*ROOT.glob("conf/*.yaml"), *ROOT.glob("callbacks/*.yaml")])
    for preset in presets:
        if name in (preset.stem, preset.name, preset.relative_to(ROOT).as_posix()):
            return preset
    raise UserError(f"There is no config file {name}. The presets are {', '.join(each.stem for each in presets)}.")


def is_preset(path: Path) -> bool:
    return path.resolve().parent == (ROOT / "conf").resolve()
