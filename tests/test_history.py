"""A history and a move limit: deployment must see exactly what training saw."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

from cuorl_lightning import Policy, from_arrays
from cuorl_lightning.callbacks import Evaluation, Results
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.probes import travel_on_log
from cuorl_lightning.policy.export import export_policy, unresolved_columns
from cuorl_lightning.spaces.formulas import Formulas
from cuorl_lightning.training.run_folder import RunFolder
from tests import toy
from tests.toy import CASES, TAKE_GOALS, make, train

SETTINGS = [{"history": 3}, {"max_move": 0.5}, {"history": 1, "max_move": [0.5, 9]}]


def replayed(policy, data, rows):
    """The policy's commands along logged rows, as if the logged actions had been applied."""
    policy.reset()
    return np.array(
        [policy.act(data.observations[row], last_action=data.actions[max(row - 1, rows[0])]) for row in rows]
    )


def assert_acts_as_trained(model):
    policy, transitions, rows = model.policy(), model.data.transitions, torch.arange(toy.STEPS, 2 * toy.STEPS)
    unit = policy.agent.act(transitions.observations(rows)[None])[0]
    expected = policy.spaces.raw_action(unit, transitions.last_actions(rows))
    np.testing.assert_allclose(replayed(policy, model.data.dataset, rows.tolist()), expected, atol=1e-5)
    torch.testing.assert_close(transitions.next_observations(rows[:-1]), transitions.observations(rows[1:]))


@pytest.mark.parametrize(("algorithm", "curriculum"), [case for case in CASES if case[0] not in TAKE_GOALS])
def test_every_algorithm_and_curriculum_deploys_as_it_trained(algorithm, curriculum):
    assert_acts_as_trained(train(make(algorithm, updates=4), curriculum, history=2, max_move=1.0))


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_export_and_a_saved_policy_carry_the_memory(settings, tmp_path):
    model = train(make("td3bc"), **settings)
    assert_acts_as_trained(model)
    model.policy().save(tmp_path / "policy.pt")
    policy, data = Policy.load(tmp_path / "policy.pt"), model.data.dataset
    export_policy(policy, tmp_path / "policy.pt2")
    export_policy(policy, tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    memory = np.zeros((1, session.get_inputs()[2].shape[1]), np.float32)
    for row, expected in enumerate(replayed(model.policy(), data, range(8))):
        inputs = {"observation": data.observations[[row]], "last_action": data.actions[[max(row - 1, 0)]]}
        action, memory = session.run(["action", "next_memory"], inputs | {"memory": memory})
        np.testing.assert_allclose(action[0], expected, atol=1e-5)
    failed = {name: np.full((1, 2), np.nan, np.float32) for name in inputs}
    held = {"observation": inputs["observation"], "last_action": action}
    for ours, expected in zip(*(session.run(None, each | {"memory": memory}) for each in (failed, held)), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_training_sees_moves_and_no_command_exceeds_the_limit():
    model = train(make("iql"), max_move=0.25)
    actions, policy = model.data.dataset.actions, model.policy()
    np.testing.assert_allclose(
        model.data.transitions.actions(torch.tensor([0, 1])), [[0, 0], 4 * (actions[1] - actions[0])]
    )
    policy.agent.actor.mean.head.bias += 99
    commands = policy.act(np.zeros((3, 2)), last_action=[[0, 0], [1.9, 1.9], [5, -5]])
    np.testing.assert_allclose(commands, [[0.25, 0.25], [2, 2], [4.75, -4.75]], atol=1e-6)
    np.testing.assert_allclose(policy.act(np.zeros((3, 2)))[0], [0.5, 0.5], atol=1e-6)
    policy.reset()
    with pytest.raises(UserError, match="first call needs last_action"):
        policy.act([0, 0])


def test_a_move_costs_its_share_of_the_range():
    plain, charged = (train(make("td3bc"), history=1, move_cost=cost).data for cost in (0, 6))
    rows, actions = torch.tensor([0, 1]), plain.dataset.actions
    charge = plain.transitions.rewards(rows) - charged.transitions.rewards(rows)
    np.testing.assert_allclose(charge, [0, 6 * np.abs(actions[1] - actions[0]).mean() / 4], atol=1e-6)


def test_the_pull_to_the_logged_action_is_the_same_under_any_limit():
    for limit in (0.5, 2):
        model = train(make("td3bc", seeds=(0, 1)), max_move=limit)
        move = torch.full((2, 1, 2), 0.4 / limit)  # a tenth of the range
        np.testing.assert_allclose(model.data.spaces.distance(move, 0 * move), np.full((2, 1), 0.08**0.5), rtol=1e-5)
        np.testing.assert_allclose(model.squared_distance(move, 0 * move), np.full((2, 1, 2), 0.04), rtol=1e-5)


def test_a_history_reveals_what_one_observation_hides():
    """The right action is the observation of two steps ago."""
    signal = np.random.default_rng(0).uniform(-1, 1, 3002)
    data = from_arrays(signal[2:], signal[:-2], np.zeros(3000))
    policy = train(make("bc", updates=500, rate=1e-2), source=data, history=2).policy()
    assert np.abs(replayed(policy, data, range(100)) - data.actions[:100])[2:].mean() < 0.1


def test_rollouts_keep_to_the_limit_and_report_travel(tmp_path):
    train(make("bc"), env=toy.ENV, max_move=0.1, callbacks=[Evaluation(final_episodes=5), Results(tmp_path)])
    [row] = RunFolder(tmp_path).seed_rows()
    data = toy.dataset()
    assert 0 < max(row["travel"]) <= 0.1 + 1e-6
    assert row["logged_travel"] == pytest.approx(np.abs(np.diff(data.actions, axis=0))[data.continues[:-1]].mean(0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"history": 10**6}, "between 0 and 256"),
        ({"move_cost": 1}, "needs a history or max_move"),
        ({"max_move": 0}, "above 0"),
        ({"max_move": [1, 2, 3]}, "each of the 2"),
        ({"max_move": {"valve": 1}}, "names 'valve'"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(UserError, match=message):
        train(make("bc"), **settings)


def test_travel_on_the_log_keeps_to_the_limit_and_is_0_for_a_policy_that_holds_still():
    model = train(make("bc"), max_move=0.1)
    policy, episodes = model.policy(), model.data.episodes
    assert 0 < max(travel_on_log(policy, episodes)) <= 0.1 + 1e-6
    for parameter in policy.agent.actor.head.parameters():
        parameter.zero_()
    assert travel_on_log(policy, episodes) == [0, 0]


@pytest.fixture(scope="module")
def far_tags(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("far") / "log.csv"
    tags = {"SP": 1e8 + rng.normal(size=200), "LI": 1e8 + rng.normal(size=200), "F": rng.uniform(1, 2, 200)}
    pd.DataFrame(tags | {"valve": rng.uniform(30, 70, 200), "pump": rng.uniform(0, 9, 200)}).to_csv(path, index=False)
    every = 'ln("F") + log10("F") + sin("F") + cos("F") + exp("F") + sqrt("F") + pow("F", 1.5) + least("F", 1.5) / 2'
    columns = {
        "observation": ['"SP" - "LI"', every, 'CASE WHEN "F" > 1.5 THEN 1 ELSE 0 END'],
        "action": ["valve", "pump"],
    }
    return train(make("bc"), source=path, columns=columns, max_move={"pump": 0.1}).policy()


def test_large_tags_are_subtracted_in_full_precision_and_the_export_says_that_it_cannot(far_tags, tmp_path):
    assert not np.array_equal(*(far_tags.step([1e8, 1e8 + error, 1.5], [50, 5])[0] for error in (0, 1)))
    assert [warning.split()[4] for warning in unresolved_columns(far_tags)] == ["SP", "LI"]
    assert export_policy(far_tags, tmp_path / "policy.onnx") < 1e-3


def test_the_last_action_is_read_by_name(far_tags):
    tags = {"SP": 1e8, "LI": 1e8, "F": 1.5}
    for last in ({"pump": 5, "valve": 50}, pd.Series({"pump": 5, "valve": 50})):
        assert np.array_equal(far_tags.step(tags, last)[0], far_tags.step(tags, [50, 5])[0])
    with pytest.raises(UserError, match="takes 2 last_action values, not 1"):
        far_tags.step(tags, 50)


def test_one_unbroken_log_is_held_out_by_blocks_of_time():
    signal = np.random.default_rng(0).normal(size=1001)
    data = train(make("bc"), source=from_arrays(signal, signal, signal), holdout=0.1).data
    assert (data.held_out.starts.tolist(), data.held_out.lengths.tolist()) == ([180, 380, 580, 780, 980], [20] * 5)
    assert (data.episodes.starts.tolist(), data.episodes.lengths.tolist()) == ([0, 200, 400, 600, 800], [180] * 5)


def test_a_formula_is_unknown_where_a_tag_that_it_tests_has_failed():
    above = Formulas(("a",), (("if", ("<", ("number", 1), ("column", 0)), ("number", 5), ("number", 7)),))
    torch.testing.assert_close(
        above(torch.tensor([[2], [0], [np.nan]])), torch.tensor([[5], [7], [np.nan]]), equal_nan=True
    )
