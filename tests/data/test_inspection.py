import json
import shlex
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from cuorl_lightning.cli import run
from cuorl_lightning.commands.inspect import inspect
from cuorl_lightning.errors import UserError
from cuorl_lightning.system.messages import say
from tests.data.historian import COLUMNS, FLOW, OP, OPTIONS, PV, SP, export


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


@pytest.fixture
def cuorl(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def cuorl(*arguments):
        run(arguments[0], list(arguments[1:]))
        return capsys.readouterr().out

    return cuorl


def test_a_draft_is_a_config_and_says_what_was_kept(cuorl, tmp_path):
    table = export().rename(columns={FLOW: "Feed $a$: 'it'"})
    table["Timestamp"] = (table["Timestamp"] - np.timedelta64(8, "D")).dt.strftime("%m/%d/%Y %X")
    table.loc[100:199, "Feed $a$: 'it'"] = 0
    table.loc[300, PV] = np.nan
    table.to_csv("log.csv", index=False)
    draft = cuorl("inspect", "log.csv", "--plot", "bare.png")
    columns = yaml.safe_load(draft)["data"]["columns"]
    assert (columns["time_month_first"], columns["action"]) == ("Timestamp", [OP])
    assert yaml.safe_load(draft)["data"]["reward"] == OPTIONS["reward"] and (tmp_path / "bare.png").exists()
    (tmp_path / "plant.yaml").write_text(draft.replace("# where", "where").replace("# max_move", "max_move"))
    drafted = yaml.safe_load((tmp_path / "plant.yaml").read_text())["data"]
    assert drafted["history"] == 12 and drafted["max_move"] == {OP: pytest.approx(table[OP].diff().abs().max(), 0.01)}
    text = cuorl("inspect", "--config", "td3bc", "--config", "plant.yaml", "--plot", "tags.svg")
    assert "1,396  make a transition\n    100  do not meet the condition" in text and f"readings\n  {PV}  1\n" in text
    for label in ("Feed $a$: 'it'", "dropped by where", "failed reading"):
        assert f"<!-- {label} -->" in (tmp_path / "tags.svg").read_text()
    found = json.loads(cuorl("inspect", "--config=plant.yaml", "--reward", f'-"{PV}"', "--json", "log.csv"))
    assert found["reward_range"][1] < -40
    assert shlex.split(found["suggested_command"])[2:6] == ["--config", "td3bc", "--config", "plant.yaml"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("data: {wher: x}", "wher"), ('data:\n  where: "a" > 1', "single quotes"), ("updates: 1", "Name the data")],
)
def test_a_mistake_in_a_config(cuorl, tmp_path, text, message):
    (tmp_path / "plant.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        cuorl("inspect", "--config", "plant.yaml")


def test_an_action_that_only_follows_a_law_is_named(report, tmp_path):
    table = export()
    error = table[SP] - table[PV]
    table["PI"] = (50 + 2 * error + 0.05 * (error - error.mean()).cumsum()).clip(0, 100).round(2)
    table.to_csv(tmp_path / "log.csv")
    found = report(str(tmp_path / "log.csv"), columns=COLUMNS | {"action": [OP, "PI"]}, **OPTIONS)
    assert [each["barely_varies"] for each in found["action_variation"]] == [False, True]
    assert "'PI' barely varies" in found["notes"][-1]
