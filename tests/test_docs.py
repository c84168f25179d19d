"""The manual's examples, run as written but for the number of updates and compilation."""

import json
import re
import shlex
from contextlib import redirect_stdout
from unittest.mock import patch

import pytest

from cuorl_lightning.cli import main
from cuorl_lightning.commands.fit import FitCLI
from cuorl_lightning.sweep.candidates import Candidate
from cuorl_lightning.sweep.grid import read_sweep
from tests import toy
from tests.toy import REAL, ROOT

SHORT = ["--updates=20", "--model.compiled=false", "--evaluation.count=1", "--trainer.accelerator=cpu"]


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def run_command(line):
    _, *arguments = shlex.split(line)
    if arguments[0] != "tune":
        return main([*arguments, *(SHORT if arguments[0] == "fit" else [])])
    few = [Candidate("td3bc", "td3bc", [("model.compiled", False)])]
    with patch("cuorl_lightning.sweep.candidates.for_amounts", lambda *_: few), toy.cells_in_this_process():
        return main([*arguments, *(each for each in SHORT if "model" not in each)])


@pytest.mark.skipif(not REAL.is_dir(), reason="the real dataset files are not in ../shared")
def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pendulum_v1.1.0.h5").symlink_to(REAL / "d3rlpy" / "pendulum_v1.1.0.h5")
    log = toy.log(5, 5)
    last_rows = log["episode"] != [*log["episode"][1:], -1]
    names = log | {"terminated": last_rows & False, "truncated": last_rows}
    for language, code in examples("own-data.md"):
        if language == "sh":
            run_command(code)
        else:
            exec(code.replace("50_000", "20, compiled=False"), names)
    assert names["action"].shape == (2,)
    output = capsys.readouterr().out
    assert "against the log's" in output and "95% interval" in output


def test_an_algorithm_and_a_curriculum_from_the_users_own_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (_, module), (_, command) = examples("architecture.md")
    (tmp_path / "my_methods.py").write_text(module)
    toy.save_log(tmp_path / "logs.npz")
    run_command(command)
    main(["export", "mine", "--output", "mine.pt2"])
    results = json.loads((tmp_path / "mine" / "results.json").read_text())
    assert results["method"] == "RobustBC + AboveMedian"
    assert results["seeds"][0]["curves"]["curriculum/selected"][-1][1] == pytest.approx(0.5, abs=0.03)


def test_an_environment_of_ones_own(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (_, module), (_, command) = examples("own-environment.md")
    (tmp_path / "my_tank.py").write_text(module)
    toy.save_log(tmp_path / "logs.npz")
    run_command(command)
    main(["evaluate", "tank", "--episodes=3"])
    assert "my_tank:Tank-v0, 3 episodes" in capsys.readouterr().out


def test_links_lead_to_pages_and_headings():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}, (
                    page.name
                )


@pytest.mark.parametrize("file", sorted(path.name for path in ROOT.glob("experiments/*.yaml")))
def test_each_method_of_each_experiment_trains(file, point_file, tmp_path):
    """With the settings that its real source would get, on toy data."""
    cells = {cell.method: cell for cell in read_sweep(ROOT / "experiments" / file, tmp_path)[1]}
    for cell in cells.values():
        config = tmp_path / "resolved.yaml"
        with config.open("w") as output, redirect_stdout(output), pytest.raises(SystemExit):
            FitCLI([*cell.arguments[1:], "--print_config"])
        small = "--seeds=[0]", "--updates=2", "--data.batch_size=8", "--evaluation.count=1"
        env = f"--data.env={toy.GOALS_ENV}"  # which scores any method
        columns = ["--model.goal_columns=[0,1]"] * ("goal_columns" in config.read_text())  # the toy has no others
        main(toy.fit_arguments(point_file, cell.folder, *small, env, *columns, config=str(config)))
        assert json.loads((cell.folder / "results.json").read_text())["method"] == cell.method
