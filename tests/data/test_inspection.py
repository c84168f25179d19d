import json
import shlex

import numpy as np
import pytest

from cuorl_lightning.commands.inspect import inspect
from cuorl_lightning.errors import UserError


@pytest.fixture
def report(capsys):
    def report(source, **options):
        inspect(source, json=True, **options)
        return json.loads(capsys.readouterr().out)

    return report


def test_json(log, write_hdf5, report):
    log["observations"][:, 2] = 0
    found = report(str(write_hdf5(log)))
    expected = {"transitions": 11, "episodes": 3, "observation_size": 11, "action_size": 2, "mean_return": 24}
    expected |= {"terminated_episodes": 2, "truncated_episodes": 1, "constant_observation_columns": [2]}
    assert {key: found[key] for key in expected} == expected
    assert found["action_high"] == np.delete(log["actions"], 8, axis=0).max(axis=0).tolist()


def test_text_and_plot_of_a_mix(log, write_hdf5, tmp_path, capsys):
    inspect([str(write_hdf5(log, "left.h5")), str(write_hdf5(log, "right.h5"))], plot=tmp_path / "plots/returns.png")
    text = capsys.readouterr().out
    for part in ("22 (4 terminal)", "####", "Action ranges", "mean return", "right: Dropped 1", "cuorl_td3bc"):
        assert part in text
    assert (tmp_path / "plots/returns.png").read_bytes().startswith(b"\x89PNG")


def test_equal_returns_and_an_unwritable_plot(log, write_hdf5, tmp_path, capsys):
    path = str(write_hdf5(log | {"rewards": np.zeros(12)}))
    inspect(path)
    assert "all 0" in capsys.readouterr().out
    with pytest.raises(UserError, match="Cannot write the plot"):
        inspect(path, plot=tmp_path / "returns.unknown")


@pytest.mark.parametrize(
    ("rewards", "ending"),
    [
        (np.random.default_rng(0).normal(5, 1, 400), ["td3bc"]),
        (np.repeat([0.5, 9.5], 200), ["cuorl_td3bc"]),
        (np.arange(400) % 7 == 0, ["iql", "--data.reward_shift", "-1"]),
        (np.zeros(400), ["bc"]),
    ],
)
def test_suggested_config(write_hdf5, report, rewards, ending):
    values = np.linspace(-1, 1, 400)
    path = write_hdf5({"obs": values, "action": values, "reward": rewards, "done": np.arange(400) % 4 == 3})
    words = shlex.split(report(str(path))["suggested_command"])
    assert [words[3], *words[6:]] == ending


def test_the_command_survives_a_shell(log, write_hdf5, report):
    log["net gain"] = log.pop("rewards")
    path, columns = str(write_hdf5(log, "Kim's logs/hopper_medium-v2.hdf5")), {"reward": "net gain"}
    words = shlex.split(report(path, columns=columns)["suggested_command"])
    assert words[4:] == ["--data.source", path, "--data.columns", json.dumps(columns), "--data.env", "cuorl/Hopper-v2"]
