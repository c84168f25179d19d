import numpy as np
import pytest
import torch

from cuorl_lightning import Policy, from_arrays
from cuorl_lightning.errors import UserError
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
        ({"format_version": 1, "algorithm": "builtins:dict"}, "not an algorithm"),
        ({"format_version": 1, "algorithm": "gone:Missing"}, "not installed"),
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
    model = train(make("rvs-return"), source=data)
    outcomes = model.extra_columns(model.data.transitions, rows, None)["outcome"][:, 0] * 15 / 4
    assert outcomes.tolist() == pytest.approx([6 / 4, 6 / 3, 5 / 2, 3, 15 / 4, 11 / 3, 6 / 2])
    model = train(make("rvs-goal"), source=data, normalise_observations=False)
    for noise, expected in ((-9.0, [0, 1, 2, 3, 4, 5, 6]), (9.0, [3, 3, 3, 3, 6, 6, 6])):
        goals = model.extra_columns(model.data.transitions, rows, torch.full((7,), noise))["outcome"]
        assert (goals[:, 0] - 0.5).tolist() == expected
    assert model.wanted.flatten().tolist() == [6.5, 6.5]
    assert model.data.transitions.next_actions(rows)[1].tolist() == [1, 1, 1, 0, 1, 1, 0]
