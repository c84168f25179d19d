"""Writes expert and medium data mixed so that no episode's return tells them apart, and the expert's part alone.

usage: python experiments/make_mix.py MAKE_DATASET ROBOT KIND OUTPUT.npz

KIND is `pieces`, for episodes that are cut at random and shuffled, or `handover`, for episodes in which the two
policies take turns. MAKE_DATASET is the script that holds them; see docs/results.md.
"""

import runpy
import sys

import gymnasium as gym
import numpy as np

STEPS, PIECE, TURN = 200_000, 150, (100, 400)
ENVS = {"hopper": "Hopper", "walker2d": "Walker2d", "halfcheetah": "HalfCheetah"}

if __name__ == "__main__":
    script, robot, kind, output = sys.argv[1:]
    tool, rng = runpy.run_path(script), np.random.default_rng(1)
    env = gym.make(f"cuorl_lightning.envs:cuorl/{ENVS[robot]}-v2")
    policies = [tool["load_policy"](robot, each, env.action_space.shape[0], rng) for each in ("medium", "expert")]
    if kind == "handover":
        turns = np.repeat(np.arange(STEPS // TURN[0]) % 2, rng.integers(*TURN, STEPS // TURN[0]))
        schedule = iter(turns)
        data = tool["collect"](env, lambda seen: policies[next(schedule)](seen), STEPS, 1)
        is_expert = turns[: len(data["rewards"])] == 1
    else:
        parts = [tool["collect"](env, policy, STEPS // 2, 1) for policy in policies]
        data = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        is_expert = np.arange(len(data["rewards"])) >= len(parts[0]["rewards"])
        data["timeouts"] |= (rng.random(len(is_expert)) < 1 / PIECE) & ~data["terminals"]
        piece = np.append(0, (data["timeouts"] | data["terminals"]).cumsum()[:-1])
        order = rng.permutation(piece[-1] + 1)[piece].argsort(kind="stable")
        data, is_expert = {key: column[order] for key, column in data.items()}, is_expert[order]
    np.savez(output, **data)
    data["timeouts"] |= np.diff(is_expert, append=False) & ~data["terminals"]
    np.savez(output.replace(".npz", "-expert.npz"), **{key: column[is_expert] for key, column in data.items()})
