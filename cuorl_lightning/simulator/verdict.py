"""From simulated trials to a value with an interval, and to whether the policy beats the log."""

import math
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from cuorl_lightning.simulator.check import Check
from cuorl_lightning.simulator.trials import Trials

# The strangeness from which a step is lost: for the interval's low end, the value, and the high end. It is stricter
# where episodes can end, because a model that has never seen a way to fail lets the episode go on.
LEVELS = {True: (1.5, 1.75, 3.0), False: (2.0, 4.0, math.inf)}
MOST_LOST = 0.25  # of the steps, for a verdict
FEWEST = 5
Z, STUDENT = 1.645, 2.353  # for 90%; the second is for the mean of four members
SHARED_ERROR = 0.08  # of the shortfall from the log's best rewards, for what all members get wrong alike


@dataclass(frozen=True)
class Outcomes:
    """Each is [members, trials, steps]."""

    rewards: Tensor
    alive: Tensor  # the probability that the episode has not ended
    strangeness: Tensor  # the members' disagreement about here; the log's own is seldom over 1


@dataclass(frozen=True)
class Verdict:
    """Values are in the logged reward's unit, per `unit`, and the interval is for 90%."""

    verdict: Literal["better", "worse", "cannot tell"]
    reason: str | None  # why it cannot tell
    estimated_value: float
    estimated_low: float
    estimated_high: float
    logged_value: float
    unit: Literal["step", "episode"]
    outside_data: float  # the share of simulated steps that were lost
    model_error: float | None

    @property
    def merit(self) -> float:
        """What policies are ranked by, so that a gain which only the model believes in does not win."""
        return (self.estimated_value + self.estimated_low) / 2


def decide(outcomes: Outcomes, trials: Trials, check: Check) -> Verdict:
    weights = trials.weights[:, : outcomes.alive.shape[-1]] * outcomes.alive

    strict, usual, lenient = LEVELS[trials.can_end]

    def lost(level: float) -> Tensor:
        """Where episodes end, a policy that has left the data is taken to have failed for good."""
        beyond = outcomes.strangeness > level
        return beyond.cummax(-1).values if trials.can_end else beyond

    def values(level: float) -> Tensor:
        """[members, trials]. A lost step earns the log's worst reward or less, and after a failure nothing."""
        instead = min(trials.worst, 0) if trials.can_end else outcomes.rewards.clamp(max=trials.worst)
        return (weights * outcomes.rewards.where(~lost(level), instead)).sum(-1)

    central, logged = values(usual), float(trials.logged.mean())
    # The trials are a sample of the log, and what the log earned in them tells how lucky a sample.
    luck, by_trial = trials.as_logged - trials.as_logged.mean(), central.mean(0)
    slope = float((luck @ by_trial / (luck @ luck + 1e-300)).clamp(0, 1))
    correction = slope * float(trials.as_logged.mean())
    value = float(central.mean()) - correction
    sampling = math.hypot(_standard_error(by_trial - slope * luck), slope * _standard_error(trials.logged))
    shortfall = trials.best * float(trials.weights.sum(1).mean()) - value
    half = math.hypot(Z * sampling, STUDENT * _standard_error(central.mean(1)), SHARED_ERROR * shortfall)
    low, high = (float(values(level).mean()) - correction + side * half for level, side in ((strict, -1), (lenient, 1)))

    outside = float((weights * lost(strict)).sum() / weights.sum())
    reason = None
    if not check.passed:
        reason = "the simulator fails its check on held-out data"
    elif len(trials.logged) < FEWEST:
        reason = f"the log has under {FEWEST} episodes to compare with"
    elif outside > MOST_LOST:
        reason = f"the policy leaves the data in {outside:.0%} of its steps"
    elif low <= logged <= high:
        reason = "the interval holds the log's value"
    verdict: Literal["better", "worse", "cannot tell"] = (
        "cannot tell" if reason else "better" if low > logged else "worse"
    )
    error = check.error if math.isfinite(check.error) else None
    return Verdict(verdict, reason, value, low, high, logged, trials.unit, outside, error)


def _standard_error(values: Tensor) -> float:
    return float(values.std() / len(values) ** 0.5) if len(values) > 1 else 0.0
