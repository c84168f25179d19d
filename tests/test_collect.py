import gymnasium as gym
import minari
import numpy as np
import pytest

from cuorl_lightning import sources
from cuorl_lightning.cli import main
from cuorl_lightning.collect import bundled
from cuorl_lightning.collect.behaviour import Behaviour
from cuorl_lightning.collect.waypoints import draw_trip
from cuorl_lightning.envs.maze import Maze
from tests import toy


def test_sac_learns_and_records_table_1(tmp_path):
    sizes = ["--steps=1500", "--checkpoints=6", "--episodes=5", "--hidden=[32,32]"]
    main(["collect", toy.ENV, f"--output={tmp_path}", *sizes, "--eager"])
    full, second_half, filtered = (sources.load(tmp_path / name) for name in ("full", "second-half", "filtered"))
    assert minari.MinariDataset(tmp_path / "full" / "data").total_steps == len(full) == 30 * toy.STEPS
    assert np.array_equal(second_half.episode_returns, full.episode_returns[15:])
    assert sorted(filtered.episode_returns) == sorted(full.episode_returns)[15:]
    assert np.abs(full.actions).max() > 1.5
    policy = Behaviour.load(tmp_path / "policies" / "06.npz")
    idle, best = toy.mean_return(np.zeros_like), toy.mean_return(toy.optimal)
    assert (toy.mean_return(lambda position: 2 * policy.act(position)) - idle) / (best - idle) > 0.75
    with pytest.raises(SystemExit, match="not empty"):
        main(["collect", toy.ENV, f"--output={tmp_path}"])


def test_the_bundled_ant_walks_the_umaze_and_stays_at_the_goal():
    for episode in bundled.RECIPES["antmaze-umaze"].recorder()(range(3)):
        assert len(episode.actions) == 700
        assert Maze.cell_at(episode.observations[-1]) == Maze("UMaze").goal
        assert episode.rewards.sum() > 1 and np.array_equal(episode.terminations, episode.rewards == 1)


@pytest.mark.parametrize("name", [name for name in bundled.RECIPES if name.endswith(("play", "diverse"))])
def test_the_other_mazes_have_random_starts(name):
    recipe = bundled.RECIPES[name]
    maze, rng = Maze(gym.spec(recipe.env_id).kwargs["maze"]), np.random.default_rng(0)
    starts, goals = map(set, zip(*(draw_trip(maze, recipe.variant, rng) for _ in range(1000)), strict=True))
    assert starts == set(maze.free) and maze.goal in goals
    assert (goals == starts) == name.endswith("diverse")
    [episode] = recipe.recorder()([0])
    assert Maze.cell_at(episode.observations[0]) in starts - {(0, 0)}


def test_bundled_hoppers_are_ordered_and_cached_as_minari(monkeypatch, tmp_path):
    monkeypatch.setenv("CUORL_CACHE", str(tmp_path))
    names = ["hopper-random", "hopper-medium", "hopper-expert"]
    for name in names:
        monkeypatch.setitem(bundled.RECIPES, name, bundled.Recipe("cuorl/Hopper-v2", 3, bundled.RECIPES[name].policy))
    random, medium, expert = (np.median(sources.load(f"bundled:{name}").episode_returns) for name in names)
    assert random < 100 < 700 < medium < 2000 < 3000 < expert
    stored = minari.MinariDataset(bundled.ensure("hopper-expert") / "data")
    assert stored.recover_environment().spec.id == "cuorl/Hopper-v2"
    assert sum(file.stat().st_size for file in bundled.POLICIES.iterdir()) < 1_000_000
