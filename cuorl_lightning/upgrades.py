"""Brings what earlier format versions stored up to date, as it is read. Files are never changed in place."""

from typing import Any

Stored = dict[str, Any]

_OWN = "cuorl_lightning.algorithms."
# Settings that POR and Dual POR had, at the values that left them off. With any other value a run is WaypointPOR.
_MAZE_SETTINGS = {"position": (), "wavelengths": (), "jitter": 0.0, "value_cosine": False, "mixture": False}

_AMOUNTS = {"actions": "continuous"}  # as all were before format 3, even with a column of 0 and 1 among them
EVALUATION = {"estimator": "fitted_q", "play_off": 0}  # as it was before format 3
UNDOUBTING = {"patience": 0.0, "nudge": 0.0}  # CUORL before format 4
CUORL = "cuorl_lightning.curricula.CUORL"
# Before format 3, WaypointPOR took nothing from the data.
_AS_GIVEN = {"stride": 0.0, "value_unit": 1.0}
_WAYPOINT_DEFAULTS = _AS_GIVEN | {"position": (0, 1), "reach": (), "wavelengths": (), "jitter": 0.0}


def model(path: str, settings: Stored, version: int) -> tuple[str, Stored]:
    """An algorithm's class and settings."""
    path, settings = _first_model(path, settings) if version == 1 else (path, settings)
    if version < 3 and {"position", "mixture", "wavelengths", "jitter"} <= set(settings):
        settings = settings | _AS_GIVEN | {"reach": []}
    if version < 3 and "least_share" in settings:  # CompassPOR
        settings = settings | {"most_cost": None}
    return path, settings


def _first_model(path: str, settings: Stored) -> tuple[str, Stored]:
    if not {"guide_objective", "pretraining"} <= set(settings):
        return path, settings
    settings = settings | {"value_weight": settings["alpha"], "behaviour_rate": settings["policy_rate"]}
    if path.startswith(_OWN) and any(settings.get(name) for name in _MAZE_SETTINGS):
        absent = _MAZE_SETTINGS | {"horizon": 1, "eta": 1.0, "guides": 2 if "eta" in settings else 1}
        as_stored = {name: list(value) if value == () else value for name, value in absent.items()}
        return _OWN + "WaypointPOR", as_stored | settings
    return path, {name: value for name, value in settings.items() if name not in _MAZE_SETTINGS}


def policy(stored: Stored) -> Stored:
    if stored["format_version"] >= 3:
        return stored
    path, settings = model(stored["algorithm"], stored["settings"], stored["format_version"])
    return stored | {"algorithm": path, "settings": settings, "spaces": stored.get("spaces") or _spaces(stored)}


def checkpoint(stored: Stored) -> None:
    """In place, as Lightning's hook needs it."""
    if stored["format_version"] == 1:
        _first_checkpoint(stored)
    if stored["format_version"] < 3:
        state = stored["state_dict"]
        steps = [name for name in state if name.startswith("optimisers.") and name.endswith(".steps")]
        state |= {name.removesuffix("steps") + "first_step": 0 * state[name] for name in steps}
        stored["data"]["by_returns"] = True
        stored |= {"chosen": _WAYPOINT_DEFAULTS, "parent": None}
    if stored["format_version"] < 4:
        stored["data"]["doubt"] = UNDOUBTING


def _first_checkpoint(stored: Stored) -> None:
    stopped_at = stored["journal"]["stopped_at"]
    stored["journal"]["stopped_with"] = {
        seed: {"updates": stopped_at[seed], "weights": weights} for seed, weights in stored["stopped_weights"].items()
    }
    stored["data"] = stored["OfflineData"] | {"rules": 1, "spaces": _spaces(stored), "rewards": None}
    stored["precision"] = None
    state, unused = stored["state_dict"], "optimisers.adams.multiplier."
    if unused + "steps" in state and not state[unused + "steps"].any():  # CQL had it even without a Lagrange gap
        stored["state_dict"] = {name: tensor for name, tensor in state.items() if not name.startswith(unused)}


def config_version(content: Stored) -> int | None:
    """None for a config that no run stored. At first there was no version, and always an empty `when_source`."""
    if not all(isinstance(content.get(key), dict) for key in ("model", "data")):
        return None
    return 1 if content.get("when_source") == {} else content.get("format_version")


def config(stored: Stored, version: int) -> Stored:
    upgraded = {key: value for key, value in stored.items() if key not in ("when_source", "format_version")}
    path, settings = model(stored["model"]["class_path"], stored["model"].get("init_args", {}), version)
    data = dict(stored["data"])
    if version < 3:
        upgraded["evaluation"] = (stored.get("evaluation") or {}) | EVALUATION
        data |= _AMOUNTS
    if isinstance(curriculum := data.get("curriculum"), dict) and curriculum.get("class_path") == CUORL:
        plan, added = _cuorl(version)
        data["curriculum"] = {"class_path": plan, "init_args": added | curriculum.get("init_args", {})}
    return upgraded | {"model": {"class_path": path, "init_args": settings}, "data": data}


def identity(stored: Stored) -> Stored:
    """The flat settings in a run's run.json."""
    flat, version = stored["identity"], stored["format_version"]
    own = {key.removeprefix("model."): value for key, value in flat.items() if key.startswith("model.")}
    path, settings = model(own.get("class", ""), own, version)
    others = {key: value for key, value in flat.items() if not key.startswith("model.")}
    settings |= {"class": path} if path else {}
    rules: Stored = {"data.rules": 1} if version == 1 else {}
    if version < 3:
        rules |= {"data.actions": "continuous"} | {f"evaluation.{key}": value for key, value in EVALUATION.items()}
    if version < 4 and flat.get("data.curriculum.class") == CUORL:
        plan, added = _cuorl(version)
        rules |= {f"data.curriculum.{key}": value for key, value in (added | {"class": plan}).items()}
    return others | {f"model.{key}": value for key, value in settings.items()} | rules


def _cuorl(version: int) -> tuple[str, Stored]:
    """The class that CUORL stood for, and the settings that it lacked."""
    return ("cuorl_lightning.curricula.ReturnFloor", {}) if version < 3 else (CUORL, UNDOUBTING)


def _spaces(stored: Stored) -> Stored:
    """Neither names nor the range of the observations were kept."""
    scaling = stored["scaling"]
    mean, low, high = scaling["observation_mean"], scaling["action_low"], scaling["action_high"]
    half, endless = (high - low) / 2, mean.new_full(mean.shape, float("inf"))
    observation = {"centre": mean, "spread": scaling["observation_std"], "low": -endless, "high": endless}
    return {
        "observation": observation | {"names": (), "keys": stored.get("observation_keys", ())},
        "action": {"centre": low + half, "spread": half.where(half > 0, 1.0), "low": low, "high": high, "names": ()},
    }
