"""`fit`: LightningCLI, around a run folder that can be resumed."""

import glob
import json
import math
import shutil
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from lightning import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import TensorBoardLogger
from lightning_utilities.core.rank_zero import rank_zero_only

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.callbacks import Evaluation, Results
from cuorl_lightning.callbacks.checkpoint import RollingCheckpoint, SafeCheckpointIO, rewind_log
from cuorl_lightning.callbacks.progress import UpdatesBar
from cuorl_lightning.commands.layering import described, layered
from cuorl_lightning.commands.parsing import one_line_errors
from cuorl_lightning.commands.summary import summary
from cuorl_lightning.errors import DamagedFile, UserError
from cuorl_lightning.policy import Policy
from cuorl_lightning.system.messages import say
from cuorl_lightning.system.storage import atomic
from cuorl_lightning.training import adding, machine
from cuorl_lightning.training.datamodule import OfflineData
from cuorl_lightning.training.identity import (
    claim,
    default_run_dir,
    defaults_of,
    identity_of,
    locked,
    refuse_changes,
)
from cuorl_lightning.training.run_folder import IDENTITY_VERSION, RunFolder

# A run's length and batches come from `updates` and `data.stages`, and its precision from the model.
FIXED_TRAINER_KEYS = (
    *("max_epochs", "min_epochs", "max_steps", "min_steps", "max_time", "limit_train_batches", "overfit_batches"),
    *("fast_dev_run", "precision", "enable_checkpointing", "gradient_clip_val", "accumulate_grad_batches", "barebones"),
)


class FitCLI(LightningCLI):
    """Train one agent per seed. Repeating a command resumes its run."""

    def __init__(self, arguments: list[str]) -> None:
        super().__init__(
            Algorithm,
            OfflineData,
            save_config_callback=None,
            trainer_defaults={"devices": 1, "enable_model_summary": False},
            seed_everything_default=False,
            parser_kwargs={"prog": "cuorl fit", "description": self.__doc__, "exit_on_error": False},
            subclass_mode_model=True,
            args=arguments,
            run=False,
            auto_configure_optimizers=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        add = parser.add_argument
        add("--updates", type=int | float, default=Algorithm.updates, help="Gradient updates per seed.")
        add("--seeds", type=list[int] | int, default=[0], help="One agent is trained for each.")
        add(
            "--init_from",
            type=str | None,
            help="A finished run to go on from, with its settings unless you give others.",
        )
        add("--online_steps", type=int | float, default=0, help="Steps in the environment, after the updates.")
        add("--run_dir", type=str | None, help="The run's folder. By default, one in runs/ named after its settings.")
        add("--name", type=str | None, help="The method's name in reports.")
        add("--checkpoint_seconds", type=float, default=15.0, help="The least time between checkpoints.")
        add("--for_task", type=dict[str, dict], default={}, help="In a config: settings for known tasks.")
        add("--format_version", type=int, default=IDENTITY_VERSION, help="That of a stored config.")
        parser.link_arguments("updates", "model.init_args.updates", whole_number)
        parser.link_arguments("online_steps", "model.init_args.online_steps", whole_number)
        parser.link_arguments("init_from", "model.init_args.init_from")
        parser.link_arguments("seeds", "model.init_args.seeds", lambda s: (s,) if isinstance(s, int) else tuple(s))
        parser.add_class_arguments(Evaluation, "evaluation")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        printing = [argument for argument in args if argument.startswith("--print_config")]
        with one_line_errors():
            self.layers = layered([argument for argument in args if argument not in printing], parser.parse_args)
            self.config = config = parser.parse_args(self.layers.arguments)
            model, callbacks = config.model.init_args, _listed(config.trainer.callbacks)
            config.for_task, config.updates, config.seeds = {}, model.updates, list(model.seeds)
            config.online_steps = model.online_steps
            # A later config replaces an earlier callback of the same class.
            config.trainer.callbacks = list({callback.class_path: callback for callback in callbacks}.values())
            if printing:
                parser.parse_args([f"--config={parser.dump(config, format='json', skip_none=False)}", *printing])
        for key in FIXED_TRAINER_KEYS:
            if self.config.trainer[key] != parser.get_default(f"trainer.{key}"):
                raise UserError(f"trainer.{key} cannot be set. Use --updates, --data.stages or --model.precision.")

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except ValueError as error:  # jsonargparse wraps what a constructor raises
            cause: BaseException | None = error
            while cause and not isinstance(cause, UserError):
                cause = cause.__cause__
            raise cause or error from None

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        config, options = self.config, self.config_init.trainer.as_dict()
        settings = json.loads(self.parser.dump(config, format="json", skip_none=False))
        options["plugins"] = [*_listed(options["plugins"]), SafeCheckpointIO()]
        options, processes = machine.place(options)
        self.datamodule.share_reading(self.layers.probe)
        self.identity = identity_of(settings, self.datamodule, processes)
        parts = {"model": self.model, "data": self.datamodule, "data.curriculum": self.datamodule.curriculum}
        self.defaults = defaults_of(parts | {"evaluation": self.config_init.evaluation})
        preset = self.layers.first_config.stem if self.layers.first_config else "run"
        self.folder = RunFolder(Path(config.run_dir or default_run_dir(preset, self.identity)).expanduser())
        self.task_settings: dict[str, Any] | None = self.layers.record
        if self.folder.has_progress:
            with suppress(DamagedFile, OSError):
                self.task_settings = self.folder.read_start().get("task_settings")
        options["callbacks"] = [
            self.config_init.evaluation,
            *options["callbacks"],
            Results(self.folder.path, config.name, self.task_settings),
            RollingCheckpoint(self.folder, config.checkpoint_seconds),
            *([] if options["enable_progress_bar"] is False else [UpdatesBar()]),
        ]
        if options["logger"] in (None, True):
            options["logger"] = TensorBoardLogger(self.folder.tensorboard, "", "", default_hp_metric=False)
        return Trainer(**options)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def whole_number(value: float) -> int:
    """Lets a count be typed as 1e6."""
    if value % 1:
        raise UserError(f"A count of updates or steps must be a whole number, not {value}.")
    return int(value)


def _is_whole(folder: RunFolder, seeds: Sequence[int]) -> bool:
    """Whether the run has finished, and none of what it delivered has to be rebuilt from its checkpoint."""
    if not folder.results.exists():
        return False
    try:
        folder.read_results()
        for seed in seeds:
            Policy.load(folder.policy(seed))
    except DamagedFile as error:
        if not folder.checkpoint.exists():
            raise UserError(
                f"{folder.path} has a missing or damaged file, and no checkpoint to rebuild it from. "
                "Delete its results.json to train again."
            ) from error
        return False
    return True


def _write_config(cli: FitCLI, path: Path) -> None:
    with atomic(path) as draft:
        draft.write_text(cli.parser.dump(cli.config, skip_none=False), encoding="utf-8")


def _add_seeds(cli: FitCLI, seeds: list[int]) -> None:
    folder, added = cli.folder, RunFolder(cli.folder.path / f"adding-{'-'.join(map(str, seeds))}")
    say(f"{folder.path} is finished but for the seed(s) {seeds}. Only those are trained.")
    _write_config(cli, settings := added.path / "whole.yaml")
    try:
        _train(FitCLI([f"--config={settings}", f"--seeds={seeds}", f"--run_dir={added.path}"]))
    finally:
        if not added.has_progress:
            shutil.rmtree(added.path)
    with locked(folder):
        adding.join(folder, added, cli.model.seeds)
        _write_config(cli, folder.config)
        adding.record_seeds(folder, cli.model.seeds)
        shutil.rmtree(added.path)


def _copy_of_fewer_seeds(cli: FitCLI) -> None:
    """A folder that is named after its settings starts as a copy of a finished one that only lacks seeds."""
    path, config = cli.folder.path, cli.layers.first_config
    others = sorted(path.parent.glob(f"{glob.escape(path.name.rpartition('-')[0])}-*"))
    lacks = {
        other: len(adding.missing_seeds(RunFolder(other), cli.identity, cli.defaults))
        for other in [*others, *([config.parent] if config else [])]
    }
    if usable := [other for other in lacks if lacks[other]]:
        with atomic(path) as draft:
            shutil.copytree(min(usable, key=lacks.__getitem__), draft)


def fit(arguments: list[str]) -> None:
    machine.prepare_process()
    cli = FitCLI(arguments)
    if rank_zero_only.rank == 0 and cli.trainer.world_size == 1:  # type: ignore[attr-defined]
        if not cli.config.run_dir and not cli.folder.path.exists():
            _copy_of_fewer_seeds(cli)
        if seeds := adding.missing_seeds(cli.folder, cli.identity, cli.defaults):
            _add_seeds(cli, seeds)
    _train(cli)
    say(summary(cli.folder))


def _train(cli: FitCLI) -> None:
    folder, trainer = cli.folder, cli.trainer
    writes = rank_zero_only.rank == 0  # type: ignore[attr-defined]
    if (
        not writes and folder.has_progress and folder.identity.exists()
    ):  # or this rank would wait for a first one that has refused
        refuse_changes(folder, cli.identity, cli.defaults)
    start, first = {"identity": cli.identity, "task_settings": cli.task_settings}, cli.layers.first_config
    is_own_config = first is not None and first.resolve() == folder.config.resolve() and folder.checkpoint.exists()
    with claim(folder, start, cli.defaults, is_own_config) if writes else nullcontext():
        if _is_whole(folder, cli.model.seeds):
            say("This run is finished.")
            return
        resuming = cli.model.board.resuming = folder.checkpoint.exists()
        say(f"{'Resuming' if resuming else 'Starting'} {folder.path}: {cli.datamodule.describe()}")
        say(f"Device: {machine.describe(machine.training_device(trainer))}.")
        if cli.task_settings:
            say(described(cli.task_settings))
        if writes:
            rewind_log(folder)
            _write_config(cli, folder.config)
        for logger in [] if resuming else trainer.loggers:
            tracked = {"delivered_score": math.nan} if isinstance(logger, TensorBoardLogger) else None
            logger.log_hyperparams(cli.identity, tracked)
        trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=folder.checkpoint if resuming else None)
        if not writes:
            machine.end_helper_rank()
