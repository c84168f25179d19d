"""`fit`: LightningCLI, around a run folder that can be resumed."""

import json
import math
from contextlib import nullcontext
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import TensorBoardLogger
from lightning_utilities.core.rank_zero import rank_zero_only

from cuorl_lightning.algorithms import Algorithm
from cuorl_lightning.callbacks import Evaluation, Results
from cuorl_lightning.callbacks.checkpoint import RollingCheckpoint, SafeCheckpointIO, rewind_log
from cuorl_lightning.callbacks.progress import UpdatesBar
from cuorl_lightning.commands.parsing import one_line_errors
from cuorl_lightning.commands.summary import summary
from cuorl_lightning.config.presets import find_config
from cuorl_lightning.errors import UserError
from cuorl_lightning.system.messages import say
from cuorl_lightning.system.storage import atomic
from cuorl_lightning.training import machine
from cuorl_lightning.training.datamodule import OfflineData
from cuorl_lightning.training.identity import claim, default_run_dir, defaults_of, identity_of, refuse_changes
from cuorl_lightning.training.run_folder import RunFolder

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
        add("--run_dir", type=str | None, help="The run's folder. By default, one in runs/ named after its settings.")
        add("--name", type=str | None, help="The method's name in reports.")
        add("--checkpoint_seconds", type=float, default=15.0, help="The least time between checkpoints.")
        add("--when_source", type=dict[str, dict], default={}, help="Settings for sources that match a pattern.")
        parser.link_arguments("updates", "model.init_args.updates", whole_number)
        parser.link_arguments("seeds", "model.init_args.seeds", lambda s: (s,) if isinstance(s, int) else tuple(s))
        parser.add_class_arguments(Evaluation, "evaluation")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        """The settings of `when_source` apply right after the first config, so later configs and flags win."""
        arguments = [part for arg in args for part in (arg.split("=", 1) if arg.startswith("--config=") else [arg])]
        places = [index for index in range(1, len(arguments)) if arguments[index - 1] in ("--config", "-c")]
        for place in places:
            arguments[place] = str(find_config(arguments[place]))
        if not places and not any(argument.startswith(("--model", "-h", "--help")) for argument in arguments):
            raise UserError("Choose a method, as in `cuorl fit --config td3bc`.")
        self.preset = Path(arguments[places[0]]).stem if places else "run"
        with one_line_errors():
            plain = parser.parse_args([argument for argument in arguments if not argument.startswith("--print_config")])
            sources = plain.data.source if isinstance(plain.data.source, list) else [plain.data.source]
            for pattern, settings in reversed(plain.when_source.items() if places else []):
                if all(any(fnmatch(str(source), each) for each in pattern.split("|")) for source in sources):
                    arguments[places[0] + 1 : places[0] + 1] = ["--config", json.dumps(settings)]
            self.config = parser.parse_args(arguments)
        model = self.config.model.init_args
        self.config.when_source, self.config.updates, self.config.seeds = {}, model.updates, list(model.seeds)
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
        listed = options["callbacks"] if isinstance(options["callbacks"], list) else [options["callbacks"]]
        # A later preset replaces an earlier callback of the same class.
        chosen: dict[type, Callback] = {type(callback): callback for callback in listed if callback}
        settings = json.loads(self.parser.dump(config, format="json", skip_none=False))
        plugins = options["plugins"] if isinstance(options["plugins"], list) else [options["plugins"]]
        options |= {"callbacks": list(chosen.values()), "plugins": [*filter(None, plugins), SafeCheckpointIO()]}
        options, processes = machine.place(options)
        self.identity = identity_of(settings, self.datamodule, processes)
        parts = {"model": self.model, "data": self.datamodule, "data.curriculum": self.datamodule.curriculum}
        self.defaults = defaults_of(parts | {"evaluation": self.config_init.evaluation})
        self.folder = RunFolder(Path(config.run_dir or default_run_dir(self.preset, self.identity)).expanduser())
        options["callbacks"] = [
            self.config_init.evaluation,
            *options["callbacks"],
            Results(self.folder.path, config.name),
            RollingCheckpoint(self.folder, config.checkpoint_seconds),
            *([] if options["enable_progress_bar"] is False else [UpdatesBar()]),
        ]
        if options["logger"] in (None, True):
            options["logger"] = TensorBoardLogger(self.folder.tensorboard, "", "", default_hp_metric=False)
        return Trainer(**options)


def whole_number(value: float) -> int:
    """Lets a count be typed as 1e6."""
    if value % 1:
        raise UserError(f"updates must be a whole number, not {value}.")
    return int(value)


def fit(arguments: list[str]) -> None:
    machine.prepare_process()
    cli = FitCLI(arguments)
    folder, trainer = cli.folder, cli.trainer
    writes = rank_zero_only.rank == 0  # type: ignore[attr-defined]
    if not writes and folder.identity.exists():  # or this rank would wait for a first one that has refused
        refuse_changes(folder, cli.identity, cli.defaults)
    with claim(folder, cli.identity, cli.defaults) if writes else nullcontext():
        if folder.results.exists():
            say(f"This run is finished.\n{summary(folder)}")
            return
        resuming = folder.checkpoint.exists()
        say(f"{'Resuming' if resuming else 'Starting'} {folder.path}: {cli.datamodule.describe()}")
        say(f"Device: {machine.describe(machine.training_device(trainer))}.")
        if writes:
            rewind_log(folder)
            with atomic(folder.config) as draft:
                draft.write_text(cli.parser.dump(cli.config), encoding="utf-8")
        for logger in [] if resuming else trainer.loggers:
            tracked = {"delivered_score": math.nan} if isinstance(logger, TensorBoardLogger) else None
            logger.log_hyperparams(cli.identity, tracked)
        trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=folder.checkpoint if resuming else None)
        if writes:
            say(summary(folder))
