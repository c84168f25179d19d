"""The ways to put numbers on a policy. An estimator is a `Judge`, and `Evaluation` needs to know no more of it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from cuorl_lightning.evaluation.fqe import FittedQEvaluation
from cuorl_lightning.evaluation.rollouts import Rollout, episode_seeds, returns_of, start_rollouts
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.evaluation.travel import logged_travel, travel_on_log
from cuorl_lightning.policy import Policy
from cuorl_lightning.replay import Episodes
from cuorl_lightning.system.messages import say


@dataclass(frozen=True)
class Findings:
    readings: dict[str, Any]
    trusted: bool = True  # whether the policy may be chosen by them
    rollouts: list[Rollout] | None = None


Wait = Callable[[], Findings]


class Judge(Protocol):
    @property
    def metrics(self) -> list[str]:
        """What it can read during training. The first ranks policies, high being good."""

    def start(self, policy: Policy, seed: int, updates: int, wanted: Collection[str]) -> Wait:
        """Readings during training. A costly metric may be left out unless it is wanted."""

    def start_final(self, delivered: Policy, last: Policy | None, seed: int) -> Wait:
        """The entries of a seed's row in results.json. `last` is None if it is the delivered policy."""


@dataclass
class ByRollouts:
    task: Task
    logged: Episodes
    episodes: int
    final_episodes: int

    @property
    def metrics(self) -> list[str]:
        return ["score"]

    def start(self, policy: Policy, seed: int, updates: int, wanted: Collection[str]) -> Wait:
        wait = start_rollouts(policy, self.task, episode_seeds("selection", seed, self.episodes, updates))

        def findings() -> Findings:
            rollouts = wait()
            return Findings({"score": float(self.task.score(returns_of(rollouts)).mean())}, rollouts=rollouts)

        return findings

    def start_final(self, delivered: Policy, last: Policy | None, seed: int) -> Wait:
        seeds = episode_seeds("fresh", seed, self.final_episodes)
        waits = [start_rollouts(policy, self.task, seeds) for policy in (delivered, last) if policy]

        def findings() -> Findings:
            rollouts = [wait() for wait in waits]
            scores = [self.task.score(returns_of(each)) for each in rollouts]
            readings = {"score": scores[0].mean(), "last_score": scores[-1].mean(), "scores": scores[0].tolist()}
            travel = np.mean([rollout.travel for rollout in rollouts[0]], 0).tolist()
            readings |= {"travel": travel, "logged_travel": logged_travel(self.logged)}
            return Findings(readings, rollouts=rollouts[0])

        return findings


@dataclass
class FromData:
    """Fitted Q evaluation where there are rewards, and the distance from the logged actions."""

    training: Episodes
    held_out: Episodes
    updates: int
    compiled: bool
    for_goals: bool  # whether policies take a goal, of which logged rewards say nothing

    @property
    def _has_values(self) -> bool:
        return self.training.transitions.rewarded and not self.for_goals

    @property
    def metrics(self) -> list[str]:
        return ["estimated_value"] * self._has_values + ["action_distance"]

    def start(self, policy: Policy, seed: int, updates: int, wanted: Collection[str]) -> Wait:
        return lambda: self._findings(policy, seed, "estimated_value" in wanted)

    def start_final(self, delivered: Policy, last: Policy | None, seed: int) -> Wait:
        def findings() -> Findings:
            readings = self._findings(delivered, seed, self._has_values).readings
            if self._has_values:
                readings["logged_value"] = self._logged_value
            if not self.for_goals:
                probed = self.held_out if len(self.held_out) else self.training
                readings |= {"travel": travel_on_log(delivered, probed), "logged_travel": logged_travel(probed)}
            return Findings(readings)

        return findings

    def _findings(self, policy: Policy, seed: int, estimate: bool) -> Findings:
        readings: dict[str, Any] = {"action_distance": self._fqe.action_distance(policy)}
        if not estimate:
            return Findings(readings)
        result = self._fqe.estimate(policy)
        if result.diverged:
            say(f"Seed {seed}: the estimated value {result.value:.4g} has diverged. Do not trust it.")
        return Findings(
            readings | {"estimated_value": result.value, "value_diverged": result.diverged}, not result.diverged
        )

    @cached_property
    def _fqe(self) -> FittedQEvaluation:
        return FittedQEvaluation(self.training, self.held_out, self.updates, self.compiled)

    @cached_property
    def _logged_value(self) -> float:
        return self._fqe.estimate(None).value
