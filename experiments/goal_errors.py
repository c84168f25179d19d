"""How far an execute policy's action is from the logged one, given the true next state and given its guide's goal.

usage: python experiments/goal_errors.py SOURCE RUN_DIR...
"""

import sys
from pathlib import Path

import torch

from cuorl_lightning import Policy, sources
from cuorl_lightning.algorithms import POR
from cuorl_lightning.replay import Transitions


def main(source: str, *runs: str) -> None:
    data = sources.load(source)
    rows = torch.arange(0, len(data), len(data) // 10_000 + 1)[None]
    for run in runs:
        policy = Policy.load(min(Path(run, "policies").glob("seed_*.pt")))
        agent, logged = policy.agent, Transitions(data, policy.spaces)
        assert isinstance(agent, POR)
        here, action = logged.observations(rows), logged.actions(rows)
        given = agent.action_towards(here, logged.next_observations(rows)).squeeze(1), agent.act(here)
        true, guided = (float((each.clamp(-1, 1) - action).square().mean()) for each in given)
        print(f"{run}: mean squared error {true:.3f} with the true next state, {guided:.3f} with the guide's goal")


if __name__ == "__main__":
    main(*sys.argv[1:])
