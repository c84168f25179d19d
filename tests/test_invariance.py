"""How a log was written must not change what is learned from it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cuorl_lightning import from_arrays
from cuorl_lightning.callbacks import Evaluation, Results
from cuorl_lightning.curricula import CUORL
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.fqe import FittedQEvaluation
from cuorl_lightning.training.run_folder import RunFolder
from tests import toy
from tests.toy import ALGORITHMS, CASES, act, make, train

seeded = settings(max_examples=4, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
units = st.tuples(st.sampled_from([1e6, 1e-6, 37.0, 0.01]), st.sampled_from([3e6, -273.15, 100.0, 0.0]))
PROBES = np.random.default_rng(1).uniform(-1, 1, (8, 2))


def ragged_log():
    """Episodes of different lengths, where an offset in the rewards would reorder the returns."""
    log = toy.log(20, 20)
    kept = np.arange(len(log["episode"])) % toy.STEPS < 4 + log["episode"] * 5 % 9
    return {key: values[kept].astype(float) for key, values in log.items()}


def in_unit(values, unit):
    factor, offset = unit
    return factor * (values + offset)


@cache
def plain_actions(algorithm, curriculum):
    return act(train(make(algorithm), curriculum, source=from_arrays(**ragged_log())).policy(), PROBES)


@pytest.mark.parametrize(("algorithm", "curriculum"), CASES)
@seeded
@given(reward=units, x=units, y=units, action=units)
def test_units_and_offsets_change_no_action(algorithm, curriculum, reward, x, y, action):
    def observed(values):
        return np.c_[in_unit(values[:, 0], x), in_unit(values[:, 1], y)]

    log = ragged_log()
    log |= {key: observed(log[key]) for key in ("observations", "next_observations")}
    log |= {"rewards": in_unit(log["rewards"], reward), "actions": in_unit(log["actions"], action)}
    policy = train(make(algorithm), curriculum, source=from_arrays(**log)).policy()
    actions = policy.act(*map(observed, [PROBES, *toy.goal_for(policy, PROBES)]))
    np.testing.assert_allclose(actions / action[0] - action[1], plain_actions(algorithm, curriculum), atol=5e-3)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_unit_of_rewards_changes_nothing_where_episodes_terminate(algorithm):
    log = ragged_log()
    log["terminated"] = np.diff(log["episode"], append=-1) * (log["episode"] % 2) != 0
    first, second = (
        act(train(make(algorithm), source=from_arrays(**log | {"rewards": factor * log["rewards"]})).policy(), PROBES)
        for factor in (1e-6, 1e6)
    )
    np.testing.assert_allclose(first, second, atol=5e-3)


def table():
    log = toy.log(40, 40)
    columns = {
        f"{stem}_{i}": log[key][:, i] for stem, key in (("obs", "observations"), ("action", "actions")) for i in (0, 1)
    }
    return pd.DataFrame({"episode": log["episode"], **columns, "reward": log["rewards"]}).astype(float)


def last_rows(frame):
    return frame.episode != frame.episode.shift(-1)


NAMES = {"obs_0": "obs_z", "obs_1": "obs_a", "action_0": "action_up", "action_1": "action_east"}
SAME_LOG = {
    "names": lambda t: t.rename(columns=NAMES),
    "numbered columns in any order": lambda t: t[t.columns[::-1]],
    "done at the time limit": lambda t: t.drop(columns="episode").assign(done=last_rows(t)),
    "start marks": lambda t: t.drop(columns="episode").assign(episode_starts=last_rows(t).shift(fill_value=True)),
    "newest first": lambda t: t.assign(timestamp=pd.date_range("2026-03-02", periods=len(t), freq="s"))[::-1],
}


def first_block(algorithm, frame, path):
    frame.to_csv(path, index=False)
    return next(train(make(algorithm, updates=1), source=path).data.replay.blocks([3]))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_names_and_conventions_change_no_batch(algorithm, tmp_path):
    expected = first_block(algorithm, table(), tmp_path / "clean.csv")
    for name, rewrite in SAME_LOG.items():
        toy.assert_same(first_block(algorithm, rewrite(table()), tmp_path / f"{name}.csv"), expected)


@pytest.mark.parametrize("algorithm", ["td3bc", "iql", "cql", "dual-por", "rvs-return"])
def test_named_columns_in_another_order_give_the_same_batches_by_name(algorithm, tmp_path):
    named = table().rename(columns=NAMES)
    expected = first_block(algorithm, named, tmp_path / "named.csv")
    block = first_block(algorithm, named[named.columns[::-1]], tmp_path / "reversed.csv")
    vectors = {name: block[name].flip(-1) for name in ("observation", "next_observation", "action")}
    toy.assert_same(block | vectors, expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@settings(seeded, max_examples=2)
@given(column=st.sampled_from(["obs_0", "action_1"]), row=st.integers(13, 900), value=st.sampled_from([9999, -1e30]))
def test_a_failed_reading_reaches_neither_a_batch_nor_the_scaling(algorithm, tmp_path_factory, column, row, value):
    frame, folder = table(), tmp_path_factory.mktemp("failed")
    frame.to_csv(folder / "clean.csv", index=False)
    frame.loc[row, column] = value
    frame.to_csv(folder / "spoiled.csv", index=False)
    clean, spoiled = (train(make(algorithm, updates=1), source=folder / f"{name}.csv") for name in ("clean", "spoiled"))
    toy.assert_same(spoiled.data.spaces.state_dict(), clean.data.spaces.state_dict(), 0.02)
    block = toy.block_of(spoiled, torch.arange(len(spoiled.data.dataset))[None, None])
    assert all(values.abs().max() < 10 for values in block.values() if values.numel())
    assert (block["discount"] > 0).all()


def test_the_estimate_is_the_same_in_any_unit():
    values = []
    for factor, offset in ((1, 0), (1000, 100)):
        log = toy.log(20, 20)
        data = train(make("bc"), source=from_arrays(**log | {"rewards": factor * (log["rewards"] + offset)})).data
        value = FittedQEvaluation(data.episodes, data.episodes, 50, compiled=False).estimate(None).value
        values.append(value / factor - 100 * offset)
    assert values[0] == pytest.approx(values[1], abs=0.2)


def demonstrations():
    return from_arrays(**toy.log(20, 0) | {"rewards": None})


@pytest.mark.parametrize("model", [make("bc"), make("rvs-goal", target=(0.0, 0.0))], ids=["bc", "rvs-goal"])
def test_imitation_needs_no_rewards(model, tmp_path):
    train(model, source=demonstrations(), callbacks=[Evaluation(), Results(tmp_path)], holdout=0.1)
    [row] = RunFolder(tmp_path).seed_rows()
    assert row["action_distance"] > 0 and "estimated_value" not in row


@pytest.mark.parametrize(("algorithm", "curriculum"), [("iql", None), ("rvs-return", None), ("bc", CUORL())])
def test_whatever_needs_rewards_says_so(algorithm, curriculum):
    with pytest.raises(UserError, match="needs rewards, and this data has none"):
        train(make(algorithm), curriculum, source=demonstrations())
