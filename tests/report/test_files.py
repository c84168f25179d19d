import csv
import json
import os
import subprocess
import sys

import pytest

from cuorl_lightning.commands.report import report
from cuorl_lightning.errors import UserError
from cuorl_lightning.report import plots
from cuorl_lightning.report.output import MANIFEST
from cuorl_lightning.report.pooling import pool
from cuorl_lightning.report.runs import find_runs


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_the_command_writes_everything_without_torch(make_run, tmp_path):
    make_run(curriculum="CUORL", stops=(250, 500, 750))
    (make_run("Unfinished") / "results.json").unlink()
    script = (
        "import sys, cuorl_lightning.commands.sweep, cuorl_lightning.cli as cli; cli.main(['report', 'runs']);"
        "assert not {'torch', 'lightning'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "| hopper  | 30.0 ± 26.5 (3) |" in printed
    assert "Unfinished runs left out: 1." in printed
    assert len(list(tmp_path.glob("report/*.png"))) == 3
    assert r"hopper & 30.0 $\pm$ 26.5 (3) \\" in (tmp_path / "report/tables.tex").read_text()
    fresh = rows_of(tmp_path / "report/scores.csv")[0]
    assert [float(fresh[key]) for key in ("mean", "sd", "iqm_low", "updates_saved")] == pytest.approx(
        [30, 700**0.5, 10, 0.5]
    )
    assert [(row["kind"], float(row["mean"])) for row in rows_of(tmp_path / "report/aggregate.csv")] == [
        ("fresh", 30),
        ("selection", 40),
        ("last", 25),
    ]


def test_names_stay_text(make_run, tmp_path):
    folder = make_run("=a|b\n<i>$\\bad{$ η", "[x]_50%", scores=[-3], curriculum="CUORL")
    report(folder)  # Matplotlib would fail on the formula between the dollar signs
    assert r"=a\|b \<i\>\$\\bad{\$ η" in (tmp_path / "report/report.md").read_text(encoding="utf-8")
    latex = (tmp_path / "report/tables.tex").read_text()
    assert r"=a$|$b $<$i$>$\$\textbackslash{}bad\{\$ $\eta$" in latex
    assert r"{[}x{]}\_50\% & -3.0 (1)" in latex
    (row,) = rows_of(tmp_path / "report/seeds.csv")
    assert (row["method"], row["score"]) == ("'=a|b <i>$\\bad{$ η", "-3")


def test_an_archive_gives_the_same_report(make_run, tmp_path):
    make_run(curriculum="CUORL", settings={"callbacks": [{"folder": "/home/me/logs"}]})
    make_run("B", "robot", env=None)
    archive = tmp_path / "all.json"
    report(tmp_path / "runs", archive=archive)
    assert not any(text in archive.read_text() for text in ("/home", str(tmp_path), "loss/", '"scores"'))
    report(archive, output=tmp_path / "again", archive=archive)
    for file in tmp_path.glob("report/*"):
        assert file.read_bytes() == (tmp_path / "again" / file.name).read_bytes()
    assert [len(run.seeds) for run in pool(find_runs([archive, tmp_path / "runs"])[0]).runs.values()] == [3, 3]


def test_an_archive_never_loses_a_run(make_run, tmp_path):
    first, other, archive = make_run(), make_run(scores=(1, 2), first_seed=3), tmp_path / "all.json"
    report(first, archive=archive)
    before = archive.read_bytes()
    with pytest.raises(UserError, match=r"holds 1 other run\. "):
        report(other, archive=archive)
    assert archive.read_bytes() == before
    report(archive, other, archive=archive)
    report(other, first, archive=archive)
    assert [len(run.seeds) for run in find_runs([archive])[0]] == [2, 3]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("has_manifest", [True, False])
def test_files_of_an_earlier_report_do_not_linger(make_run, tmp_path, has_manifest):
    report(make_run("a | b_ $"), make_run("a | b_ $"))
    if not has_manifest:
        (tmp_path / "report" / MANIFEST).unlink()
    report(make_run(normalised=False))
    assert [file.name for file in tmp_path.glob("report/*.png")] == ["curves.png"]
    assert "raw return" in (tmp_path / "report/report.md").read_text()


@pytest.mark.parametrize("earlier", ["none", "with a manifest", "without one"])
@pytest.mark.parametrize("name", ["report.md", "tables.tex", "scores.csv", "curves.png"])
def test_a_file_that_the_user_wrote_or_changed_is_not_replaced(make_run, tmp_path, monkeypatch, name, earlier):
    monkeypatch.setattr(plots.Figure, "savefig", lambda figure, file, format: file.write(os.urandom(8)))
    file = tmp_path / "report" / name
    file.parent.mkdir()
    if earlier != "none":
        report(make_run())
    if earlier == "without one":
        (file.parent / MANIFEST).unlink()
    with file.open("a") as mine:
        mine.write("\nmine\n")
    os.utime(file, (later := file.stat().st_mtime + 60, later))
    before = contents(file.parent)
    with pytest.raises(UserError, match=f"{name}.*another --output"):
        report(make_run("B"))
    assert contents(file.parent) == before


def test_a_file_of_the_users_is_not_deleted(make_run, tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "report/profiles.png").write_text("mine")
    for _ in range(2):
        report(make_run(normalised=False))
    assert (tmp_path / "report/profiles.png").read_text() == "mine"


def test_plots_show_the_recorded_values(make_run):
    study = pool(find_runs([make_run("_A", scores=(40, 80), stops=(500, 1000), curriculum="CUORL")])[0])
    figure = plots.learning_curves(study)
    curve, stops = figure.axes[0].lines
    assert curve.get_xydata().tolist() == [[250, 15], [500, 30], [750, 40], [1000, 50]]  # seed 0 stays at 20
    assert stops.get_xydata().tolist() == [[500, 30]]
    assert [text.get_text() for text in figure.legends[0].texts] == ["_A"]
    for threshold, share in plots.performance_profiles(study).axes[0].lines[0].get_xydata():
        assert share == (1 if threshold < 40 else 0.5 if threshold < 80 else 0)
    assert plots.source_shares(study).axes[0].lines[0].get_ydata().tolist() == [0.875, 0.875, 0.75, 0.6875, 0.625]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda results: "{", "is damaged"),
        (lambda results: "[]", "no format version"),
        (lambda results: json.dumps(results | {"format_version": 99}), "Upgrade"),
        (lambda results: '{"format_version": 1}', "it has no 'dataset'"),
        (lambda results: json.dumps(results | {"seeds": []}), "needs names, seeds"),
        (lambda results: json.dumps(results).replace('"score": 10', '"score": "ten"'), "not a number"),
        (lambda results: json.dumps(results).replace('"score": 10', '"score": NaN'), "not finite"),
        (lambda results: json.dumps(results | {"task": "x"}), "another form"),
        (lambda results: "[" * 100_000, "is damaged"),
    ],
)
def test_damaged_results_are_named_and_left_out(make_run, damage, message):
    file = make_run() / "results.json"
    file.write_text(damage(json.loads(file.read_text())))
    with pytest.raises(UserError, match=f"results.json .*{message}"):
        report(file.parent)
    make_run("B")
    runs, (note,) = find_runs([file.parents[1]])
    assert [run.method for run in runs] == ["B"]
    assert note.startswith(f"Left out: {file} ") and message in note


@pytest.mark.parametrize("name", ["cell.json", "run.json"])
@pytest.mark.parametrize("text", ["{", '{"format_version": 1, "identity": 3, "dataset": [], "position": "x"}'])
def test_a_run_is_reported_without_its_damaged_notes(make_run, name, text):
    folder = make_run()
    (folder / name).write_text(text)
    (run,), notes = find_runs([folder])
    assert (run.dataset, run.settings["model.alpha"], notes) == ("hopper", 2.5, [])


def test_missing_and_wrong_inputs_are_refused(make_run, tmp_path):
    folder = make_run()
    with pytest.raises(UserError, match="no folder or archive"):
        report(tmp_path / "typo")
    with pytest.raises(UserError, match="does not hold an archive"):
        report(folder, archive=folder / "results.json")
    draft = folder / ".results.json.7.partial"
    draft.mkdir()
    (folder / "results.json").rename(draft / "results.json")
    with pytest.raises(UserError, match=r"no finished run .* 1 unfinished"):
        report(folder)
