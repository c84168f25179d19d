"""A policy's actions on logged states. Travel is each action's mean absolute change per step, in its own units."""

import copy

import torch
from torch import Tensor

from cuorl_lightning.policy import Policy
from cuorl_lightning.replay import Episodes
from cuorl_lightning.replay.transitions import take

SAMPLED_STEPS = 20_000
PROBES = 64  # steps of each episode that are scored


def action_distance(policy: Policy, episodes: Episodes) -> float:
    """The mean distance from the logged action, where each action's logged range is [-1, 1].

    A policy that takes a goal gets the end of the episode.
    """
    transitions, (rows, _) = episodes.transitions, episodes.spread_rows(PROBES)
    agent, observations = copy.deepcopy(policy).to(transitions.device).agent, transitions.observations(rows)[None]
    if agent.takes_goal:
        endings = transitions.next_observations(transitions.episode_bounds(rows)[1] - 1)
        actions = agent.act_towards(observations, endings[None])
    else:
        actions = agent.act(observations)
    return float(transitions.spaces.distance(actions, transitions.actions(rows)).mean())


def logged_travel(episodes: Episodes) -> list[float]:
    transitions, rows = episodes.transitions, _later_rows(episodes)
    return _mean_size(take(transitions.raw_actions, rows) - transitions.last_actions(rows))


def travel_on_log(policy: Policy, episodes: Episodes) -> list[float]:
    """How the policy's command changes along logged steps. The plant does not answer, so this is only a guide."""
    transitions, rows = episodes.transitions, _later_rows(episodes)
    policy = copy.deepcopy(policy).to(transitions.device)

    def command(at: Tensor) -> Tensor:
        return policy.spaces.raw_action(
            policy.agent.act(transitions.observations(at)[None])[0], transitions.last_actions(at)
        )

    commands = command(rows)
    changes = (commands - command(rows - 1)).abs()
    if policy.memory_size:  # it moves from the logged action, but a correction that the log ignored counts only once
        changes = changes.minimum((commands - transitions.last_actions(rows)).abs())
    return _mean_size(changes)


def _later_rows(episodes: Episodes) -> Tensor:
    rows, _ = episodes.spread_rows(max(2, SAMPLED_STEPS // len(episodes)))
    return rows[rows > episodes.transitions.episode_bounds(rows)[0]]


def _mean_size(changes: Tensor) -> list[float]:
    return torch.nan_to_num(changes.abs().mean(0)).tolist()
