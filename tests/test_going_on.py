"""Going on from a finished run: more updates, new logs, more seeds, and the environment."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from cuorl_lightning import Policy, from_arrays
from cuorl_lightning.cli import main
from cuorl_lightning.engine import Engine
from cuorl_lightning.errors import UserError
from cuorl_lightning.replay import Transitions
from cuorl_lightning.spaces import Spaces
from tests import test_discrete, toy
from tests.test_contract import LESSONS, SaveAfterTwoStages, assert_learned
from tests.test_losses import Recorder, built, close

PROBES = np.random.default_rng(0).uniform(-1, 1, (200, 2))
ONLINE = ["td3bc", "rebrac", "iql", "cql", "grounded-por", "waypoint-por"]


def results(folder):
    return json.loads((folder / "results.json").read_text())


def actions(folder, seed=0):
    return Policy.load(folder / f"policies/seed_{seed}.pt").act(PROBES)


def state(folder):
    return torch.load(folder / "checkpoint.ckpt", weights_only=True)["state_dict"]


def as_table(path, factor=1.0, seed=0, order=slice(None)):
    log = toy.log(20, 20, seed)
    frame = pd.DataFrame(
        np.c_[log["observations"], factor * log["actions"], log["rewards"], log["episode"]],
        columns=["obs_x", "obs_y", "action_x", "action_y", "reward", "episode"],
    )
    frame.iloc[:, order].to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    fast = "--updates=300", "--model.rate=0.01", "--seeds=[0,1]", "--evaluation.deliver=last", "--evaluation.count=2"
    main(toy.fit_arguments(as_table(folder / "log.csv", 0.5), folder / "run", *fast, config="iql"))
    return folder / "run"


def go_on(parent, folder, *more):
    main(["fit", f"--init_from={parent}", f"--run_dir={folder}", *more])
    return folder


def test_weights_optimiser_and_scaling_carry_over_to_a_log_with_other_columns(parent, tmp_path):
    log = as_table(tmp_path / "next.csv", 0.4, seed=1, order=slice(None, None, -1))
    child = go_on(parent, tmp_path / "run", f"--data.source={log}", "--updates=4", "--model.rate=1e-9", "--seeds=1")
    np.testing.assert_allclose(actions(child, 1), actions(parent, 1), atol=1e-5)
    assert state(child)["optimisers.adams.critic.steps"].tolist() == [304]
    assert results(child)["parent"]["run_dir"] == str(parent) and results(child)["parent"]["updates"] == 300


def test_the_rate_schedule_starts_again_and_the_parent_is_not_needed_to_resume(parent, tmp_path):
    copy = shutil.copytree(parent, tmp_path / "parent")
    child = go_on(copy, tmp_path / "run", "--config=iql", "--updates=8")
    learned = actions(child)
    assert np.abs(learned - actions(parent)).max() > 0.01
    shutil.rmtree(copy)
    (child / "results.json").unlink()
    main(["fit", f"--config={child}/config.yaml"])
    np.testing.assert_array_equal(actions(child), learned)
    assert results(child)["parent"]["updates"] == 300


def test_a_wider_action_range_keeps_the_policy_and_its_values(parent, tmp_path):
    log = as_table(tmp_path / "wider.csv", 1.0)
    child = go_on(parent, tmp_path / "run", f"--data.source={log}", "--updates=1", "--model.rate=1e-9")
    before, after = (Policy.load(each / "policies/seed_0.pt") for each in (parent, child))
    assert after.spaces.action.high.tolist() == [2, 2] and before.spaces.action.high.tolist() == [1, 1]
    assert np.abs(actions(child) - actions(parent)).mean() < 0.1 * np.abs(actions(parent)).mean()
    assert (
        np.abs(after.value(PROBES, [0.5, 0]) - before.value(PROBES, [0.5, 0])).mean() < 0.1 * before.value(PROBES).std()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--config=td3bc"], "trained IQL"),
        (["--model.hidden=[8]"], "another shape"),
        (["--seeds=[5]"], "has no seed 5"),
        (["--data.history=2"], "the history 0"),
        (["--data.max_move=0.1"], "the max_move None"),
        (["--data.columns={observation: obs_x}", "--data.env=none"], "earlier run's has"),
        (["--init_from=nowhere"], "not the folder of a run"),
        (["--online_steps=5", "--data.env=none"], "needs an environment"),
    ],
)
def test_what_cannot_go_on_is_refused(options, message, parent, tmp_path):
    assert message in toy.refusal("fit", f"--init_from={parent}", f"--run_dir={tmp_path}", *options)


def test_a_parent_is_never_overwritten_and_imitation_has_no_online_form(parent, point_file, tmp_path):
    assert "stays as it is" in toy.refusal("fit", f"--init_from={parent}", f"--run_dir={parent}")
    assert "cannot learn online" in toy.refusal(
        *toy.fit_arguments(point_file, tmp_path, "--online_steps=5", config="bc")
    )


@pytest.mark.parametrize("stored", sorted((toy.ROOT / "tests/stored").iterdir()), ids=lambda path: path.name)
def test_a_run_of_any_release_goes_on_and_takes_a_seed(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    command = json.loads((stored / "actions.json").read_text()).get("command", ["fit", "--config=run/config.yaml"])
    for _ in range(2):
        main([*command, "--seeds=[0,1]"])
    child = go_on("run", tmp_path / "child", "--updates=2")
    assert [row["seed"] for row in results(child)["seeds"]] == [0, 1]


def test_an_added_seed_alone_is_trained_and_the_run_is_as_if_it_had_been_there(point_file, tmp_path, monkeypatch):
    whole, grown, trained, run = tmp_path / "whole", tmp_path / "grown", set(), Engine.run
    main(toy.fit_arguments(point_file, whole, "--seeds=[2,0,1]"))
    main(toy.fit_arguments(point_file, grown, "--seeds=[0,1]"))
    before = actions(grown)
    monkeypatch.setattr(
        Engine, "run", lambda self, *rest: (trained.update(self._update.learner.seeds), run(self, *rest))
    )
    main(toy.fit_arguments(point_file, grown, "--seeds=[2,0,1]"))
    assert trained == {2} and np.array_equal(actions(grown), before)
    toy.assert_same(state(grown), state(whole), 1e-4)
    (grown / "results.json").unlink()  # the joined checkpoint rebuilds everything
    main(["fit", f"--config={grown}/config.yaml"])
    scores = [[row["score"] for row in results(each)["seeds"]] for each in (grown, whole)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)
    assert "different run" in toy.refusal(*toy.fit_arguments(point_file, grown, "--seeds=[0,1,2,3]", "--updates=8"))


def test_a_folder_named_after_its_settings_finds_the_seeds_that_are_done(point_file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seeds in ("[0]", "[0,1]"):
        main(toy.fit_arguments(point_file, "null", f"--seeds={seeds}"))
    assert "but for the seed(s) [1]" in capsys.readouterr().out
    first = min((tmp_path / "runs").iterdir(), key=lambda folder: len(results(folder)["seeds"]))
    main(["fit", f"--config={first}/config.yaml", "--seeds=[0,5]"])
    assert "but for the seed(s) [5]" in capsys.readouterr().out
    assert sorted(len(results(folder)["seeds"]) for folder in (tmp_path / "runs").iterdir()) == [1, 2, 2]


@pytest.mark.parametrize("algorithm", [*ONLINE, "discrete"])
def test_online_seeds_are_independent_and_resume_with_their_experience(algorithm, tmp_path):
    data = {"env": toy.ENV, "history": 2 * (algorithm == "td3bc")}
    if algorithm == "discrete":
        algorithm, data = "cql", {"env": test_discrete.ENV, "source": test_discrete.dataset()}
    settings, path = {"updates": 1, "online_steps": 50}, tmp_path / "half.ckpt"
    whole = toy.train(toy.make(algorithm, seeds=(3, 7), **settings), callbacks=[SaveAfterTwoStages(path)], **data)
    assert len(torch.load(path, weights_only=True)["data"]["online"][7]["columns"]["reward"]) == toy.STEPS
    resumed = toy.train(toy.make(algorithm, seeds=(3, 7), **settings), ckpt_path=path, **data)
    toy.assert_same(whole.state_dict(), resumed.state_dict())
    assert len(resumed.data.online.experiences[7]) == 50
    alone = toy.train(toy.make(algorithm, seeds=(7,), **settings), **data)
    toy.assert_same(alone.snapshot(7)["weights"], whole.snapshot(7)["weights"], 2e-4)


@pytest.mark.parametrize("algorithm", ["td3bc", "iql", "cql", "grounded-por"])
def test_it_learns_online_what_its_log_cannot_teach(algorithm):
    """In the log the point hardly leaves its start, and one episode shows the range of the actions."""
    log = toy.log(0, 2)
    model = toy.make(algorithm, updates=0, online_steps=1500, exploration=0.6, **LESSONS[algorithm][0])
    assert_learned(toy.train(model, source=from_arrays(**log), env=toy.ENV, batch_size=64).policy())


class Tipping(toy.Point):
    """Pays 1 until its third step ends it, and changes its observation in place."""

    def step(self, action):
        self.position += 0.125
        self.steps = getattr(self, "steps", 0) % 3 + 1
        return self.position, 1.0, self.steps == 3, False, {}


def test_an_end_that_the_log_never_showed_is_no_gain_and_observations_are_copied():
    log = toy.log(2, 2)
    model = toy.make("iql", updates=0, online_steps=6, discount=0.5)
    toy.train(model, source=from_arrays(**log | {"rewards": 0 * log["rewards"] + 1}), env=Tipping)
    played = model.data.online.experiences[0].stored()["columns"]
    assert played["reward"].tolist() == [-1, -1, -3] * 2  # going on for ever would be worth -2
    assert len(played["observation"].unique(dim=0)) == 6


def test_a_stored_config_keeps_a_setting_that_is_null(point_file, tmp_path):
    small = "--updates=2", "--model.most_cost=null", f"--data.env={toy.GOALS_ENV}", "--evaluation.count=1"
    main(toy.fit_arguments(point_file, tmp_path, *small, config="dualpor_goals"))
    main(["fit", f"--config={tmp_path}/config.yaml", "--seeds=[0,1]"])
    assert Policy.load(tmp_path / "policies/seed_1.pt").agent.most_cost is None


def test_online_curves_count_steps_and_the_summary_gives_the_regret(parent, tmp_path, capsys):
    child = go_on(parent, tmp_path / "run", "--online_steps=48", "--seeds=0")
    [row] = results(child)["seeds"]
    assert [steps for steps, _ in row["curves"]["online/score"]] == [0, 24, 48]
    assert [steps for steps, _ in row["online_returns"]] == [12, 24, 36]
    best = pd.read_csv(parent.parent / "log.csv").groupby("episode").reward.sum().max()
    assert row["regret"] == pytest.approx(best - np.mean([each for _, each in row["online_returns"]]), abs=1e-4)
    assert f"Regret: {row['regret']:.4g}" in capsys.readouterr().out


def test_going_online_brings_the_presets_settings_for_it_unless_others_are_given(point_file, tmp_path):
    main(toy.fit_arguments(point_file, tmp_path / "parent", "--updates=2"))
    child = go_on(tmp_path / "parent", tmp_path / "run", "--online_steps=4", "--model.polyak=0.005")
    assert {"horizon": 3, "polyak": 0.005, "hidden": [16, 16]}.items() <= results(child)["settings"].items()


def test_the_imitation_term_falls_online():
    model, batch = built("td3bc", online_steps=1, online_imitation=0.04, alpha=0.0)
    batch.extra["online"] = torch.full_like(batch.reward, 0.5)
    close(
        Recorder(model, batch).losses[model.actor],
        0.2 * (model.act(batch.observation) - batch.action).square().mean(-1)[0],
    )


def test_calibration_floors_the_policys_actions_and_not_the_uniform_ones():
    model, batch = built("cql")
    plain = model.sampled_values(batch)[1]
    batch.extra["return"] = torch.full_like(batch.reward, 50.0)
    rise = model.sampled_values(batch)[1] - plain
    assert not rise[..., :3].any() and (rise[..., 3:] > 45).all()


def test_returns_stop_at_a_termination_and_assume_the_worst_after_a_cut():
    rewards, ended = np.float32([1, -2, 3, 1, 1]), [0, 0, 1, 0, 0]
    data = from_arrays(rewards, rewards / 7, rewards, ended, next_observations=rewards, episode=[0, 0, 0, 1, 1])
    close(Transitions(data, Spaces.of(data)).returns(0.5), [0.75, -0.5, 3, 0.5, -1])


@pytest.mark.parametrize("algorithm", ["td3bc", "iql", "grounded-por"])
@pytest.mark.parametrize("pays", ["each step", "the goal"])
def test_values_are_in_the_rewards_own_unit(algorithm, pays, tmp_path):
    """A chain of three states that no action changes: a loop with large rewards, or a way to a prize."""
    place, rng = np.arange(600) % 3, np.random.default_rng(0)
    rewards = 100 + 50.0 * place if pays == "each step" else 8.0 * (place == 2)
    ended, episode = (place == 2) & (pays == "the goal"), np.arange(600) // 3
    data = from_arrays(
        np.eye(3)[place], rng.uniform(5, 6, 600), rewards, ended, None, np.eye(3)[(place + 1) % 3], episode
    )
    model = toy.make(algorithm, updates=500, **LESSONS[algorithm][0] | {"polyak": 0.1, "horizon": 1})
    toy.train(model, source=data).policy().save(tmp_path / "policy.pt")
    policy = Policy.load(tmp_path / "policy.pt")
    expected = np.array([225, 275, 287.5]) / 0.875 if pays == "each step" else [2, 4, 8]
    np.testing.assert_allclose(policy.value(np.eye(3)), expected, rtol=0.1)
    if algorithm != "grounded-por":
        np.testing.assert_allclose(policy.value(np.eye(3), [5.5]), expected, rtol=0.1)
        np.testing.assert_allclose(policy.value([1, 0, 0], [[5.4], [5.6]]), [expected[0]] * 2, rtol=0.1)


def test_a_value_reads_the_memory_and_leaves_it_and_imitation_has_none():
    policy = toy.train(toy.make("td3bc"), history=2, max_move=1.0).policy()
    policy.act([0.9, 0.9], last_action=[0, 0])
    value = policy.value([0.1, 0.2])
    assert policy.value([0.1, 0.2]) == value
    memory = policy._memory
    assert policy.value([0.1, 0.2], policy.step([0.1, 0.2], [np.nan] * 2, memory)[0]) == pytest.approx(value, rel=1e-3)
    with pytest.raises(UserError, match="BC learns no value"):
        toy.train(toy.make("bc")).policy().value([0, 0])
