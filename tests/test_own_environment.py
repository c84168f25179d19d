"""Environments that users bring, and what goes wrong in them."""

import dataclasses
import json
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec, WrapperSpec

from cuorl_lightning import from_arrays
from cuorl_lightning.callbacks import Evaluation, Results
from cuorl_lightning.cli import main
from cuorl_lightning.evaluation.finding import find_task, mismatches
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.training.run_folder import RunFolder
from tests import toy
from tests.toy import ENV, fit_arguments, make, refusal, train


def scores(env, folder):
    train(make("bc"), env=env, callbacks=[Evaluation(episodes=2, final_episodes=5), Results(folder)])
    return RunFolder(folder).seed_rows()[0]["scores"]


@pytest.mark.parametrize("given", [toy.Point(), toy.Point, lambda: gym.make(ENV)], ids=["object", "class", "factory"])
def test_an_object_or_a_factory_scores_as_its_id_does(given, tmp_path):
    assert scores(given, tmp_path / "own") == pytest.approx(scores(ENV, tmp_path / "id"), rel=1e-5)
    assert "--env" in refusal("evaluate", tmp_path / "own")


def test_an_id_that_a_script_registers_reaches_the_workers(tmp_path, monkeypatch):
    monkeypatch.setitem(gym.registry, "Mine-v0", EnvSpec("Mine-v0", toy.Point, max_episode_steps=toy.STEPS))
    expected = scores(ENV, tmp_path / "id")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert scores("Mine-v0", tmp_path / "own") == expected


FAULTY = """
import gymnasium as gym
from pathlib import Path
from tests.toy import Point

class Faulty(Point):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        if Path("run/checkpoint.ckpt").exists() and not Path("mended").exists():
            {fault}
        return observation, reward, *rest

gym.register("{name}-v0", Faulty, max_episode_steps=12)
"""


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("silent", "raise RuntimeError", "failed in step 1: RuntimeError"),
        ("nan_reward", "reward = float('nan')", "its reward was nan"),
        ("nan_state", "observation = observation * float('nan')", "observation that is NaN"),
    ],
)
def test_a_failing_module_in_the_working_folder_costs_no_training(
    name, fault, message, point_file, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    (tmp_path / f"{name}.py").write_text(FAULTY.format(name=name, fault=fault))
    arguments = fit_arguments(point_file, "run", f"--data.env={name}:{name}-v0", "--checkpoint_seconds=0")
    assert message in refusal(*arguments)
    (tmp_path / "mended").touch()
    main(arguments)
    assert "Resuming" in capsys.readouterr().out


def stated(*wrappers):
    spec = dataclasses.replace(gym.spec("Point-v0"), additional_wrappers=wrappers)
    return from_arrays(**toy.log(2, 2), env=spec)


def test_gymnasiums_own_wrappers_are_rebuilt_also_from_results():
    watcher = WrapperSpec("RecordVideo", "gymnasium.wrappers.rendering:RecordVideo", {"video_folder": "nowhere"})
    bounds = {"min_action": [-1, -1], "max_action": 1.0}
    rescale = WrapperSpec("RescaleAction", "gymnasium.wrappers.transform_action:RescaleAction", bounds)
    task = Task.from_stored(json.loads(json.dumps(find_task(None, stated(rescale, watcher)).stored())))
    with task.make() as env:
        start, _ = env.reset(seed=2)
        np.testing.assert_allclose(env.step(np.float32([1, 0]))[0] - start, [0.2, 0], atol=1e-6)


@pytest.mark.parametrize(
    "entry_point", ["mine:Shaping", "gymnasium.wrappers.stateful_observation:NormalizeObservation"]
)
def test_any_other_wrapper_means_no_rollouts(entry_point, capsys):
    assert find_task(None, stated(WrapperSpec("Any", entry_point, {}))) is None
    assert f"through the wrapper {entry_point}" in capsys.readouterr().out


def test_a_log_that_does_not_fit_the_environment_is_named_before_training(capsys):
    log = toy.log(2, 2)
    assert not mismatches(Task(ENV), from_arrays(**log))
    train(
        make("bc"),
        source=from_arrays(**log | {"actions": 15 * log["actions"], "episode": log["episode"] // 2}),
        env=ENV,
    )
    output = capsys.readouterr().out
    assert "2 action column(s) leave the bounds" in output and "longer than the 12 steps" in output
