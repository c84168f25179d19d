"""`tune`: short runs of several candidates, full runs of the best few, and the winner as an ordinary run."""

import math
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml
from jsonargparse import ArgumentParser

from cuorl_lightning.commands.configs import joined, read_config
from cuorl_lightning.commands.data_options import from_configs
from cuorl_lightning.commands.delivered import delivered_policy
from cuorl_lightning.commands.fit import FitCLI
from cuorl_lightning.commands.parsing import one_line_errors
from cuorl_lightning.commands.summary import summary
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.rollouts import episode_seeds, returns_of, start_rollouts
from cuorl_lightning.policy import Policy
from cuorl_lightning.report.formats import as_markdown
from cuorl_lightning.report.tables import MISSING, Table
from cuorl_lightning.simulator import Simulator
from cuorl_lightning.sweep import candidates
from cuorl_lightning.sweep.candidates import Candidate
from cuorl_lightning.sweep.cell import Cell, Options, slug
from cuorl_lightning.sweep.running import check_jobs, run_cells
from cuorl_lightning.system import launchers
from cuorl_lightning.system.messages import figures, say
from cuorl_lightning.system.storage import atomic, write_json
from cuorl_lightning.training import machine
from cuorl_lightning.training.identity import default_run_dir, locked
from cuorl_lightning.training.run_folder import FORMAT_VERSION, RunFolder, read_versioned

SHORT = 0.3  # of the updates, for the first round
FINALISTS = 3  # beside the default
EPISODES = 20
OWN = ("--run_dir", "--jobs", "--address", "--help", "-h")
NOT_TUNED = ("model", "init_from", "online_steps", "name", "print_config")


def tune(arguments: list[str]) -> None:
    """Train several methods and settings, and keep the best as a run. Repeating the command resumes it.

    It takes fit's other options too, such as --config plant.yaml, --data.source, --updates and --seeds, but no method.
    """
    launchers.forget_rank()
    machine.prepare_process()
    parser = ArgumentParser(prog="cuorl tune", description=tune.__doc__, exit_on_error=False)
    parser.add_argument("--run_dir", type=str | None, help="Where the pick goes. By default a folder in runs/.")
    parser.add_argument("--jobs", type=int | None, help="Runs at once. By default one per GPU, or else per core.")
    parser.add_argument("--address", type=str | None, help="A Ray cluster to run on, as HOST:PORT or `auto`.")
    words = list(joined(arguments))
    with one_line_errors():
        own = parser.parse_args([word for word in words if word.partition("=")[0] in OWN])
    check_jobs(own.jobs, own.address)
    tuning = Tuning([word for word in words if word.partition("=")[0] not in OWN])
    named = own.run_dir or tuning.default.config.run_dir or default_run_dir("tune", tuning.default.identity)
    folder = RunFolder(Path(named).expanduser())
    _require_free(folder, tuning.default.identity)
    folder.path.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if not folder.results.exists():
            start = {"format_version": FORMAT_VERSION, "identity": tuning.default.identity}
            write_json(folder.tuning, start)
            rows, pick = tuning.run(folder.candidates, lambda cells: run_cells(cells, own.jobs, own.address))
            write_json(folder.tuning, start | {"pick": pick.method, "candidates": rows})
            _adopt(RunFolder(pick.folder), folder)
        table = as_markdown([_table(read_versioned(folder.tuning))], [])
        folder.tuning.with_suffix(".md").write_text(table, encoding="utf-8")
    say(f"{table}\n{summary(folder)}")


@dataclass
class Tuning:
    arguments: list[str]  # of `fit`

    def __post_init__(self) -> None:
        pairs = [word.removeprefix("--").partition("=")[::2] for word in self.arguments]
        self.configs = [value for name, value in pairs if name == "config"]
        self.options: Options = [pair for pair in pairs if pair[0] != "config"]
        contents = [read_config(name).content for name in self.configs]
        names = [*(name for name, _ in self.options), *(str(key) for content in contents for key in content)]
        if refused := [name for name in names if name.partition(".")[0] in NOT_TUNED]:
            raise UserError(f"tune chooses the method and trains it anew, so leave out presets and {refused[0]}.")
        if "data.source" not in names and not from_configs(self.configs).get("source"):
            raise UserError("Name the data with --data.source, or give a --config that has it.")
        in_order = sorted(self.arguments, key=lambda word: not word.startswith("--config="))  # as in a cell
        self.default = FitCLI(["--config=td3bc", *in_order])
        if self.default.datamodule.dataset.discrete:
            self.default = FitCLI(["--config=iql", *in_order])
        self.data = self.default.datamodule
        if not self.data.dataset.rewarded:
            raise UserError("tune needs rewards to compare policies by. To imitate the data, use `fit --config bc`.")
        is_process = self.data.task is None and self.data.dataset.runs_on
        self.histories, model = candidates.histories(self.data.history, is_process), self.default.model
        self.candidates = (
            candidates.for_choices(model.temperature)
            if self.data.dataset.discrete
            else candidates.for_amounts(model.alpha, is_process)
        )
        self.candidates += [candidates.with_history(self.candidates[0], length) for length in self.histories]

    def run(self, root: Path, run_all: Callable[[list[Cell]], dict[int, str]]) -> tuple[list[dict[str, Any]], Cell]:
        """A row for each candidate, and the pick. A candidate that fails is out."""
        rows: dict[str, dict[str, Any]] = {each.name: {"name": each.name} for each in self.candidates}

        def play(name: str, among: list[Candidate], options: Options) -> list[tuple[Candidate, Cell]]:
            cells = [self._cell(root, name, each, options, place) for place, each in enumerate(among)]
            failures = run_all(cells)
            if 0 in failures:
                raise UserError(f"{cells[0]}: {failures[0]} (log: {cells[0].log})")
            for cell in cells:
                failure = failures.get(cell.position)
                rows[cell.method][name] = {"failed": failure} if failure else self._judged(RunFolder(cell.folder))
            left = [pair for place, pair in enumerate(zip(among, cells, strict=True)) if place not in failures]
            return sorted(left, key=lambda pair: -rows[pair[0].name][name]["merit"])  # a tie goes to the earlier

        default, updates = self.candidates[0], self.default.model.updates
        finalists = [default]
        if self.data.task or self._simulator.check.passed:
            short: Options = [("updates", math.ceil(SHORT * updates)), ("seeds", [self.default.model.seeds[0]])]
            short += [("evaluation.count", 1), ("evaluation.episodes", 1), ("evaluation.final_episodes", 1)]
            finalists += [each for each, _ in play("short", self.candidates, short) if each is not default][:FINALISTS]
        else:
            say("The learned simulator fails its check, so nothing can rank candidates. Only the default is trained.")
        (_, pick), *_ = play("full", finalists, [("updates", updates)])
        return list(rows.values()), pick

    def _cell(self, root: Path, name: str, candidate: Candidate, options: Options, position: int) -> Cell:
        configs, options = [candidate.preset, *self.configs], [*self.options, *options, *candidate.options]
        return Cell(name, candidate.name, root / name / slug(candidate.name), configs, options, position)

    def _judged(self, run: RunFolder) -> dict[str, Any]:
        """The mean over the seeds, and each one's verdict."""
        readings = [self._readings(delivered_policy(run, row["seed"])) for row in run.seed_rows()]
        means = {key: fmean(each[key] for each in readings) for key in ("merit", "value")}
        return means | {"verdicts": [each["verdict"] for each in readings if "verdict" in each]}

    def _readings(self, policy: Policy) -> dict[str, Any]:
        """All meet the same episodes, or the same simulator. The runs' own fresh episodes choose nothing."""
        if task := self.data.task:
            rollouts = start_rollouts(policy, task, episode_seeds("tune", 0, EPISODES))()
            return dict.fromkeys(("merit", "value"), float(task.score(returns_of(rollouts)).mean()))
        verdict = self._simulator.verdict(policy)
        return asdict(verdict) | {"merit": verdict.merit, "value": verdict.estimated_value}

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(
            self.data.dataset, max([self.data.history, *self.histories]), compiled=self.default.model.compiled
        )


def _require_free(folder: RunFolder, identity: dict[str, Any]) -> None:
    if folder.tuning.exists():
        has_progress = folder.has_progress or any(folder.candidates.rglob(folder.checkpoint.name))
        if has_progress and read_versioned(folder.tuning).get("identity") != identity:
            raise UserError(f"{folder.path} was tuned with other data or settings. Choose another --run_dir.")
    elif folder.has_outputs or folder.identity.exists() or folder.tuning.with_suffix(".md").exists():
        raise UserError(f"{folder.path} holds files that tune would overwrite. Choose another --run_dir.")


def _adopt(pick: RunFolder, folder: RunFolder) -> None:
    """results.json comes last, as in any run."""
    left_out = shutil.ignore_patterns(".*", pick.results.name, pick.cell_note.name, pick.config.name)
    shutil.copytree(pick.path, folder.path, ignore=left_out, dirs_exist_ok=True)
    config = yaml.safe_load(pick.config.read_bytes()) | {"run_dir": str(folder.path)}
    folder.config.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    with atomic(folder.results) as draft:
        shutil.copyfile(pick.results, draft)


def _table(record: dict[str, Any]) -> Table:
    rows = record["candidates"]
    style = figures([row[name]["value"] for row in rows for name in ("short", "full") if "value" in row.get(name, {})])

    def text(entry: dict[str, Any]) -> str:
        if "value" not in entry:
            return f"failed: {entry['failed']}" if entry else MISSING
        verdicts = ", ".join(dict.fromkeys(entry["verdicts"]))
        return f"{entry['value']:{style}}" + (f" ({verdicts})" if verdicts else "")

    return Table(
        f"The pick: {record['pick']}",
        "Scores in the environment, or else rewards in the learned simulator, where the pick also pays for its doubt.",
        ["Candidate", f"After {SHORT:.0%} of the updates", "After all"],
        [[row["name"], text(row.get("short", {})), text(row.get("full", {}))] for row in rows],
    )
