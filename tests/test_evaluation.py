import json

import numpy as np
import pytest
import torch

from cuorl_lightning import Policy, from_arrays
from cuorl_lightning.callbacks import Evaluation, Results, SecretaryStopping
from cuorl_lightning.evaluation import fqe
from cuorl_lightning.evaluation.intervals import mean_interval
from cuorl_lightning.evaluation.judges import ByRollouts, Findings
from cuorl_lightning.evaluation.probes import action_distance
from cuorl_lightning.evaluation.rollouts import episode_seeds, returns_of, start_rollouts
from cuorl_lightning.evaluation.task import Task
from tests import toy
from tests.toy import ENV, assert_same, make, train


def test_batched_rollouts_equal_plain_ones_on_any_number_of_cores(monkeypatch):
    policy = train(make("bc")).policy()
    here = returns_of(start_rollouts(policy, Task(ENV), range(7))())
    assert here.mean() == pytest.approx(toy.mean_return(policy.act, 7), rel=1e-5)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert np.array_equal(returns_of(start_rollouts(policy, Task(ENV), range(7))()), here)


def test_selection_and_fresh_episodes_differ():
    uses = [
        ("selection", 0, 100, 10),
        ("selection", 0, 100, 20),
        ("fresh", 0, 100),
        ("fresh", 1, 100),
        ("evaluate", 0, 100),
    ]
    assert len({seed for use in uses for seed in episode_seeds(*use)}) == 500


def test_evaluation_leaves_training_untouched_and_overlap_changes_no_score(tmp_path):
    plain, rows = train(make("td3bc"), env=ENV), []
    for overlap in (False, True):
        callbacks = [Evaluation(overlap=overlap, final_episodes=4), Results(tmp_path / str(overlap))]
        assert_same(train(make("td3bc"), env=ENV, callbacks=callbacks).state_dict(), plain.state_dict())
        rows.append(json.loads((tmp_path / str(overlap) / "results.json").read_text())["seeds"])
    assert rows[0] == rows[1]


@pytest.mark.parametrize("deliver", ["auto", "last"])
def test_the_delivered_policy_is_scored_afresh(deliver, tmp_path):
    """The data leads away from the origin, so training makes the policy worse."""
    log = toy.log(expert=40)
    harmful = from_arrays(**log | {"actions": -log["actions"]})
    callbacks = [Evaluation(deliver=deliver, episodes=200), Results(tmp_path)]
    train(make("bc", updates=100, rate=3e-3), source=harmful, env=ENV, callbacks=callbacks)
    [row] = json.loads((tmp_path / "results.json").read_text())["seeds"]
    assert row["delivered_updates"] == (25 if deliver == "auto" else 100)
    assert row["selection_score"] == dict(row["curves"]["score"])[row["delivered_updates"]] != row["score"]
    assert row["score"] > row["last_score"] if deliver == "auto" else row["score"] == row["last_score"]
    rollouts = start_rollouts(Policy.load(tmp_path / "policies/seed_0.pt"), Task(ENV), episode_seeds("fresh", 0, 100))
    assert returns_of(rollouts()).mean() == row["score"]


def test_intervals():
    assert mean_interval(np.full(100, 100.0), successes=True) == pytest.approx((96.3, 100), abs=0.05)
    assert mean_interval(np.tile([0.0, 2.0], 200)) == pytest.approx((0.902, 1.098), abs=0.015)


def constant_policy(model, action):
    weights = {name: torch.zeros_like(tensor) for name, tensor in model.snapshot(0)["weights"].items()}
    weights["actor.head.bias"] += np.arctanh(action)
    return model.policy(0, weights)


def test_fitted_q_finds_known_values(monkeypatch):
    """The reward is 1 + the action, for ever, so acting `a` is worth (1 + a) / (1 - γ)."""
    monkeypatch.setattr(fqe, "DISCOUNT", 0.8)
    rng = np.random.default_rng(0)
    actions = np.r_[-1, 1, rng.uniform(-1, 1, 1998)][:, None]
    data = from_arrays(rng.normal(size=(2000, 2)), actions, 1 + actions[:, 0], episode=np.arange(2000) // 20)
    model = train(make("bc"), source=data, holdout=0.2)
    training, held_out = model.data.episodes, model.data.held_out
    assert len(held_out) == 20 and not set(held_out.starts.tolist()) & set(training.starts.tolist())
    judge = fqe.FittedQEvaluation(training, held_out, 800, compiled=False)
    estimates = [judge.estimate(policy) for policy in (constant_policy(model, 0.6), None)]
    assert [estimate.value for estimate in estimates] == pytest.approx([8, 5], abs=0.4)
    assert not any(estimate.diverged for estimate in estimates)
    assert action_distance(constant_policy(model, 0.0), held_out) == pytest.approx(0.5, abs=0.05)
    judge._bounds = (0, 1)
    assert judge.estimate(None).diverged


def test_choice_and_stopping_can_run_on_the_estimate(tmp_path):
    callbacks = [
        Evaluation(deliver="best", estimator="fitted_q", fqe_updates=50),
        SecretaryStopping(rule="printed"),
        Results(tmp_path),
    ]
    train(make("dual-por"), callbacks=callbacks, holdout=0.1)
    [row] = json.loads((tmp_path / "results.json").read_text())["seeds"]
    assert row["score"] is None and row["curves"]["stop_threshold"]
    assert [row["delivered_updates"], row["estimated_value"]] == max(
        row["curves"]["estimated_value"], key=lambda p: p[1]
    )


@pytest.mark.parametrize(("play_off", "delivered"), [(0, 3), (4, 12)])
def test_a_lucky_evaluation_loses_the_play_off(play_off, delivered, monkeypatch, tmp_path):
    def flatters_the_first(self, policy, seed, updates, wanted):
        return lambda: Findings({"score": -updates}, -updates)

    monkeypatch.setattr(ByRollouts, "start", flatters_the_first)
    callbacks = [Evaluation(final_episodes=2, play_off=play_off), Results(tmp_path)]
    train(make("bc", rate=0.01), source=toy.dataset(40, 0), env=toy.ENV, callbacks=callbacks)
    assert json.loads((tmp_path / "results.json").read_text())["seeds"][0]["delivered_updates"] == delivered
