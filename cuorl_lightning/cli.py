"""The command line. A command's module is imported only when it is called, so that help is instant."""

import errno
import gc
import os
import pkgutil
import signal
import sys
import warnings
from collections.abc import Sequence

from cuorl_lightning.config.document import check_arguments
from cuorl_lightning.errors import UserError
from cuorl_lightning.system import launchers, workers

COMMANDS = {
    "fit": ("commands.fit:fit", "train, or resume, a run"),
    "tune": ("commands.tune:tune", "train several methods and settings, and keep the best"),
    "inspect": ("commands.inspect:from_command_line", "describe and check a dataset"),
    "example": ("commands.example:example", "write a simulated plant's log to practise on"),
    "evaluate": ("commands.evaluate:evaluate", "score a finished run on new episodes"),
    "export": ("commands.export:export", "write a run's policy as ONNX or torch.export"),
    "collect": ("commands.collect:collect", "train SAC online and record datasets from its checkpoints"),
    "sweep": ("commands.sweep:sweep", "run a grid of methods, datasets and seeds"),
    "report": ("commands.report:report", "make tables and plots from runs"),
}
USAGE = "\n".join(
    [
        "usage: cuorl COMMAND [options]\n\nOffline reinforcement learning on Lightning.\n",
        *(f"  {name:<10}{summary}" for name, (_, summary) in COMMANDS.items()),
        "\nStart with `cuorl fit --config dualpor_antmaze`. `cuorl COMMAND --help` lists a command's options.",
    ]
)
# The full list needs torch and Lightning, which take seconds to import.
FIT_USAGE = """usage: cuorl fit --config NAME [options]

Train one agent per seed. Repeating a command resumes its run.

  --config NAME            a YAML file or a preset, such as td3bc; may be repeated
  --data.source SRC        a path, a Minari id, d4rl:NAME, ogbench:NAME, bundled:NAME, or a list "[a,b]"
  --data.env ID            the Gymnasium id to score in, or none
  --data.curriculum NAME   CUORL, ReturnFloor, Selection, Weighting, ReturnFilter or AdvantageWeighting
  --updates N              gradient updates per seed
  --seeds "[0,1,2]"        one agent is trained for each
  --init_from DIR          go on from a finished run, in a new folder
  --online_steps N         then learn in the environment for so many steps
  --run_dir DIR            the run's folder; by default one in runs/
  --print_config           show the resulting settings, and stop

`cuorl fit --help all` lists every option, and `cuorl fit --model.help TD3BC` those of an algorithm."""


def main(arguments: Sequence[str] | None = None) -> None:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        print(USAGE)
        return
    if command == "fit" and rest in (["-h"], ["--help"]):
        print(FIT_USAGE)
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
        os.environ["PYTHONWARNINGS"] = "ignore"  # for helper processes
    gc.set_threshold(100_000)  # collecting every 700 objects costs seconds while torch is imported and traces
    try:
        run(command, rest)
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        advice = " Free some space and repeat the command." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        sys.exit(f"Error: {error}.{advice}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        workers.shut_down()


def run(command: str, arguments: list[str]) -> None:
    if command not in COMMANDS:
        raise UserError(f"There is no command {command}. Choose from {', '.join(COMMANDS)}.")
    check_arguments(arguments)
    name = f"cuorl_lightning.{COMMANDS[command][0]}"
    if command in ("fit", "inspect", "tune"):  # these take configs, and so read their own arguments
        pkgutil.resolve_name(name)(arguments)
    else:
        from cuorl_lightning.commands.parsing import call_with_arguments

        launchers.forget_rank()  # before Lightning is imported and reads it
        call_with_arguments(pkgutil.resolve_name(name), command, arguments)
