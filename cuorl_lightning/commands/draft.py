"""A config for the user to finish, drafted from the names and contents of a bare export's columns."""

import re
from collections.abc import Sequence

import numpy as np
import yaml

from cuorl_lightning.data.formats.sql import identifier, literal
from cuorl_lightning.data.formats.survey import Survey
from cuorl_lightning.data.origin import listing

_OUTPUT = re.compile(r"(?<![a-z])(op|out|output|co|mv|cmd|command|valve)(?![a-z])", re.IGNORECASE)
_SET_POINT = re.compile(r"(?<![a-z])(sp|sv|set[ _]?point|target)(?![a-z])", re.IGNORECASE)
_MANUAL = re.compile(r"man|hand", re.IGNORECASE)


def draft(source: str | list[str], survey: Survey) -> str:
    numbers = survey.numbers
    targets = [name for name in numbers if _SET_POINT.search(name)]
    actions = [name for name in numbers if _OUTPUT.search(name) and name not in targets]
    measured = [name for name in numbers if name not in (*targets, *actions)]
    loops = [(target, _nearest_in_value(target, measured, survey)) for target in targets if measured]
    errors = [f"{identifier(target)} - {identifier(reading)}" for target, reading in loops]
    costs = [f"abs({identifier(target)} - {identifier(f'next.{reading}')})" for target, reading in loops]
    lines = [
        "# Nothing in this table says what is observed and what is commanded, so this is a draft, guessed from the",
        f"# names and the first {survey.rows:,} rows. Save it as plant.yaml, check every line, and then run",
        "#   cuorl inspect --config plant.yaml --plot tags.png",
        "data:",
        f"  source: {_yaml(source)}",
        "  columns:",
        _time(survey),
        "    observation:  # what the controller may read; take out what has no bearing on it",
        *(f"      - {_described(name, survey)}" for name in (*measured, *targets)),
        *(f"      - {_yaml(error)}" for error in errors),
        "    action:  # what it commands" if actions else "    action: []  # move here what the controller commands",
        *(f"      - {_described(name, survey)}" for name in actions),
        f"  reward: {_yaml('-' + ' - '.join(costs))}" if costs else _reward_example(measured),
        *_process_settings(actions, survey),
        *_conditions(measured, survey),
    ]
    return "\n".join(lines)


def _time(survey: Survey) -> str:
    if not (names := survey.time_names):
        return "    # time: NAME  # none was found, so each row is taken to follow the one above it"
    value, (day_first, month_first) = _yaml(names if names[1:] else names[0]), survey.time.T
    if np.array_equal(np.isnan(day_first), np.isnan(month_first)) and (np.abs(day_first - month_first) > 0).any():
        keys = ["time_day_first", "time_month_first"]
        return f"    {keys.pop(survey.likelier_reading)}: {value}  # or {keys[0]}: the dates fit both"
    return f"    time: {value}"


def _nearest_in_value(target: str, readings: Sequence[str], survey: Survey) -> str:
    def distance(name: str) -> float:
        apart = np.abs(survey.numbers[name] - survey.numbers[target])
        return float(np.median(np.nan_to_num(apart, nan=np.inf)))

    return min(readings, key=distance)


def _described(name: str, survey: Survey) -> str:
    values = survey.numbers[name]
    low, middle, high = np.quantile(values[np.isfinite(values)], (0, 0.5, 1))
    failed = f"; {count:,} blank or text" if (count := np.count_nonzero(~np.isfinite(values))) else ""
    return f"{_yaml(name)}  # {low:.5g} to {high:.5g}, median {middle:.5g}{failed}"


def _reward_example(measured: Sequence[str]) -> str:
    cost = f"-abs(0 - {identifier('next.' + (measured[0] if measured else 'NAME'))})"
    return f"  # reward: {_yaml(cost)}  # put the target in place of 0; without a reward, only imitation is possible"


def _process_settings(actions: Sequence[str], survey: Survey) -> list[str]:
    moves = {name: np.fmax.reduce(np.abs(np.diff(survey.numbers[name])), initial=0) for name in actions}
    limits = ", ".join(f"{_yaml(name)}: {float(f'{move:.3g}') or 1}" for name, move in moves.items()) or "NAME: 1"
    return [
        "  # With a reward, either of the next two brings the training settings for a process.",
        f"  {'' if survey.time_names else '# '}history: 12  # past steps to see: about twice the dead time",
        f"  # max_move: {{{limits}}}  # the real limit per step{'; these are the largest moves here' * bool(moves)}",
    ]


def _conditions(measured: Sequence[str], survey: Survey) -> list[str]:
    found = {}
    for name, counts in survey.texts.items():
        values = [value for value, _ in counts.most_common()]
        if len(values) > 1 and not any(map(_MANUAL.match, values)):
            found[f"{identifier(name)} = {literal(values[0])}"] = f"of {listing(values, 5)}"
    for name in measured:
        numbers, usual = survey.numbers[name], np.nanmedian(survey.numbers[name])
        idle, low = (np.mean(numbers < share * usual) for share in (0.05, 0.5))
        if usual > 0 and idle > max(0.002, 0.8 * low) and np.mean(numbers < -0.05 * usual) < idle / 4:
            found[f"{identifier(name)} > {usual / 2:.2g}"] = f"it is near 0 in {idle:.1%} of the rows"
    lines = [f"  # where: {_yaml(condition)}  # {remark}" for condition, remark in found.items()]
    advice = "  # To leave out shutdowns, keep only the rows that meet a condition. Manual operation is worth keeping."
    return [advice, *(lines or ["  # where: '\"NAME\" > 0'"])]


def _yaml(value: str | list[str]) -> str:
    """On one line, whatever the text holds."""
    style = None if "".join(value).isprintable() else '"'
    return yaml.safe_dump([value], default_flow_style=True, default_style=style, allow_unicode=True, width=np.inf)[1:-2]
