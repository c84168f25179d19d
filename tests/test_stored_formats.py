"""What a released version stored must open in every later one. Never regenerate `stored/`; add a folder to it."""

import json
import shutil

import numpy as np
import pytest

from cuorl_lightning import Policy
from cuorl_lightning.algorithms import CQL
from cuorl_lightning.cli import main
from tests import toy

STORED = sorted((toy.ROOT / "tests" / "stored").iterdir())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_opens_whole(stored, tmp_path, monkeypatch, capsys):
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    assert_acts_as_stored(Policy.load("run/policies/seed_0.pt"), stored)

    [before] = json.loads((tmp_path / "run/results.json").read_text())["seeds"]
    main(["report", "run"])
    assert f"{before['score']:.1f}" in capsys.readouterr().out

    (tmp_path / "run/results.json").unlink()
    main(["fit", "--config", "run/config.yaml"])
    assert "Resuming" in capsys.readouterr().out
    [after] = json.loads((tmp_path / "run/results.json").read_text())["seeds"]
    assert after["curves"] == before["curves"]
    assert after["score"] == pytest.approx(before["score"], rel=1e-4)


def test_a_setting_that_is_newer_than_a_run_cannot_change_it(tmp_path, monkeypatch):
    shutil.copytree(STORED[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="horizon was 1, now 5"):
        main(["fit", "--config", "run/config.yaml", "--model.horizon=5"])


def test_a_new_run_from_a_stored_config_reads_by_todays_rules(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(toy.ROOT / "tests/stored/format-1-table", tmp_path / "copy"))
    main(["fit", "--config=run/config.yaml", "--run_dir=fresh"])
    policy = Policy.load("fresh/policies/seed_0.pt")
    assert policy.observation_names == ("obs_x", "obs_height") and policy.spaces.observation.high.max() <= 1


def assert_acts_as_stored(policy, stored):
    expected = json.loads((stored / "actions.json").read_text())
    actions = policy.act(expected["observations"], last_action=expected.get("last_action"))
    np.testing.assert_allclose(actions, expected["actions"], atol=1e-5)


@pytest.mark.parametrize("by", ["its config", "its first command"])
@pytest.mark.parametrize("stored", [path for path in STORED if (path / "halfway.ckpt").exists()], ids=lambda p: p.name)
def test_an_unfinished_run_ends_as_it_would_have(stored, by, tmp_path, monkeypatch):
    """Their tables have columns that were sorted, a wild cell, a `done` that was terminal, and a telling folder."""
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    [before] = json.loads((tmp_path / "run/results.json").read_text())["seeds"]
    (tmp_path / "run/results.json").unlink()
    shutil.rmtree(tmp_path / "run/policies")
    shutil.copy("halfway.ckpt", "run/checkpoint.ckpt")
    first_command = json.loads((tmp_path / "actions.json").read_text())["command"]
    main(["fit", "--config", "run/config.yaml"] if by == "its config" else first_command)
    assert_acts_as_stored(Policy.load("run/policies/seed_0.pt"), stored)
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert (results["algorithm"] == "WaypointPOR") == stored.name.endswith("maze")
    for name, curve in before["curves"].items():
        np.testing.assert_allclose(results["seeds"][0]["curves"][name], curve, rtol=1e-4)
    main(["fit", "--config", "run/config.yaml"])


def test_a_stored_checkpoint_keeps_its_columns_and_rewards_in_python_too():
    stored = toy.ROOT / "tests/stored/format-1-table"
    model = CQL(updates=40, hidden=(4,), critic_hidden=(4,), samples=2, compiled=False, precision="fp32")
    toy.train(model, source=stored / "log.csv", batch_size=16, ckpt_path=stored / "halfway.ckpt")
    [row] = json.loads((stored / "run/results.json").read_text())["seeds"]
    np.testing.assert_allclose(model.journal.curves[0]["loss/critic"], row["curves"]["loss/critic"], rtol=1e-4)
