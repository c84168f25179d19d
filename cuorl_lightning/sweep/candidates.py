"""What `tune` tries. The first candidate is the default, which the others have to beat."""

from typing import NamedTuple

from cuorl_lightning.spaces.history import LONGEST
from cuorl_lightning.sweep.cell import Options

USUAL_HISTORY = 12


class Candidate(NamedTuple):
    name: str
    preset: str
    options: Options


def for_amounts(alpha: float, is_process: bool) -> list[Candidate]:
    """`alpha` is what `td3bc` has for this data."""
    alphas = [factor * alpha for factor in (0.25, 4, 16)]
    return [
        Candidate("td3bc", "td3bc", []),
        *(Candidate(f"td3bc, alpha {each:g}", "td3bc", [("model.alpha", each)]) for each in alphas),
        Candidate("td3bc, CUORL", "td3bc", [("data.curriculum", "CUORL")]),
        Candidate("iql", "iql", []),
        *([] if is_process else [Candidate("dualpor_antmaze", "dualpor_antmaze", []), Candidate("bc", "bc", [])]),
    ]


def for_choices(temperature: float) -> list[Candidate]:
    """`temperature` is what `iql` has for this data."""
    temperatures = [factor * temperature for factor in (0.3, 3)]
    return [
        Candidate("iql", "iql", []),
        *(Candidate(f"iql, temperature {each:g}", "iql", [("model.temperature", each)]) for each in temperatures),
        Candidate("iql, CUORL", "iql", [("data.curriculum", "CUORL")]),
        Candidate("cql", "cql", []),
        Candidate("bc", "bc", []),
    ]


def histories(history: int, is_process: bool) -> list[int]:
    """The other lengths to try."""
    lengths = (history // 2, min(2 * history, LONGEST)) if history else (USUAL_HISTORY,) * is_process
    return [length for length in lengths if length not in (0, history)]


def with_history(default: Candidate, length: int) -> Candidate:
    return Candidate(f"{default.name}, history {length}", default.preset, [("data.history", length)])
