import subprocess
import sys

import h5py
import numpy as np
import pytest

from cuorl_lightning.data import from_arrays, from_tensordict
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load

EPISODES = [slice(0, 4), slice(4, 9), slice(9, 12)]


@pytest.fixture
def expected(log):
    return from_arrays(*log.values()).fingerprint()


def test_hdf5_ignores_metadata(log, expected, write_hdf5):
    extras = {"infos/goal": np.zeros(5), "metadata/algorithm": "SAC", "step": 1000, "episode": np.zeros(3)}
    assert load(write_hdf5(log | extras)).fingerprint() == expected


def test_hdf5_with_a_column_map_and_a_group_of_observations(log, expected, write_hdf5):
    observations = log.pop("observations")
    log |= {"sensors/b": observations[:, 3:], "sensors/a": observations[:, :3]}
    data = load(write_hdf5(log), {"observation": "sensors/*"})
    assert data.fingerprint() == expected and data.observation_keys == ("a", "b")


def test_errors_name_the_file_and_its_own_arrays(log, write_hdf5):
    with pytest.raises(UserError, match=r"log\.hdf5: 'timeouts' has 3 rows"):
        load(write_hdf5(log | {"timeouts": np.zeros(3)}))


def test_data_larger_than_memory_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "huge.hdf5", "w") as file:
        for key, width in {"observations": 100, "actions": 10, "rewards": 1}.items():
            file.create_dataset(key, (10**11, width), np.float32, chunks=True)
    with pytest.raises(UserError, match=r"need 45,400\.0 GB"):
        load(tmp_path / "huge.hdf5")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_npz(log, expected, tmp_path, save, order):
    arrays = {key: np.asarray(values, order=order) for key, values in log.items()}
    save(tmp_path / "log.npz", **arrays, infos=np.array([{}], object))
    assert load(tmp_path / "log.npz").fingerprint() == expected


@pytest.mark.parametrize("key", ["rewards", "episode"])
def test_npz_objects_are_not_unpickled(log, tmp_path, key):
    np.savez(tmp_path / "log.npz", **log | {key: log["rewards"].astype(object)})
    with pytest.raises(UserError, match="object"):
        load(tmp_path / "log.npz")


def test_d3rlpy_flat(log, expected, write_hdf5):
    log["episode_terminals"] = (log.pop("timeouts") | log["terminals"]).astype(np.float32)
    assert load(write_hdf5(log | {"discrete_action": False, "version": "1.0"})).fingerprint() == expected


@pytest.mark.parametrize("tuples", [False, True])
def test_d3rlpy_episodic(log, expected, write_hdf5, tuples):
    dump = {"columns": ["observations", "actions", "rewards", "terminated"], "num_episodes": 3, "version": "2.1"}
    for number, rows in enumerate(EPISODES):
        observations = log["observations"][rows]
        parts = {"_0": observations[:, :5], "_1": observations[:, 5:]} if tuples else {"": observations}
        dump |= {f"observations_{number}{suffix}": part for suffix, part in parts.items()}
        dump[f"actions_{number}"], dump[f"rewards_{number}"] = log["actions"][rows], log["rewards"][rows, None]
        dump[f"terminated_{number}"] = log["terminals"][rows][-1]
    assert load(write_hdf5(dump, "dump.h5")).fingerprint() == expected


def test_robomimic(log, expected, write_hdf5):
    log["camera"] = np.zeros((12, 8, 8, 3), np.uint8)
    stored = {"obs/state": "observations", "obs/image": "camera", "actions": "actions", "dones": "terminals"}

    def write():
        demos = dict(zip([2, 9, 10], EPISODES, strict=True)).items()
        return write_hdf5(
            {f"data/demo_{n}/{name}": log[key][rows] for n, rows in demos for name, key in stored.items()}
        )

    assert not load(write(), observation_keys=["state"]).rewarded
    stored["rewards"] = "rewards"
    with pytest.raises(UserError, match="'image' holds images"):
        load(write())
    assert load(write(), observation_keys=["state"]).fingerprint() == expected
    log["observations"][6, 1] = np.nan
    assert "'state[1]', demo_9, row 2 is blank or NaN" in load(write(), observation_keys=["state"]).notes[0]


@pytest.mark.parametrize("name", ["log.hdf5", "log.npz", "log.parquet", "log.csv.gz", "log.pkl", "metadata.json"])
def test_a_damaged_or_foreign_file_gets_one_line(tmp_path, name):
    (tmp_path / name).write_bytes(b"not what its name says")
    with pytest.raises(UserError, match=name) as error:
        load(tmp_path / name)
    assert "\n" not in str(error.value)


def test_missing_paths_and_plain_folders(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        load(tmp_path / "absent.csv")
    with pytest.raises(UserError, match="not a Minari dataset"):
        load(tmp_path)


@pytest.fixture
def rollout(log):
    import torch
    from tensordict import TensorDict

    log = {key: torch.from_numpy(values).reshape(12, -1) for key, values in log.items()}
    after = {"reward": log["rewards"], "terminated": log["terminals"], "done": log["terminals"] | log["timeouts"]}
    after["observation"] = log["observations"].roll(-1, 0)
    return TensorDict({"observation": log["observations"], "action": log["actions"], "next": after}, [12])


def test_tensordict(rollout, log):
    expected = from_arrays(*log.values(), next_observations=np.roll(log["observations"], -1, axis=0))
    assert from_tensordict(rollout).fingerprint() == expected.fingerprint()
    assert from_tensordict(rollout.reshape(2, 6)).episode_lengths.tolist() == [4, 2, 3, 3]
    renamed = rollout.rename_key_("observation", "angle").rename_key_(("next", "observation"), ("next", "angle"))
    assert from_tensordict(renamed, ["angle"]).fingerprint() == expected.fingerprint()
    with pytest.raises(UserError, match="no 'observation' entry"):
        from_tensordict(renamed)


@pytest.mark.parametrize("shape", [(12,), (2, 6)])
def test_a_replay_buffer_gives_only_its_filled_rows(rollout, shape):
    from torchrl.data import LazyTensorStorage, TensorDictReplayBuffer

    buffer = TensorDictReplayBuffer(storage=LazyTensorStorage(100, ndim=len(shape)))
    with pytest.raises(UserError, match="empty"):
        from_tensordict(buffer)
    buffer.extend(rollout.reshape(shape))
    assert from_tensordict(buffer).fingerprint() == from_tensordict(rollout.reshape(shape)).fingerprint()


def test_importing_stays_light():
    heavy = {"torch", "lightning", "pandas", "pyarrow", "duckdb", "minari", "matplotlib"}
    code = f"import sys, cuorl_lightning.commands.inspect; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
