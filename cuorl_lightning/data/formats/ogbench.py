"""OGBench's files: arrays with no rewards, whose `terminals` mark a trajectory's last row and never a termination."""

from dataclasses import replace
from typing import Any

from cuorl_lightning.data.options import ReadOptions

_REQUIRED = {"observations", "actions", "terminals"}
_SIMULATOR_STATE = {"qpos", "qvel", "button_states"}


def in_usual_names(arrays: dict[str, Any], options: ReadOptions) -> dict[str, Any]:
    """Any other file's arrays stay as they are, and so do `terminals` that a column map explains."""
    explained = any(named in ("terminals", ["terminals"]) for named in (options.columns or {}).values())
    if explained or set(arrays) - _SIMULATOR_STATE != _REQUIRED:
        return arrays
    offered = arrays if options.columns else _REQUIRED  # or a note would ask whether the simulator's state is a reward
    return {"timeouts" if name == "terminals" else name: array for name, array in arrays.items() if name in offered}


def trusting_a_simulator(arrays: dict[str, Any], options: ReadOptions) -> ReadOptions:
    """A file with the simulator's own state has no sensor that could fail: a far value is, say, a tumbling cube."""
    simulated = set(arrays) - _SIMULATOR_STATE == _REQUIRED and "qpos" in arrays
    return replace(options, failed_readings="keep") if simulated and options.failed_readings == "auto" else options
