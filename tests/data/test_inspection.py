import json
import shlex
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from cuorl_lightning.commands.inspect import inspect
from cuorl_lightning.errors import UserError
from cuorl_lightning.system.messages import say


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
        (np.arange(400) % 7 == 0, ["iql"]),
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
    assert words[4::2] == ["--data.source", "--data.columns", "--data.env"]
    assert [yaml.safe_load(word) for word in words[5::2]] == [[path], columns, "cuorl/Hopper-v2"]


@pytest.mark.parametrize("name", ["line 2: night", "cost $5_$6", "_a #b", "[x]"])
def test_names_stay_text(log, write_hdf5, report, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = write_hdf5(log, f"{name}.h5").name
    words = shlex.split(report(path, plot=tmp_path / "returns.svg", actions="continuous")["suggested_command"])
    assert yaml.safe_load(words[5]) == [path] and words[6:] == ["--data.actions", "continuous"]
    assert f"<!-- {name} -->" in (tmp_path / "returns.svg").read_text()


def test_a_range_far_from_zero_is_shown(log, write_hdf5, capsys):
    log["observations"] = np.linspace(0, 1.5, 12) + 2e6
    inspect(str(write_hdf5(log)))
    assert "0  2000000  to  2000001.5" in capsys.readouterr().out


def test_first_use_of_bundled_data_prints_only_json(write_minari, monkeypatch, report):
    def ensure(name):
        say("Making it")
        return write_minari()[0]

    monkeypatch.setitem(sys.modules, "cuorl_lightning.collect.bundled", SimpleNamespace(ensure=ensure))
    assert report("bundled:toy")["transitions"] == 10
