import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from cuorl_lightning.data import from_arrays, memory
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load
from cuorl_lightning.system.storage import cache_dir


def test_a_mix_keeps_each_episodes_source(log, write_hdf5):
    first, second = write_hdf5(log, "good.hdf5"), write_hdf5(log | {"rewards": -log["rewards"]}, "bad.hdf5")
    data = load([first, f"{second}@4", load(first)])
    assert data.sources == ("good", "bad", "good-2")
    assert data.episode_sources.tolist() == [0, 0, 0, 1, 2, 2, 2]
    assert data.episode_returns.tolist() == [8, 32.5, 31.5, -8, 8, 32.5, 31.5]
    assert np.array_equal(data.next_observations[data.episode_starts[4] :], load(first).next_observations)
    assert data.notes[1].startswith("bad: ")
    assert load([load(second), data]).episode_sources.tolist() == [0, 0, 0, 1, 1, 1, 2, 3, 3, 3]


def test_files_of_one_name_are_labelled_by_folder(log, write_hdf5):
    assert load([write_hdf5(log, "a/log.h5"), write_hdf5(log, "b/log.h5")]).sources == ("a/log", "b/log")


@pytest.mark.parametrize(("size", "transitions"), [("1", 4), ("5", 4), ("8", 8), ("1e1", 11), ("11", 11)])
def test_a_size_takes_whole_episodes(log, write_hdf5, size, transitions):
    data = load(f"{write_hdf5(log)}@{size}")
    assert len(data) == data.episode_starts[-1] == transitions


@pytest.mark.parametrize("size", [0, 12])
def test_an_impossible_size_is_refused(log, write_hdf5, size):
    with pytest.raises(UserError, match="the source has 11"):
        load(f"{write_hdf5(log)}@{size}")


def test_a_file_may_have_an_at_sign_in_its_name(log, write_hdf5):
    assert len(load(write_hdf5(log, "log@4"))) == 11


def test_a_mix_keeps_only_what_its_sources_agree_on(log):
    silent = from_arrays(*log.values())
    one, other = (from_arrays(*log.values(), env=env, reference_returns=(0, 1)) for env in ("A-v0", "B-v0"))
    assert load([silent, one]).env == "A-v0"
    spec = EnvSpec("A-v0", max_episode_steps=5)
    assert load([one, from_arrays(*log.values(), env=spec)]).env == spec
    clash = load([one, other])
    assert (clash.env, clash.reference_returns) == (None, (0, 1)) and "disagree" in clash.notes[-1]


def test_bad_mixes(log):
    narrow = log | {"actions": log["actions"][:, :1]}
    with pytest.raises(UserError, match=r"Cannot mix a, .* 2 action values, with b, .* 1 action values"):
        load([from_arrays(*log.values(), name="a"), from_arrays(*narrow.values(), name="b")])
    with pytest.raises(UserError, match="empty"):
        load([])


def test_bundled(write_minari, monkeypatch):
    folder, _ = write_minari()
    monkeypatch.setitem(sys.modules, "cuorl_lightning.collect.bundled", SimpleNamespace(ensure={"toy": folder}.get))
    data = load("bundled:toy@3")
    assert (data.sources, len(data)) == (("toy",), 3)


@pytest.mark.parametrize("damage", ["cut", "emptied"])
def test_damaged_bundled_data_is_made_again(write_minari, monkeypatch, damage):
    folder = cache_dir() / "bundled" / "toy-v0"
    maker = SimpleNamespace(ensure=lambda name: folder if folder.exists() else write_minari(folder=folder)[0])
    monkeypatch.setitem(sys.modules, "cuorl_lightning.collect.bundled", maker)
    expected = load("bundled:toy").fingerprint()
    for file in (folder / "data").iterdir():
        file.unlink() if damage == "emptied" else file.write_bytes(file.read_bytes()[:100])
    assert load("bundled:toy").fingerprint() == expected


def test_a_mix_has_rewards_only_if_every_source_does(log):
    data = load([from_arrays(*log.values()), from_arrays(*(log | {"rewards": None}).values())])
    assert not data.rewarded and not data.rewards.any() and not data.episode_returns.any()


@pytest.mark.parametrize("copies", [1, 3])
def test_loading_never_holds_the_data_twice(write_hdf5, monkeypatch, copies):
    monkeypatch.setattr(memory, "_BLOCK_VALUES", 10_000)
    random, rows = np.random.default_rng(0), 50_000
    arrays = {key: random.normal(size=(rows, n)) for key, n in {"observations": 17, "actions": 6, "rewards": 1}.items()}
    path = write_hdf5(arrays | {"timeouts": np.arange(rows) % 100 == 99})
    tracemalloc.start()
    load([path] * copies)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # An array that shrinks in place is counted at both sizes for a moment.
    assert peak < 1.7 * copies * rows * 4 * (2 * 17 + 6 + 1)
