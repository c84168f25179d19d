"""The historian tutorial, run as written but on a shorter log and for a few updates."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cuorl_lightning import Policy
from cuorl_lightning.cli import main
from cuorl_lightning.collect import tank
from cuorl_lightning.commands.data_options import from_configs
from cuorl_lightning.commands.example import example
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load
from tests.test_docs import run_command
from tests.toy import ROOT


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cuorl_lightning.simulator.trials.STEPS", 3600)
    monkeypatch.setattr("cuorl_lightning.engine.compiler.missing_compiler", lambda _: "this is a test")
    page, names = (ROOT / "docs" / "historian.md").read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(sh|yaml|python)\n(.*?)```", page, re.DOTALL):
        if language == "yaml":
            Path("tank.yaml").write_text(code)
        elif language == "python":
            exec(code.replace("2000", "50"), names)
        else:
            for line in code.splitlines():
                run_command(line + " --steps 4000" * line.startswith("cuorl example"))
    output = capsys.readouterr().out
    assert "this is a draft" in output and "Mean error" in output and "barely varies" not in output
    assert np.isfinite(names["errors"]).all() and Path("tags.png").exists()
    main(["inspect", "--config", "tank.yaml", "--where", "\"TC-201.MODE\" = 'AUTO' AND \"P-200.STATE\" = 'RUN'"])
    assert "barely varies" in capsys.readouterr().out
    assert_the_graph_sees_what_training_saw(names["session"], names["names"])


def assert_the_graph_sees_what_training_saw(session, names):
    """Fed the file's raw tags, it acts as the policy does on the dataset's computed observations."""
    data, policy = load(**from_configs(["tank.yaml"])), Policy.load("runs/tank/policies/seed_0.pt")
    assert names == [tank.OUTLET, tank.INLET, tank.FLOW, tank.SET_POINT] and data.episode_lengths[0] > 30
    raw = pd.read_csv("tank.csv", skiprows=[1], nrows=30)[names].to_numpy(np.float32)
    policy.spaces.formulas = None
    memory, expected_memory = np.zeros((1, policy.memory_size), np.float32), None
    for row in range(1, len(raw)):
        inputs = {"observation": raw[[row]], "last_action": data.actions[[row - 1]], "memory": memory}
        action, memory = session.run(["action", "next_memory"], inputs)
        expected, expected_memory = policy.step(data.observations[[row]], inputs["last_action"], expected_memory)
        np.testing.assert_allclose(action, expected, atol=1e-3)
        np.testing.assert_allclose(memory, expected_memory, atol=1e-4)


def test_the_example_overwrites_nothing(tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    with pytest.raises(UserError, match="exists"):
        example(tmp_path / "mine.csv")
    assert (tmp_path / "mine.csv").read_text() == "mine"
