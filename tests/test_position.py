"""Any maze with one goal gets the maze method, whatever its names, units and order of columns."""

import numpy as np
import pytest

from cuorl_lightning import from_arrays
from cuorl_lightning.algorithms import WaypointPOR
from cuorl_lightning.cli import main
from cuorl_lightning.collect import bundled
from cuorl_lightning.collect.waypoints import is_on_its_back
from cuorl_lightning.data.position import find_position
from cuorl_lightning.errors import UserError
from tests import toy


def wandering(factors=(1, 1, 1, 1)):
    """Columns 3 and 1 are the position, 0 is a slow clock and 2 is noise."""
    rng = np.random.default_rng(0)
    moves = np.repeat(rng.uniform(-1, 1, (200, 4, 2)), 10, 1)
    places = rng.uniform(-8, 8, (200, 1, 2)) + 0.2 * np.cumsum(moves, 1)
    clock = rng.uniform(0, 100, (200, 1)) + np.arange(40)
    states = np.stack([clock, places[..., 1], rng.normal(size=clock.shape), places[..., 0]], -1) * factors
    paid = np.linalg.norm(places[:, 1:] - (4, -3), axis=-1).ravel() < 1.5
    pairs = {"observations": states[:, :-1].reshape(-1, 4), "next_observations": states[:, 1:].reshape(-1, 4)}
    return pairs | {"actions": moves[:, 1:].reshape(-1, 2), "rewards": 1.0 * paid, "episode": np.arange(7800) // 39}


def test_the_position_is_found_only_where_one_place_pays():
    log = wandering()
    assert find_position(from_arrays(**log)) == (1, 3)
    for rewards in (
        np.random.default_rng(0).permutation(log["rewards"]),
        log["observations"][:, 1],
        0 * log["rewards"],
    ):
        assert find_position(from_arrays(**log | {"rewards": rewards})) == ()
    with pytest.raises(UserError, match="columns of this data decide"):
        toy.train(WaypointPOR(compiled=False))


def test_lengths_come_from_the_data_in_any_unit():
    policies = [
        toy.train(
            WaypointPOR(updates=8, compiled=False, precision="fp32"), source=from_arrays(**wandering(each))
        ).policy()
        for each in ((1, 1, 1, 1), (1, 1000, 1, 0.01))
    ]
    agent, spread = policies[0].agent, policies[0].spaces.observation.spread[[1, 3]].numpy()
    assert agent.reach * spread == pytest.approx([1.65, 1.65], rel=0.1)
    assert agent.wavelengths[0] * 1.65 > 2 * 16 and 0.5 < agent.stride < 1
    seen = wandering()["observations"][::100]
    np.testing.assert_allclose(policies[0].act(seen), policies[1].act(seen * (1, 1000, 1, 0.01)), atol=1e-3)


@pytest.mark.parametrize(("log", "method"), [(wandering(), "WaypointPOR"), (toy.log(5, 5), "GroundedPOR")])
def test_the_preset_chooses_its_form_by_the_data(log, method, tmp_path, capsys):
    np.savez(tmp_path / "log.npz", **log)
    with pytest.raises(SystemExit):
        main(["fit", "--config=dualpor_antmaze", f"--data.source={tmp_path / 'log.npz'}", "--print_config"])
    assert f"algorithms.{method}" in capsys.readouterr().out


def test_the_rough_ant_is_faster_and_falls_over():
    calm, rough = (bundled.RECIPES[f"antmaze-medium-{name}"].recorder()(range(4)) for name in ("diverse", "rough"))
    on_back = [np.mean([is_on_its_back(each.observations) for each in episodes]) for episodes in (calm, rough)]
    assert on_back[0] < 0.1 < on_back[1]
    speeds = [np.abs(np.diff([each.observations[:50, :2] for each in both], axis=1)).mean() for both in (calm, rough)]
    assert speeds[1] > 1.2 * speeds[0]
