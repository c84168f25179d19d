"""Turns a sweep file into its cells."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from cuorl_lightning.config.document import parse_yaml
from cuorl_lightning.config.presets import find_config
from cuorl_lightning.errors import UserError
from cuorl_lightning.sweep.cell import Cell, Options, as_text, slug

REPORT_FOLDER = "report"
MOST_CELLS = 10_000
SECTIONS = ("output", "seeds", "settings", "methods", "datasets", "grid")
FIT_OPTIONS = ("config", "updates", "seeds", "model", "data", "evaluation", "trainer", "checkpoint_seconds")


def read_sweep(file: Path, output: Path | None = None, overrides: str = "") -> tuple[Path, list[Cell]]:
    """The output folder, and the cells in the order of the file: by dataset, then method, then grid point."""
    try:
        final = _options(parse_yaml(overrides), "its value")
    except UserError as error:
        raise UserError(f"--set: {error}") from error
    try:
        plan = _mapping(parse_yaml(file.read_bytes()), "the file")
        if unknown := [key for key in plan if key not in SECTIONS]:
            raise UserError(f"there is no section {unknown[0]}. The sections are {', '.join(SECTIONS)}.")
        if output is None and not (isinstance(plan.get("output"), str) and plan["output"]):
            raise UserError("name a folder for the runs, with `output:` or --output.")
        root = Path(output or plan["output"]).expanduser()
        return root, _cells(plan, root, final)
    except UserError as error:
        raise UserError(f"{file}: {error}") from error


def _cells(plan: dict[str, Any], output: Path, final: Options) -> list[Cell]:
    datasets, methods = (_mapping(plan.get(section), section) for section in ("datasets", "methods"))
    if not datasets or not methods:
        raise UserError("a sweep needs at least one entry under `methods` and one under `datasets`.")
    seeds = [("seeds", plan["seeds"])] if "seeds" in plan else []
    shared = [*seeds, *_options(plan.get("settings"), "settings")]
    variants, count = [], 0
    for name, entry in methods.items():
        for variant in _variants(name, entry, plan.get("grid"), list(datasets)):
            variants.append(variant)
            if (count := count + len(variant[-1])) > MOST_CELLS:
                raise UserError(f"a sweep may have up to {MOST_CELLS:,} cells.")
    cells: dict[str, Cell] = {}
    for dataset, entry in datasets.items():
        own = _options({"data.source": entry} if isinstance(entry, str | list) else entry, f"dataset {dataset}")
        if not dict(own).get("data.source"):
            raise UserError(f"dataset {dataset} needs a source, alone or as `data.source`.")
        if slug(dataset).casefold() == REPORT_FOLDER:
            raise UserError(f"a dataset cannot be named {dataset}, which is the report's folder.")
        for name, subfolder, options, wanted in variants:
            if dataset not in wanted:
                continue
            # The method's configs come first, so that those of the other layers adjust it.
            configs = [each for key, value in (*options, *shared, *own, *final) if key == "config" for each in value]
            flags = _without_repeats([pair for pair in (*shared, *own, *options, *final) if pair[0] != "config"])
            _check_seeds(dict(flags).get("seeds", [0]))
            cell = Cell(dataset, name, output / slug(dataset) / subfolder, configs, flags, len(cells))
            if (other := cells.setdefault(str(cell.folder).casefold(), cell)) is not cell:
                raise UserError(f"{other} and {cell} would share the folder {cell.folder}. Rename or drop one.")
    return list(cells.values())


def _variants(
    name: str, entry: Any, shared_grid: Any, datasets: list[str]
) -> Iterator[tuple[str, Path, Options, list[str]]]:
    """For each point of a method's grid: its name, its folder, its options, and the datasets that it runs on."""
    method = {"config": entry} if isinstance(entry, str | list) else dict(_mapping(entry, f"method {name}"))
    wanted = [str(each) for each in _listed(method.pop("datasets", datasets))]
    if not wanted or not set(wanted) <= set(datasets):
        raise UserError(f"method {name} lists the datasets {wanted}; choose from {', '.join(datasets)}.")
    grid = dict(_dotted(_mapping(shared_grid, "grid") | _mapping(method.pop("grid", None), f"the grid of {name}")))
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise UserError(f"the grid needs a list of values for {key}, as in [1, 2].")
    own, endings = _options(method, f"method {name}"), [key.rsplit(".", 1)[-1] for key in grid]
    for values in product(*grid.values()):
        options = [*own, *_options(dict(zip(grid, values, strict=True)), "grid")]
        if not dict(options).get("config"):
            raise UserError(f"method {name} needs a config, as in `{{config: td3bc}}`.")
        keys = endings if len(set(endings)) == len(endings) else grid
        point = ", ".join(f"{key}={as_text(value)}" for key, value in zip(keys, values, strict=True))
        yield f"{name} ({point})" if point else name, Path(slug(name), point and slug(point)), options, wanted


def _options(entry: Any, where: str) -> Options:
    options = []
    for key, value in _dotted(_mapping(entry, where)):
        if key.split(".")[0] not in FIT_OPTIONS:
            raise UserError(f"{where} cannot set {key}. Options start with {', '.join(FIT_OPTIONS)}.")
        if key == "config":
            value = [str(each) for each in _listed(value)]
            for config in value:
                find_config(config)
        options.append((key, value))
    return options


def _dotted(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and value and "class_path" not in value:
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _without_repeats(options: Options) -> Options:
    """Drops an option that a later one replaces, unless it appends, or chooses a class that others configure."""
    keys = [key for key, _ in options]
    return [
        (key, value)
        for index, (key, value) in enumerate(options)
        if key not in keys[index + 1 :] or key.endswith("+") or any(other.startswith(f"{key}.") for other in keys)
    ]


def _check_seeds(value: Any) -> None:
    seeds = value if isinstance(value, list) else []  # `seeds: 3` could mean three seeds, or seed 3
    if not seeds or any(type(seed) is not int or seed < 0 for seed in seeds) or len(set(seeds)) < len(seeds):
        raise UserError(
            f"seeds must be a list of distinct whole numbers from 0, as in [0, 1, 2], not {as_text(value)}."
        )


def _mapping(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise UserError(f"{where} must hold `name: value` pairs, not {' '.join(as_text(value).split())[:60]}.")
    return value or {}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
