"""OGBench's datasets, made small."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from cuorl_lightning.collect import ogbench
from cuorl_lightning.collect.ogbench import RECIPES

pytest.importorskip("ogbench")


def test_every_set_has_a_million_transitions():
    assert len(RECIPES) == 9
    assert {recipe.episodes * (recipe.rows - 1) for recipe in RECIPES.values()} == {1_000_000}


@pytest.mark.parametrize("name", ["pointmaze-teleport-navigate", "cube-single-play"])
def test_an_episode_depends_on_its_seed_alone(name):
    recipe, before = replace(RECIPES[name], rows=120), np.random.get_state()[1].copy()  # noqa: NPY002
    (first, second), (alone,) = recipe.record([1, 2]), recipe.record([2])
    assert all(np.array_equal(second[key], alone[key]) for key in alone)
    assert not np.array_equal(first["observations"], second["observations"])
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_the_file_has_ogbenchs_layout(tmp_path, monkeypatch):
    from ogbench.utils import load_dataset

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    path = tmp_path / "small.npz"
    replace(RECIPES["pointmaze-medium-stitch"], episodes=3, rows=11).write(path, "small")
    with np.load(path) as file:
        assert set(file) == {"observations", "actions", "terminals", "qpos", "qvel"}
        assert np.flatnonzero(file["terminals"]).tolist() == [10, 21, 32]
        assert np.array_equal(file["qpos"], file["observations"])
    theirs = load_dataset(str(path))
    moves = theirs["next_observations"] - theirs["observations"]
    assert moves.shape == (30, 2)
    assert np.median(np.abs(moves - 0.2 * theirs["actions"])) < 1e-5


def test_a_stitch_episode_ends_four_cells_away():
    maze = gym.make("ogbench:pointmaze-large-v0").unwrapped
    for episode in RECIPES["pointmaze-large-stitch"].record(range(8)):
        start, end = episode["observations"][[0, -1]]
        assert maze.get_oracle_subgoal(start, end)[1][maze.xy_to_ij(start)] == ogbench.STITCH_CELLS


def test_a_navigate_episode_keeps_travelling():
    (episode,) = RECIPES["pointmaze-medium-navigate"].record([0])
    assert np.ptp(episode["observations"][-200:], axis=0).max() > 4


def test_the_arm_lifts_the_cube_again_and_again():
    (episode,) = replace(RECIPES["cube-single-play"], rows=200).record([0])
    in_the_air = episode["qpos"][:, 16] > 0.08
    assert (in_the_air[1:] & ~in_the_air[:-1]).sum() >= 2
