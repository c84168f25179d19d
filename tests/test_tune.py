import json

import pytest

from cuorl_lightning.cli import main
from cuorl_lightning.commands import tune
from cuorl_lightning.sweep import candidates
from cuorl_lightning.sweep.candidates import Candidate
from tests import toy
from tests.toy import refusal

QUICK = [("model.hidden", [16, 16]), ("model.compiled", False)]
TRIED = [
    Candidate("idle", "bc", [*QUICK, ("model.rate", 1e-9)]),
    Candidate("broken", "bc", [("model.hidden", [0])]),
    Candidate("good", "bc", [*QUICK, ("model.rate", 1e-2)]),
    Candidate("slow", "bc", [*QUICK, ("model.rate", 1e-5)]),
]


@pytest.fixture
def started(monkeypatch):
    monkeypatch.setattr(candidates, "for_amounts", lambda *_: list(TRIED))
    monkeypatch.setattr(tune, "FINALISTS", 1)
    with toy.cells_in_this_process() as cells:
        yield cells


@pytest.mark.parametrize("env", [toy.ENV, "none"])
def test_the_pick_is_an_ordinary_run(env, started, tmp_path, capsys):
    source, run = toy.save_log(tmp_path / "log.npz", 60, 20), tmp_path / "run"
    arguments = ["tune", "--data.source", str(source), f"--data.env={env}", "--updates=100", "--data.stages=2"]
    arguments += ["--evaluation.final_episodes=4", "--trainer.accelerator=cpu", f"--run_dir={run}"]
    main(arguments)
    assert [cell.method for cell in started if cell.dataset == "full"] == ["idle", "good"]
    assert json.loads((run / "results.json").read_text())["method"] == "good"
    assert "The pick: good" in (table := (run / "tuning.md").read_text()) and "failed" in table

    started.clear()
    main(arguments)
    (run / "results.json").unlink()  # as after a kill while the pick was copied
    main(arguments)
    assert [cell.method for cell in started] == ["broken"]
    capsys.readouterr()
    main(["fit", f"--config={run / 'config.yaml'}"])
    main(["report", str(run), f"--output={tmp_path / 'report'}"])
    assert "This run is finished" in (text := capsys.readouterr().out) and "idle" not in text
    assert "other data or settings" in refusal(*arguments, "--updates=50")


def test_refusals(point_file, tmp_path):
    source = f"--data.source={point_file}"
    assert "Name the data" in refusal("tune")
    assert "chooses the method" in refusal("tune", "--config=iql", source)
    (tmp_path / "config.yaml").write_text("mine")
    assert "overwrite" in refusal("tune", source, f"--run_dir={tmp_path}")


@pytest.mark.parametrize("each", [*candidates.for_amounts(2.5, False), *candidates.for_choices(10)], ids=str)
def test_each_candidate_is_a_valid_command(each, point_file):
    tuning = tune.Tuning([f"--data.source={point_file}"])
    cell = tuning._cell(point_file.parent, "short", each, [("updates", 7)], 0)
    assert tune.FitCLI(cell.arguments[1:]).model.updates == 7


def test_history_lengths():
    assert candidates.histories(12, True) == [6, 24]
    assert (candidates.histories(0, True), candidates.histories(0, False)) == ([12], [])
