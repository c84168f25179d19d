"""OGBench's files, by path and as bundled data."""

from dataclasses import replace

import numpy as np
import pytest

from cuorl_lightning.collect import bundled, ogbench
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load
from cuorl_lightning.sources.identity import identify


def write_ogbench(path, **more):
    """Twenty random walks of 101 rows, each with a teleport."""
    actions = np.random.default_rng(0).uniform(-1, 1, (20, 101, 2)).astype(np.float32)
    positions = (0.2 * (actions.cumsum(1) - actions) + 20 * (np.arange(101) > 70)[:, None]).astype(np.float32)
    arrays = {"observations": positions, "actions": actions, "qpos": positions, "qvel": 0 * positions}
    arrays = {name: values.reshape(-1, 2) for name, values in arrays.items()}
    np.savez(path, **arrays, terminals=np.arange(2020) % 101 == 100, **more)
    return path


def test_a_last_row_is_only_a_next_observation(tmp_path):
    path = write_ogbench(tmp_path / "any name.npz")
    data, positions = load(path), np.load(path)["observations"].reshape(20, 101, 2)
    assert np.array_equal(data.observations, positions[:, :-1].reshape(-1, 2))
    assert np.array_equal(data.next_observations, positions[:, 1:].reshape(-1, 2))
    assert data.episode_lengths.tolist() == [100] * 20
    assert not data.terminated.any() and not data.rewarded and data.env is None
    assert not load(path, {"observation": "qpos"}).terminated.any()


def test_a_simulators_far_value_stays(tmp_path):
    arrays = dict(np.load(write_ogbench(tmp_path / "a.npz")))
    arrays["observations"][50, 0] = 9999
    np.savez(tmp_path / "simulated.npz", **arrays)
    np.savez(tmp_path / "measured.npz", **{name: arrays[name] for name in ("observations", "actions", "terminals")})
    assert [len(load(tmp_path / f"{name}.npz")) for name in ("simulated", "measured")] == [2000, 1998]


def test_terminals_terminate_where_a_column_map_says_so(tmp_path):
    assert load(write_ogbench(tmp_path / "a.npz", rewards=np.ones(2020))).terminated.sum() == 0  # a time limit
    assert load(write_ogbench(tmp_path / "b.npz"), {"terminated": "terminals"}).terminated.sum() == 20


def test_a_bundled_set_is_made_once_and_states_its_environment(monkeypatch):
    name = "pointmaze-giant-stitch"
    monkeypatch.setitem(ogbench.RECIPES, name, replace(ogbench.RECIPES[name], episodes=2, rows=11))
    with monkeypatch.context() as without_the_extra:
        without_the_extra.setattr(bundled, "find_spec", lambda name: None)
        with pytest.raises(UserError, match=r"--no-deps ogbench"):
            load(f"bundled:{name}")
    pytest.importorskip("ogbench")
    made = load(f"bundled:{name}")
    assert (len(made), made.env) == (20, "pointmaze-giant-v0")
    monkeypatch.setattr(bundled, "find_spec", lambda name: None)
    assert load(f"bundled:{name}").fingerprint() == made.fingerprint()


def test_the_cube_is_one_task_under_every_name():
    names = (["bundled:cube-single-play"], None), (["ogbench:cube-single-noisy"], None), (["a.npz"], "cube-single-v0")
    assert all("cube-single" in identify(*each) for each in names)
    assert not identify(["cube-single-play-v0.npz"]) and not identify(["ogbench:cube-double-play"])
