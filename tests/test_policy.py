import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

from cuorl_lightning import Policy, from_arrays
from cuorl_lightning.errors import UserError
from cuorl_lightning.policy.export import export_policy, unresolved_columns
from tests import toy
from tests.toy import make, train


@pytest.mark.parametrize("algorithm", ["td3bc", "cql", "dual-por"])
def test_awkward_units_train_and_come_back_in_range(algorithm):
    log = toy.log(20, 20)
    for key in ("observations", "next_observations"):
        log[key] = np.c_[1e6 + 1e3 * log[key], np.full(len(log[key]), 0.1), np.zeros(len(log[key]))]
    log["actions"] = np.c_[300 + 50 * log["actions"], np.full(len(log["actions"]), 7.5)]
    actions = train(make(algorithm), source=from_arrays(**log)).policy().act(log["observations"] * 3)
    assert (actions[:, 2] == 7.5).all()
    assert 200 <= actions[:, :2].min() <= actions[:, :2].max() <= 400


def test_dict_observations_are_joined_in_the_stored_order(tmp_path):
    log = toy.log(20, 20)
    for key in ("observations", "next_observations"):
        log[key] = {"x": log[key][:, :1], "y": log[key][:, 1:]}
    train(make("bc"), source=from_arrays(**log, observation_keys=["y", "x"])).policy().save(tmp_path / "policy.pt")
    policy = Policy.load(tmp_path / "policy.pt")
    assert np.array_equal(policy.act({"x": [0.1], "y": [0.9]}), policy.act([0.9, 0.1]))
    with pytest.raises(UserError, match="takes 2 observation values, not 3"):
        policy.act([1, 2, 3])


class NotWeights:
    pass


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"format_version": 1, "algorithm": NotWeights()}, "holds more than weights"),
        ({"format_version": 99}, "format version 99"),
        ({"format_version": 2, "algorithm": "builtins:dict", "settings": {}, "spaces": 1}, "not an algorithm"),
        ({"format_version": 2, "algorithm": "gone:Missing", "settings": {}, "spaces": 1}, "not installed"),
        ([1], "no format version"),
    ],
)
def test_a_file_that_is_not_a_policy_is_refused(content, message, tmp_path):
    torch.save(content, tmp_path / "policy.pt")
    with pytest.raises(UserError, match=message):
        Policy.load(tmp_path / "policy.pt")


def test_rvs_outcomes_come_from_the_rest_of_the_same_episode():
    positions = np.arange(7.0)[:, None].repeat(2, 1)
    data = from_arrays(
        positions, positions / 7, np.arange(7.0), next_observations=positions + 0.5, episode=[0, 0, 0, 0, 1, 1, 1]
    )
    rows = torch.arange(7)
    model = train(make("rvs-return"), source=data, reward_scale=1.0)
    outcomes = model.data.replay.block(rows, rows)["outcome"][:, 0] * 15 / 4
    assert outcomes.tolist() == pytest.approx([6 / 4, 6 / 3, 5 / 2, 3, 15 / 4, 11 / 3, 6 / 2])
    assert model.wanted.item() == pytest.approx(1)
    model = train(make("rvs-goal"), source=data, normalise_observations=False)
    for noise, expected in ((-9.0, [0, 1, 2, 3, 4, 5, 6]), (9.0, [3, 3, 3, 3, 6, 6, 6])):
        goals = model.data.replay.block(rows, torch.full((7,), noise))["outcome"]
        assert (goals[:, 0] - 0.5).tolist() == expected
    assert model.wanted.flatten().tolist() == [6.5, 6.5]


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    log, path = toy.log(20, 20), tmp_path_factory.mktemp("named") / "log.csv"
    columns = {"obs_y": log["observations"][:, 0], "obs_x": 2e6 + log["observations"][:, 1].astype(float)}
    columns |= {"action_valve": log["actions"][:, 0], "reward": log["rewards"], "episode": log["episode"]}
    pd.DataFrame(columns).to_csv(path, index=False)
    train(make("td3bc"), source=path).policy().save(path.with_name("policy.pt"))
    return Policy.load(path.with_name("policy.pt"))


def test_names_travel_into_the_policy_and_its_exports(named, tmp_path):
    assert (named.observation_names, named.action_names) == (("obs_y", "obs_x"), ("action_valve",))
    row = {"obs_x": 2e6 + 0.3, "other": 5, "obs_y": 0.1}
    for given in (row, pd.Series(row), pd.DataFrame([row])):
        assert named.act(given).item() == named.act([0.1, 2e6 + 0.3]).item()
    with pytest.raises(UserError, match="also needs obs_x"):
        named.act({"obs_y": 0.1})
    export_policy(named, tmp_path / "policy.onnx")
    metadata = onnxruntime.InferenceSession(tmp_path / "policy.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["observation_names"]) == ["obs_y", "obs_x"]
    assert json.loads(metadata["action_names"]) == ["action_valve"]


def test_an_offset_that_float32_cannot_resolve_is_kept_and_named(named):
    assert named.act([0.1, 2e6 + 0.30]) != named.act([0.1, 2e6 + 0.31])
    [warning] = unresolved_columns(named)
    assert "obs_x" in warning and float(warning.split("offset of ")[1].split()[0].rstrip(".")) == pytest.approx(
        2e6, abs=0.2
    )


@pytest.mark.parametrize("algorithm", ["td3bc", "waypoint-por"])
def test_an_exported_graph_takes_a_failed_reading_for_a_usual_one(algorithm, tmp_path):
    policy = train(make(algorithm)).policy()
    export_policy(policy, tmp_path / "policy.onnx")
    inputs = np.float32([[np.nan, 0.5], [np.inf, 0.5], [-np.inf, 0.5], [3e38, -3e38], [np.nan, np.nan]])
    [actions] = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(["action"], {"observation": inputs})
    usual = policy.act([toy.dataset().observations[:, 0].mean(), 0.5])
    np.testing.assert_allclose(actions[:3], [usual] * 3, atol=1e-5)
    np.testing.assert_allclose(policy.act(inputs[:3]), [usual] * 3, atol=1e-5)
    assert (np.abs(actions) <= 2).all()
