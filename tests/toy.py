"""A task whose optimum is known, and short ways to train on it."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import pytest
import torch
from lightning import Trainer

from cuorl_lightning import OfflineData, from_arrays
from cuorl_lightning.algorithms import (
    BC,
    CQL,
    GCBC,
    HIQL,
    IQL,
    POR,
    TD3BC,
    CompassPOR,
    DualPOR,
    GroundedPOR,
    HindsightPOR,
    ReBRAC,
    RvS,
    WaypointPOR,
)
from cuorl_lightning.cli import main
from cuorl_lightning.curricula import CUORL, AdvantageWeighting, ReturnFilter, ReturnFloor, Selection, Weighting
from cuorl_lightning.spaces import Space, Spaces

ROOT = Path(__file__).parents[1]
REAL = ROOT.parent / "shared" / "data" / "real"
ENV, GOALS_ENV, STEPS = "tests.toy:Point-v0", "tests.toy:PointGoals-v0", 12
SMALL = (16, 16)
MAZE_SWITCHES = {"mixture": True, "weighted_execute": False, "eta": 1.0, "jitter": 0.02, "value_cosine": True}
MAZE_SWITCHES |= {"wavelengths": (16.0, 8.0), "alpha": 1.0, "discount": 0.99, "polyak": 0.005, "layer_norm": False}
MAZE_SWITCHES |= {"value_rate": 1e-4, "policy_rate": 1e-3, "reach": (), "stride": 0.0, "value_unit": 1.0}
ALGORITHMS = {
    "bc": (BC, {}),
    "td3bc": (TD3BC, {}),
    "rebrac": (ReBRAC, {}),
    "iql": (IQL, {}),
    "cql": (CQL, {"critic_hidden": SMALL, "samples": 3}),
    "cql-antmaze": (CQL, {"critic_hidden": SMALL, "samples": 3, "lagrange_gap": 0.8, "max_backup": True}),
    "rvs-return": (RvS, {}),
    "rvs-goal": (RvS, {"outcome": "goal"}),
    "por": (POR, {"execute_hidden": SMALL}),
    "por-value": (POR, {"execute_hidden": SMALL, "guide_objective": "value", "pretraining": 0.3}),
    "dual-por": (DualPOR, {"execute_hidden": SMALL}),
    "waypoint-por": (WaypointPOR, {"execute_hidden": SMALL, "horizon": 2, "position": (1, 0)} | MAZE_SWITCHES),
    "grounded-por": (GroundedPOR, {"execute_hidden": SMALL, "guide_hidden": SMALL, "horizon": 2, "discount": 0.99}),
    "compass-por": (CompassPOR, {"execute_hidden": SMALL, "horizon": 3, "waypoint": 2, "guides": 4, "code_size": 4}),
    "hindsight-por": (HindsightPOR, {"value_hidden": SMALL, "execute_hidden": SMALL, "horizon": 2, "goal_steps": 4}),
    "gcbc": (GCBC, {}),
    "hiql": (HIQL, {"horizon": 2, "code_size": 4, "random_goals": 0.5}),
}
TAKE_GOALS = [name for name, (cls, _) in ALGORITHMS.items() if cls.takes_goal]
CURRICULA = {
    "cuorl": CUORL,
    "floor": ReturnFloor,
    "selection": Selection,
    "weighting": Weighting,
    "filter": ReturnFilter,
    "aw": AdvantageWeighting,
}
CASES = [(name, None) for name in ALGORITHMS]
CASES += [("td3bc", name) for name in CURRICULA] + [("dual-por", "cuorl"), ("cql", "weighting"), ("iql", "selection")]


class Point(gym.Env):
    """A point pays its distance from the origin. Actions are in [-2, 2], and the best heads straight there."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Box(-2, 2, (2,))

    def __init__(self, render_mode=None):
        self.metadata, self.render_mode = {"render_modes": ["rgb_array"], "render_fps": 10}, render_mode

    def render(self):
        return np.full((16, 16, 3), int(127 * np.abs(self.position).sum()), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.position, {}

    def step(self, action):
        self.position = (self.position + 0.1 * action).clip(-1, 1).astype(np.float32)
        return self.position, -float(np.abs(self.position).sum()), False, False, {}


class PointGoals(Point):
    """The same point with a list of goals, by OGBench's protocol."""

    GOALS = np.float32([[0.6, 0.6], [-0.6, 0.3], [0.0, -0.7]])
    num_tasks = len(GOALS)

    def reset(self, *, seed=None, options=None):
        self.target = self.GOALS[options["task_id"] - 1]
        return super().reset(seed=seed)[0], {"goal": self.target}

    def step(self, action):
        position = super().step(action)[0]
        return position, 0.0, False, False, {"success": np.abs(position - self.target).max() < 0.15}


gym.register("Point-v0", Point, max_episode_steps=STEPS)
gym.register("PointGoals-v0", PointGoals, max_episode_steps=2 * STEPS)


def optimal(position):
    return (-10 * position).clip(-2, 2)


def log(expert=0, random=0, seed=0):
    rng, env, rows = np.random.default_rng(seed), Point(), []
    for episode in range(expert + random):
        position, _ = env.reset(seed=int(rng.integers(2**31)))
        for _ in range(STEPS):
            action = optimal(position) + rng.normal(0, 0.1, 2) if episode < expert else rng.uniform(-2, 2, 2)
            action = action.clip(-2, 2)
            following, reward, *_ = env.step(action)
            rows.append((position, action, reward, following, episode))
            position = following
    names = "observations", "actions", "rewards", "next_observations", "episode"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def dataset(expert=20, random=20, seed=0):
    return from_arrays(**log(expert, random, seed))


def save_log(path, expert=20, random=20, seed=0):
    np.savez(path, **log(expert, random, seed))
    return path


def unit_spaces(observations, actions):
    return Spaces(*(Space.spanning(np.float32([[-1] * size, [1] * size])) for size in (observations, actions)))


def mean_return(act, episodes=40):
    env, total = Point(), 0.0
    for seed in range(episodes):
        position, _ = env.reset(seed=seed)
        for _ in range(STEPS):
            position, reward, *_ = env.step(act(position))
            total += reward
    return total / episodes


def goal_for(policy, observations):
    """The origin, as a further argument for a policy that takes a goal."""
    return [np.zeros_like(observations)] if policy.agent.takes_goal else []


def act(policy, observations):
    return policy.act(observations, *goal_for(policy, observations))


def make(algorithm, **settings):
    cls, own = ALGORITHMS[algorithm]
    return cls(**{"hidden": SMALL, "updates": 12, "compiled": False, "precision": "fp32"} | own | settings)


def train(model, curriculum=None, *, source=None, callbacks=(), ckpt_path=None, trainer=None, **data):
    curriculum = CURRICULA[curriculum]() if isinstance(curriculum, str) else curriculum
    data = {"stages": 4, "batch_size": 32, "holdout": 0} | data
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    trainer = Trainer(**quiet | {"accelerator": "cpu", "devices": 1} | (trainer or {}), callbacks=list(callbacks))
    module = OfflineData(source=source or dataset(), curriculum=curriculum, **data)
    trainer.fit(model, datamodule=module, ckpt_path=ckpt_path)
    return model


def block_of(model, rows):
    """The block that these rows [updates, seeds, batch] make, with seeded noise."""
    noise = torch.randn(*rows.shape, *model.data.replay.noise_shape, generator=torch.Generator().manual_seed(0))
    return model.data.replay.block(rows, noise.to(rows.device))


def assert_same(first, second, tolerance=0.0):
    """A shift of every code changes no distance, so rounding alone moves the biases that make one."""
    shifts = ("value.head.bias", "value.norms.1.bias") if tolerance and "reach" in first else ()
    first, second = ({name: each[name] for name in each if not name.endswith(shifts)} for each in (first, second))
    torch.testing.assert_close(first, second, rtol=0, atol=tolerance)


def refusal(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    message = stopped.value.code
    assert message.startswith("Error: ") and "\n" not in message
    return message


def fit_arguments(source, run_dir, *more, config="td3bc"):
    return [
        *("fit", "--config", config, f"--data.source={source}", f"--run_dir={run_dir}", f"--data.env={ENV}"),
        *("--updates=40", "--data.stages=4", "--model.hidden=[16,16]", "--model.compiled=false"),
        *(
            "--evaluation.episodes=2",
            "--evaluation.final_episodes=4",
            "--evaluation.play_off=2",
            "--trainer.accelerator=cpu",
            *more,
        ),
    ]


@contextmanager
def cells_in_this_process():
    """Spares a sweep's cells their imports, and lists those that were started."""
    started = []

    def run_locally(cells, jobs):
        for cell in cells:
            started.append(cell)
            try:
                main(cell.arguments)
                yield cell, None
            except SystemExit as error:
                yield cell, str(error)

    with patch("cuorl_lightning.sweep.running.run_locally", run_locally):
        yield started


def command(*arguments):
    return [sys.executable, "-m", "cuorl_lightning", *map(str, arguments)]


def run(*arguments, **options):
    return subprocess.run(command(*arguments), cwd=ROOT, capture_output=True, text=True, timeout=300, **options)
