import json
import os
import sys
from pathlib import Path

import h5py
import minari
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete, Tuple

from cuorl_lightning.data import flatten_observation
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load
from cuorl_lightning.sources import minari as reader
from cuorl_lightning.system.storage import cache_dir

storages = pytest.mark.parametrize("storage", ["hdf5", "arrow", "parquet"])


@storages
def test_every_step_is_a_transition(write_minari, storage):
    folder, episodes = write_minari(storage=storage, episodes=12)
    data = load(folder)
    assert data.episode_returns.tolist() == [sum(episode.rewards) for episode in episodes]
    assert np.array_equal(data.actions, np.concatenate([episode.actions for episode in episodes]))
    following = np.concatenate([episode.observations[1:] for episode in episodes], dtype=np.float32)
    assert np.array_equal(data.next_observations, following) and data.has_next.all()
    assert data.terminated[:7].tolist() == [0, 0, 1, 0, 0, 0, 0]
    assert (data.env, data.reference_returns, data.notes) == (None, None, ())


@storages
def test_goal_observations(write_minari, storage):
    goals = {"desired_goal": Box(0, 9, (2,)), "achieved_goal": Box(0, 9, (2,))}
    space = Dict(observation=Tuple([Box(-1, 1, (2, 2)), Discrete(3)]), **goals)
    folder, episodes = write_minari(space, storage=storage)
    data = load(folder)
    assert data.observation_keys == ("achieved_goal", "desired_goal", "observation/0", "observation/1")
    stored = episodes[0].observations
    first = {key: stored[key][0] for key in goals} | {"observation": tuple(p[0] for p in stored["observation"])}
    assert np.array_equal(data.observations[0], flatten_observation(first, data.observation_keys))
    assert load(folder, observation_keys=["desired_goal"]).observations.shape == (10, 2)
    with pytest.raises(UserError, match="no observation key 'goal'"):
        load(folder, observation_keys=["goal"])


@storages
def test_images_are_refused_and_the_space_tells_choices(write_minari, storage, tmp_path):
    with pytest.raises(UserError, match="images"):
        load(write_minari(storage=storage, episodes=1, observations=Box(0, 255, (32, 32, 3), np.uint8))[0])
    assert load(
        write_minari(storage=storage, episodes=1, actions=Discrete(100), folder=tmp_path / "a/b-v0")[0]
    ).discrete


def test_every_way_to_name_a_dataset(write_minari):
    folder, _ = write_minari(folder=Path(os.environ["MINARI_DATASETS_PATH"], "lab/toy-v0"))
    found = [load(source) for source in (folder, folder / "data", folder / "data/main_data.hdf5", "lab/toy-v0")]
    assert len({data.fingerprint() for data in found}) == 1
    assert [data.sources[0] for data in found] == ["toy-v0"] * 3 + ["lab/toy-v0"]


def test_the_evaluation_spec_wins_and_is_not_imported(write_minari):
    spec = json.loads(EnvSpec("Eval-v0", "this:s", max_episode_steps=300).to_json()) | {"autoreset": False}
    folder, _ = write_minari(env_spec=EnvSpec("Collect-v0").to_json(), eval_env_spec=json.dumps(spec))
    env = load(folder).env
    assert (env.id, env.max_episode_steps) == ("Eval-v0", 300) and "this" not in sys.modules


@pytest.mark.parametrize("spec", ["{", "[]", '{"id": "no spaces allowed"}'])
def test_a_broken_spec_is_a_note(write_minari, spec):
    data = load(write_minari(env_spec=spec)[0])
    assert data.env is None and "cannot be parsed" in data.notes[0]


@pytest.mark.parametrize("stated", [2, 50])
def test_a_wrong_step_count_is_a_note(write_minari, stated):
    data = load(write_minari(total_steps=stated)[0])
    assert len(data) == 10 and "metadata counts" in data.notes[0]


def test_only_some_episodes_have_a_final_observation(write_minari):
    folder, episodes = write_minari()
    with h5py.File(folder / "data/main_data.hdf5", "a") as file:
        for number in (0, 1):
            del file[f"episode_{number}/observations"]
            file[f"episode_{number}/observations"] = episodes[number].observations[:-1]
    data = load(folder)
    assert data.episode_lengths.tolist() == [3, 3, 3] and np.flatnonzero(~data.has_next).tolist() == [2]
    assert np.allclose(data.next_observations[3:], np.concatenate([each.observations[1:4] for each in episodes[1:]]))


def test_too_many_steps_are_refused(write_minari):
    with pytest.raises(UserError, match="GB of memory"):
        load(write_minari(total_steps=10**13)[0])


def test_the_cache_follows_its_source(write_minari, monkeypatch):
    monkeypatch.setattr(reader, "_CACHE_FROM_EPISODES", 1)
    folder, _ = write_minari(Dict(a=Box(0, 1, (2,)), b=Box(0, 1, (1,))), ref_min_score=0, ref_max_score=9)
    first = load(folder)
    with monkeypatch.context() as patch:
        patch.setattr(reader, "read_episodes", pytest.fail)
        second = load(folder)
    assert second.fingerprint() == first.fingerprint() and second.observations.flags.writeable
    assert (second.observation_keys, second.reference_returns) == (("a", "b"), (0, 9))

    with h5py.File(folder / "data/main_data.hdf5", "a") as file:
        file["episode_0/rewards"][0] = 100
    assert load(folder).rewards[0] == 100
    [entry] = cache_dir().rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:200])
    assert load(folder).rewards[0] == 100
    assert load(folder, observation_keys=["b"]).observations.shape == (10, 1)


def test_a_download_is_all_or_nothing(write_minari, monkeypatch, capsys):
    calls = []

    def download(dataset_id):
        calls.append(dataset_id)
        print("Downloading")
        write_minari(folder=Path(os.environ["MINARI_DATASETS_PATH"], dataset_id))
        if len(calls) == 1:
            raise ConnectionError("cut\noff")

    monkeypatch.setattr(minari, "download_dataset", download)
    root = os.environ["MINARI_DATASETS_PATH"]
    with pytest.raises(UserError, match="downloading it failed: cut off"):
        load("lab/toy-v0")
    assert not list(cache_dir().rglob("*.hdf5"))
    assert len(load("lab/toy-v0")) == len(load("lab/toy-v0")) == 10
    assert len(calls) == 2 and os.environ["MINARI_DATASETS_PATH"] == root
    assert not capsys.readouterr().out  # it would spoil `inspect --json`
