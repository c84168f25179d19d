import re

import numpy as np
import pytest

from cuorl_lightning.data import flatten_observation, from_arrays, memory
from cuorl_lightning.errors import UserError


def build(log, **options):
    return from_arrays(*log.values(), **options)


@pytest.fixture(autouse=True, params=[25, 1 << 20], ids=["many blocks", "one block"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(memory, "_BLOCK_VALUES", request.param)


def test_next_observations_come_from_the_same_episode(log):
    data = build(log)
    assert data.episode_starts.tolist() == [0, 4, 8, 11]
    assert np.array_equal(data.observations, np.delete(log["observations"], 8, axis=0))
    assert np.array_equal(data.next_observations, log["observations"][[1, 2, 3, 3, 5, 6, 7, 8, 10, 11, 11]])
    assert np.flatnonzero(~data.has_next).tolist() == np.flatnonzero(data.terminated).tolist() == [3, 10]
    assert "Dropped 1 row" in data.notes[0]


def test_returns_include_dropped_rows(log):
    assert build(log).episode_returns.tolist() == [8, 32.5, 31.5]


def test_time_limits_bootstrap_and_termination_wins(log):
    log["timeouts"][3] = True
    data = build(log, next_observations=np.roll(log["observations"], -1, axis=0))
    assert data.episode_lengths.tolist() == [4, 5, 3]
    assert data.terminated[3] and not data.terminated[8] and data.has_next.all()


def test_a_break_in_the_observations_ends_an_episode(log):
    following = np.roll(log["observations"], -1, axis=0)
    following[5] += 1
    data = build(log, next_observations=following)
    assert data.episode_lengths.tolist() == [4, 2, 3, 3]
    assert "no flag" in data.notes[0]


@pytest.mark.parametrize("evidence", ["episode", "next_observations"])
def test_a_run_of_terminals_is_one_episode(log, evidence):
    log["terminals"][1:4] = True
    hints = {"episode": np.repeat([7, 3, 5], [4, 5, 3]), "next_observations": np.roll(log["observations"], -1, axis=0)}
    data = build(log, **{evidence: hints[evidence]})
    assert data.episode_lengths[0] == 4 and data.terminated[1:4].all() and data.has_next[:3].all()


def test_one_step_episodes_stay_apart(log):
    log["terminals"][:] = True
    assert build(log).episode_lengths.tolist() == [1] * 12


def test_jumps_in_other_data_of_the_ants_size_are_kept():
    random = np.random.default_rng(0)
    observations = random.normal(size=(100, 29)) * 0.01
    observations[50:, :2] += 30
    observations[:, 3] = 1
    data = from_arrays(observations, random.normal(size=(100, 8)), np.arange(100) == 99, np.arange(100) == 99)
    assert data.episode_lengths.tolist() == [100]


def test_loose_types_give_the_clean_result(log):
    loose = {key: np.asfortranarray(values.astype(np.float64).reshape(12, -1)) for key, values in log.items()}
    lists = {key: values.tolist() for key, values in log.items()}
    assert build(loose).fingerprint() == build(lists).fingerprint() == build(log).fingerprint()


def test_done_stands_in_for_either_flag(log):
    *arrays, terminated, truncated = log.values()
    for flag in ({"terminated": terminated}, {"truncated": truncated}):
        assert from_arrays(*arrays, done=terminated | truncated, **flag).fingerprint() == build(log).fingerprint()


def test_a_step_counter_orders_rows_or_marks_episodes(log):
    episode, step = np.repeat([0, 1, 2], [4, 5, 3]), np.r_[0:4, 0:5, 0:3]
    order = np.lexsort((episode, -step % 3))
    shuffled = {key: values[order] for key, values in log.items()}
    expected = build(log).fingerprint()
    assert build(shuffled, episode=episode[order], step=step[order]).fingerprint() == expected
    assert build(log | {"timeouts": None}, step=step).fingerprint() == expected


def test_a_reused_id_does_not_join_episodes(log):
    assert build(log, episode=np.repeat([0, 1, 0], [4, 5, 3])).episode_returns.tolist() == [8, 31.5, 32.5]


def test_inputs_are_left_alone(log):
    before = {key: values.copy() for key, values in log.items()}
    data = build(log, episode=np.arange(12) % 2)
    assert all(np.array_equal(log[key], before[key]) for key in log)
    assert not np.shares_memory(data.observations, log["observations"])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_bad_values_are_located(log, value):
    log["observations"] = log["observations"].astype(np.float64)
    log["observations"][7, 2] = value
    assert re.search("'observations' column 2, row 7 is (blank or NaN|inf)", build(log).notes[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": np.zeros(11)}, "'rewards' has 11 rows, but 'observations' has 12"),
        ({"rewards": np.zeros((12, 2))}, "2 values per row"),
        ({"rewards": 1.0}, "single value"),
        ({"rewards": ["a"] * 12}, "not numbers"),
        ({"terminals": np.full(12, 0.5)}, "row 0 is 0.5; a flag must be 0 or 1"),
        ({"terminals": np.full(12, np.nan)}, "row 0 is NaN"),
        ({"actions": np.c_[np.arange(12) % 3, np.arange(12) / 7]}, "beside choices"),
        ({"actions": [[0.5], [0.5, 0.5]]}, "differ in size"),
        ({"observations": np.zeros((12, 3, 8, 8))}, "images"),
        ({"observations": {"camera": np.zeros((12, 8, 8), np.uint8)}}, "'camera' holds images"),
        ({"terminals": np.zeros(12), "timeouts": np.ones(12)}, "no row has a next observation"),
    ],
)
def test_refusals(log, change, message):
    with pytest.raises(UserError, match=message):
        build(log | change)


def test_no_rows(log):
    with pytest.raises(UserError, match="no rows"):
        build({key: values[:0] for key, values in log.items()})


def test_actions_on_their_bounds_keep_their_units(log):
    log["actions"] = np.sign(log["actions"]) * 2
    assert np.unique(build(log).actions).tolist() == [-2, 2]


def test_warnings(log):
    log["rewards"][:], log["observations"][:, 4] = 1, 3
    log["terminals"], log["timeouts"] = np.arange(12) % 4 == 3, None
    notes = " ".join(build(log).notes)
    assert "constant: 4." in notes and "exactly 4 steps" in notes
    assert "Every reward" not in notes, "where episodes terminate, a constant reward pays for going on"
    assert "Every reward is 1" in from_arrays(np.arange(9.0), np.arange(9) / 7, np.ones(9)).notes[1]


@pytest.mark.parametrize("keys", [None, ["z", "arm/1"]])
def test_dict_observations_flatten_alike_in_data_and_environment(log, keys):
    def nested(flat):
        return {"z": flat[..., 0], "arm": (flat[..., 1:5].reshape(*flat.shape[:-1], 2, 2), flat[..., 5:])}

    data = build(log | {"observations": nested(log["observations"])}, observation_keys=keys)
    assert data.observation_keys == tuple(keys or ["arm/0", "arm/1", "z"])
    flat = flatten_observation(nested(log["observations"][0]), data.observation_keys)
    assert flat.dtype == np.float32 and np.array_equal(flat, data.observations[0])


@pytest.mark.parametrize(("observation", "keys"), [({"a": [1]}, ()), ({"a": [1]}, ("b",)), (np.ones(2), ("a",))])
def test_an_environment_with_another_layout_is_refused(observation, keys):
    with pytest.raises(UserError, match="the environment's are"):
        flatten_observation(observation, keys)


@pytest.mark.parametrize("key", ["observations", "actions", "rewards", "terminals", "timeouts"])
def test_the_fingerprint_sees_every_input(log, key):
    before = build(log).fingerprint()
    log[key][1] = 1
    assert build(log).fingerprint() != before
