"""The ways to put numbers on a policy. An estimator is a `Judge`, and `Evaluation` needs to know no more of it."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from cuorl_lightning.evaluation.fqe import FittedQEvaluation
from cuorl_lightning.evaluation.probes import action_distance, logged_travel, travel_on_log
from cuorl_lightning.evaluation.rollouts import Rollout, episode_seeds, returns_of, start_rollouts
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.policy import Policy
from cuorl_lightning.replay import Episodes
from cuorl_lightning.simulator import Simulator
from cuorl_lightning.system.messages import say


@dataclass(frozen=True)
class Findings:
    readings: dict[str, Any]
    merit: float | None = None  # what a policy is chosen by; None if these readings must not choose it
    rollouts: list[Rollout] | None = None


QUICK = 4  # choices use every fourth simulated trial, which leaves most for the final verdict
Wait = Callable[[], Findings]


class Judge(Protocol):
    @property
    def metrics(self) -> list[str]:
        """What it can read during training. Only when the first is wanted do findings have a merit."""

    def start(self, policy: Policy, seed: int, updates: int, wanted: Collection[str]) -> Wait:
        """Readings during training. A costly metric may be left out unless it is wanted."""

    def upholds(self, best: Policy, last: Policy, seed: int) -> bool:
        """Whether the policy with the best reading is to be delivered in place of the last one."""

    def start_final(self, delivered: Policy, last: Policy | None, seed: int) -> Wait:
        """The entries of a seed's row in results.json. `last` is None if it is the delivered policy."""


@dataclass
class ByRollouts:
    task: Task
    logged: Episodes
    episodes: int
    final_episodes: int
    play_off: int

    @property
    def metrics(self) -> list[str]:
        return ["score"]

    def start(self, policy: Policy, seed: int, updates: int, wanted: Collection[str]) -> Wait:
        wait = start_rollouts(policy, self.task, episode_seeds("selection", seed, self.episodes, updates))

        def findings() -> Findings:
            rollouts = wait()
            score = float(self.task.score(returns_of(rollouts)).mean())
            return Findings({"score": score}, score, rollouts)

        return findings

    def upholds(self, best: Policy, last: Policy, seed: int) -> bool:
        """The best of many short evaluations is often just the luckiest."""
        if not self.play_off:
            return True
        waits = [
            start_rollouts(each, self.task, episode_seeds("play-off", seed, self.play_off)) for each in (best, last)
        ]
        of_best, of_last = (self.task.score(returns_of(wait())).mean() for wait in waits)
        return bool(of_best > of_last)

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
    """The distance from the logged actions, which is all that there is for goals or without rewards."""

    training: Episodes
    held_out: Episodes

    @property
    def metrics(self) -> list[str]:
        return ["action_distance"]

    def start(self, policy: Policy, seed: int, updates: int, wanted: Collection[str]) -> Wait:
        def findings() -> Findings:
            estimate = self.estimate(policy, seed) if "estimated_value" in wanted else Findings({})
            return Findings(
                {"action_distance": action_distance(policy, self._probed)} | estimate.readings, estimate.merit
            )

        return findings

    def start_final(self, delivered: Policy, last: Policy | None, seed: int) -> Wait:
        def findings() -> Findings:
            readings: dict[str, Any] = {"action_distance": action_distance(delivered, self._probed)}
            if not delivered.agent.takes_goal:
                readings |= {
                    "travel": travel_on_log(delivered, self._probed),
                    "logged_travel": logged_travel(self._probed),
                }
            return Findings(readings | self.final_estimate(delivered, seed))

        return findings

    def upholds(self, best: Policy, last: Policy, seed: int) -> bool:
        return True

    def estimate(self, policy: Policy, seed: int) -> Findings:
        return Findings({})

    def final_estimate(self, policy: Policy, seed: int) -> dict[str, Any]:
        return {}

    @property
    def _probed(self) -> Episodes:
        return self.held_out if len(self.held_out) else self.training


@dataclass
class Estimating(FromData):
    @property
    def metrics(self) -> list[str]:
        return ["estimated_value", *super().metrics]


@dataclass
class BySimulator(Estimating):
    """Tries policies in a simulator that is learned from the log when it is first needed."""

    learn: Callable[[], Simulator]

    @cached_property
    def simulator(self) -> Simulator:
        return self.learn()

    def estimate(self, policy: Policy, seed: int) -> Findings:
        if not self.simulator.check.passed:  # so nothing is chosen or stopped by it
            return Findings({})
        verdict = self.simulator.verdict(policy, QUICK)
        return Findings({"estimated_value": verdict.estimated_value}, verdict.merit)

    def upholds(self, best: Policy, last: Policy, seed: int) -> bool:
        """Between close policies, the simulator's order is no better than that of training."""
        return self.simulator.verdict(best, QUICK).estimated_low > self.simulator.verdict(last, QUICK).merit

    def final_estimate(self, policy: Policy, seed: int) -> dict[str, Any]:
        return asdict(self.simulator.verdict(policy))


@dataclass
class ByFittedQ(Estimating):
    updates: int
    compiled: bool

    def estimate(self, policy: Policy, seed: int) -> Findings:
        value, diverged = self._fqe.estimate(policy)
        if diverged:
            say(f"Seed {seed}: the estimated value {value:.4g} has diverged. Do not trust it.")
        return Findings({"estimated_value": value, "value_diverged": diverged}, None if diverged else value)

    def final_estimate(self, policy: Policy, seed: int) -> dict[str, Any]:
        return self.estimate(policy, seed).readings | {"logged_value": self._logged_value}

    @cached_property
    def _fqe(self) -> FittedQEvaluation:
        return FittedQEvaluation(self.training, self._probed, self.updates, self.compiled)

    @cached_property
    def _logged_value(self) -> float:
        return self._fqe.estimate(None).value
