"""Files that other people wrote."""

import h5py
import numpy as np
import pytest

from cuorl_lightning.data import from_arrays
from cuorl_lightning.sources import load


@pytest.mark.parametrize(
    ("file", "transitions", "episodes", "terminated", "sizes", "mean_return"),
    [
        ("d4rl/hopper_medium-v2.hdf5", 911, 2, 2, (11, 3), 1438.9),
        ("d4rl/halfcheetah_medium-v2.hdf5", 2000, 2, 0, (17, 6), 4774.8),
        ("d4rl/walker2d_medium-v2.hdf5", 2000, 2, 0, (17, 6), 3581.3),
        ("d4rl/ant_medium-v2.hdf5", 2000, 2, 0, (111, 8), None),
        ("d4rl/hopper_medium_replay-v1.hdf5", 49, 2, 2, (11, 3), None),
        ("d4rl/hopper_medium.hdf5", 524, 2, 2, (11, 3), 860.0),
        ("d4rl/halfcheetah_medium.hdf5", 1897, 2, 1, (17, 6), None),
        ("d4rl/antmaze-umaze-v0.hdf5", 1400, 2, 0, (29, 8), 0),
        ("d4rl/antmaze-large-play-v0.hdf5", 1996, 2, 0, (29, 8), 0),
        ("d4rl/antmaze-medium-diverse-v0.hdf5", 67, 1, 1, (29, 8), 3),
        ("d4rl/door-human-v1.hdf5", 598, 2, 0, (39, 28), None),
        ("minari/D4RL/door/human-v2", 6729, 25, 0, (39, 28), 802.8),
        ("d3rlpy/pendulum_v1.1.0.h5", 99000, 500, 0, (3, 1), -180.5),
        ("robomimic/lift_low_dim.hdf5", 117, 2, 2, (55, 7), 5),
    ],
)
def test_figures(real, file, transitions, episodes, terminated, sizes, mean_return):
    data = load(real / file)
    assert (len(data), len(data.episode_returns)) == (transitions, episodes)
    assert data.terminated[data.episode_starts[1:] - 1].sum() == terminated
    assert (data.observations.shape[1], data.actions.shape[1]) == sizes
    assert mean_return is None or data.episode_returns.mean() == pytest.approx(mean_return, abs=0.1)
    for array in (data.observations, data.actions, data.rewards, data.next_observations):
        assert array.dtype == np.float32 and array.flags.c_contiguous and array.flags.writeable


def test_constant_columns_are_named(real):
    assert "84 of 111 observation columns are constant" in load(real / "d4rl/ant_medium-v2.hdf5").notes[0]


def test_a_terminal_in_old_halfcheetah_data_is_a_border(real):
    data = load(real / "d4rl/halfcheetah_medium.hdf5")
    assert data.episode_starts.tolist() == [0, 899, 1897]
    assert np.flatnonzero(~data.has_next).tolist() == [898]


def test_pendulum_keeps_its_units_and_cartpole_is_discrete(real):
    actions = load(real / "d3rlpy/pendulum_v1.1.0.h5").actions
    assert (actions.min(), actions.max()) == pytest.approx((-2, 2), abs=1e-3)
    assert load(real / "d3rlpy/cartpole_v1.1.0.h5").discrete


def test_robomimic_keys(real):
    data = load(real / "robomimic/lift_low_dim.hdf5", observation_keys=["robot0_eef_pos", "object"])
    assert data.episode_lengths.tolist() == [59, 58]
    with h5py.File(real / "robomimic/lift_low_dim.hdf5") as file:
        assert np.allclose(data.next_observations[59:, 3:], file["data/demo_1/next_obs/object"])


def test_door_states_its_environment_and_references(real):
    data = load(real / "minari/D4RL/door/human-v2")
    assert (data.env.id, data.env.max_episode_steps) == ("AdroitHandDoor-v1", 200)
    assert data.reference_returns == pytest.approx((-45.807, 2940.578), abs=1e-3)


def test_only_official_file_names_give_an_environment(real):
    assert load(real / "d4rl/hopper_medium-v2.hdf5").env == "cuorl/Hopper-v2"
    assert load(real / "d4rl/hopper_medium.hdf5").env is None
    assert load(real / "d4rl/antmaze-umaze-v0.hdf5").env is None


def ant_arrays(real, name):
    with h5py.File(real / f"d4rl/antmaze-{name}-v0.hdf5") as file:
        return [file[key][:] for key in ("observations", "actions", "rewards", "terminals", "timeouts")]


def longest_step(data):
    return np.linalg.norm(data.next_observations[:, :2] - data.observations[:, :2], axis=1).max()


def test_an_unflagged_teleport_is_dropped_and_counted(real):
    data = load(real / "d4rl/antmaze-large-play-v0.hdf5")
    assert data.episode_lengths.tolist() == [1000, 996]
    assert longest_step(data) < 0.5
    assert "Dropped 1 teleport" in data.notes[0]


def test_a_teleport_that_lands_nearby_is_found(real):
    observations, *others = ant_arrays(real, "large-play")
    observations[1001:, :2] += observations[1000, :2] - observations[1001, :2]
    assert from_arrays(observations, *others).episode_lengths.tolist() == [1000, 996]


def test_a_teleport_stored_as_next_observation_is_dropped(real):
    arrays = ant_arrays(real, "large-play")
    data = from_arrays(*(array[:-1] for array in arrays), next_observations=arrays[0][1:])
    assert len(data) == 1996 and longest_step(data) < 0.5


def test_runs_of_terminals_stay_inside_their_trajectory(real):
    observations, actions, rewards, terminals, timeouts = ant_arrays(real, "umaze")
    rewarded = [300, 301, 302, 500, 699, 700]  # the last is also a timeout
    rewards[rewarded] = terminals[rewarded] = 1
    data = from_arrays(observations, actions, rewards, terminals, timeouts)
    assert data.episode_returns.tolist() == [6, 0]
    assert np.flatnonzero(data.rewards).tolist() == np.flatnonzero(data.terminated).tolist() == rewarded
    assert np.flatnonzero(~data.has_next).tolist() == [700]
    assert not any("teleport" in note for note in data.notes)


def test_shuffled_ant_transitions_are_all_kept(real):
    data = load(real / "d4rl/antmaze-umaze-v0.hdf5")
    order = np.random.default_rng(0).permutation(len(data))
    rows = [array[order] for array in (data.observations, data.actions, data.rewards)]
    shuffled = from_arrays(*rows, next_observations=data.next_observations[order])
    assert len(shuffled) == len(data) and "shuffled" in shuffled.notes[0]
