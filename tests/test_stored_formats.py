"""What a released version stored must open in every later one. Never regenerate `stored/`; add a folder to it."""

import json
import shutil

import numpy as np
import pytest

from cuorl_lightning import Policy
from cuorl_lightning.cli import main
from tests import toy

STORED = sorted((toy.ROOT / "tests" / "stored").iterdir())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_opens_whole(stored, tmp_path, monkeypatch, capsys):
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    expected = json.loads((tmp_path / "actions.json").read_text())
    actions = Policy.load("run/policies/seed_0.pt").act(expected["observations"])
    np.testing.assert_allclose(actions, expected["actions"], atol=1e-5)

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
