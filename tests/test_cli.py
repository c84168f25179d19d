import json
import re
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cuorl_lightning import Policy
from cuorl_lightning.cli import main
from cuorl_lightning.collect import bundled
from cuorl_lightning.commands.fit import FitCLI
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.task import Task
from cuorl_lightning.evaluation.video import check_rendering
from tests import toy
from tests.toy import ENV, GOALS_ENV, REAL, ROOT, fit_arguments, refusal


@pytest.fixture(scope="module")
def finished(point_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    process = toy.run(*fit_arguments(point_file, folder, "--seeds=[3,4]"))
    assert process.returncode == 0, process.stderr
    return folder, process


def test_fit_delivers_results_and_a_quiet_summary(finished):
    folder, process = finished
    results = json.loads((folder / "results.json").read_text())
    assert (results["format_version"], results["score_type"]) == (1, "return")
    assert results["updates_per_second"] > 0
    assert [(row["seed"], row["updates"]) for row in results["seeds"]] == [(3, 40), (4, 40)]
    assert all(row[key] < 0 for row in results["seeds"] for key in ("score", "selection_score", "last_score"))
    assert "0% saved" in process.stdout and f"cuorl evaluate {folder}" in process.stdout
    assert all("updates [" in line for line in process.stderr.splitlines() if line)
    log = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert [event.step for event in log.Scalars("loss/critic/seed_4")] == [10, 20, 30, 40]
    assert [event.step for event in log.Scalars("q/max/seed_3")] == [10, 20, 30, 40]
    assert log.PluginTagToContent("hparams")


def test_a_finished_run_says_so_and_a_changed_one_is_refused(finished, point_file, tmp_path, capsys):
    folder = finished[0]
    before = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    main(fit_arguments(point_file, folder, "--seeds=[3,4]"))
    main(["fit", "--config", str(folder / "config.yaml")])
    assert capsys.readouterr().out.count("This run is finished.") == 2
    assert "model.alpha was 2.5, now 1.0" in refusal(
        *fit_arguments(point_file, folder, "--seeds=[3,4]", "--model.alpha=1")
    )
    other = toy.save_log(tmp_path / "point.npz", seed=1)
    assert "data's content differs" in refusal(*fit_arguments(other, folder, "--seeds=[3,4]"))
    assert before == {file: file.read_bytes() for file in before}


def test_evaluate_and_export_need_only_the_folder(finished, tmp_path, capsys):
    folder = finished[0]
    main(["evaluate", str(folder), "--episodes", "6", "--json"])
    rows = json.loads(capsys.readouterr().out)["seeds"]
    assert len(rows) == 2 and all(row["interval"][0] < row["score"] < row["interval"][1] for row in rows)
    main(["export", str(folder), "--output", str(tmp_path / "policy.onnx"), "--seed", "4"])
    observations = np.float32([[0.1, 0.2], [0.3, -0.4], [0, 0]])
    [actions] = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(["action"], {"observation": observations})
    np.testing.assert_allclose(actions, Policy.load(folder / "policies/seed_4.pt").act(observations), atol=1e-5)
    assert "must end in .onnx or .pt2" in refusal("export", folder, "--output", tmp_path / "policy.bin")
    assert "no seed 9" in refusal("evaluate", folder, "--seed", 9)
    assert "not the folder of a run" in refusal("evaluate", tmp_path)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--model.alhpa=1", "alhpa"),
        ("--upddates=1", "upddates"),
        ("--updates=0", "updates must be at least 1"),
        ("--updates=many", "updates"),
        ("--updates=2.5", "whole number"),
        ("--seeds=[1,1]", "Seeds must be different"),
        ("--model.discount=2", "discount must be between 0 and 1"),
        ("--data.batch_size=0", "batch_size must be at least 1"),
        ("--evaluation.episodes=0", "episodes must be at least 1"),
        ("--data.source=missing.hdf5", "missing.hdf5"),
        ("--data.source=bundled:nothing", "antmaze-umaze"),
        ("--data.curriculum=Nothing", "Nothing"),
        ("--data.env=Nothing-v0", "Nothing-v0 cannot be built"),
        ("--data.env=Pendulum-v1", "3 observation and 1 action values, but the data has 2 and 2"),
        ("--data.env=CartPole-v1", "has 4 observation and 1 action values"),
        ("--config=nothing.yaml", "The presets are"),
        ("--trainer.max_steps=5", "Use --updates"),
        ("--trainer.accelerator=tpu", "trainer:"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(option, cause, point_file, tmp_path):
    assert cause in refusal(*fit_arguments(point_file, tmp_path / "run", option))
    assert not (tmp_path / "run").exists()


def test_a_users_own_files_are_not_overwritten(point_file, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert "would overwrite" in refusal(*fit_arguments(point_file, tmp_path))
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_a_diverging_run_stops_with_the_cause(point_file, tmp_path):
    assert "Training diverged: loss/" in refusal(*fit_arguments(point_file, tmp_path, "--data.reward_scale=1e30"))
    assert not (tmp_path / "checkpoint.ckpt").exists()


def settings(capsys, *arguments):
    with pytest.raises(SystemExit):
        FitCLI([*arguments, "--print_config"])
    return yaml.safe_load(capsys.readouterr().out)


@pytest.mark.parametrize("preset", sorted(file.stem for file in ROOT.glob("conf/*.yaml")))
def test_each_config_trains_on_any_data_and_has_full_size_settings(preset, point_file, tmp_path, capsys):
    main(fit_arguments(point_file, tmp_path, "--updates=4", f"--data.env={GOALS_ENV}", config=preset))
    assert "Score" in capsys.readouterr().out
    takes_goal = Policy.load(tmp_path / "policies" / "seed_0.pt").agent.takes_goal  # D4RL has no list of goals
    for source in () if takes_goal else ("d4rl:hopper-medium-v2", "d4rl:antmaze-large-play-v2"):
        assert settings(capsys, "--config", preset, "--data.source", source)["updates"] >= 100_000


def test_source_settings_yield_to_flags_and_presets_add_up(capsys):
    chosen = settings(
        capsys,
        *("--config", "conf/dualpor_antmaze.yaml", "--updates", "7e0", "--config", "video"),
        *("--data.source", "d4rl:antmaze-umaze-v2"),
    )
    assert (chosen["updates"], chosen["model"]["init_args"]["position"]) == (7, [0, 1])
    assert [each["class_path"].split(".")[-1] for each in chosen["trainer"]["callbacks"]] == [
        "SecretaryStopping",
        "Video",
    ]


@pytest.mark.parametrize(
    ("source", "rule"), [("d4rl:walker2d-medium-v2", "impatient"), ("bundled:antmaze-large-play", "guarded")]
)
def test_dual_por_gives_up_on_an_old_best_only_in_locomotion(source, rule, capsys):
    (stopping,) = settings(capsys, "--config", "dualpor_antmaze", "--data.source", source)["trainer"]["callbacks"]
    assert stopping["init_args"]["rule"] == rule


@pytest.mark.parametrize("preset", sorted(file.stem for file in ROOT.glob("callbacks/*.yaml")))
def test_each_callback_preset_changes_a_config(preset, capsys):
    assert settings(capsys, "--config", "iql", "--config", preset) != settings(capsys, "--config", "iql")


@pytest.mark.parametrize(("arguments", "word"), [(["--help"], b"inspect"), (["fit", "--help"], b"--data.source")])
def test_help_imports_no_torch(arguments, word):
    code = f"import sys; from cuorl_lightning.cli import main; main({arguments}); assert 'torch' not in sys.modules"
    assert word in subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout


def test_the_full_help_has_every_option_of_the_short_one(capsys):
    main(["fit", "--help"])
    short = set(re.findall(r"--[\w.]+", capsys.readouterr().out))
    with pytest.raises(SystemExit):
        main(["fit", "--help", "all"])
    assert short < set(re.findall(r"--[\w.]+", capsys.readouterr().out))


def test_the_default_command_in_miniature(tmp_path, monkeypatch):
    monkeypatch.setenv("CUORL_CACHE", str(tmp_path))
    monkeypatch.setitem(
        bundled.RECIPES, "antmaze-large-play", bundled.Recipe("cuorl/AntMaze-Large-v2", 2, "ant", "play")
    )
    small = ["--updates=4", "--evaluation.count=1", "--evaluation.episodes=1", "--evaluation.final_episodes=1"]
    main(["fit", "--config=dualpor_antmaze", *small, "--model.compiled=false", f"--run_dir={tmp_path / 'run'}"])
    assert json.loads((tmp_path / "run/results.json").read_text())["score_type"] == "normalised"
    assert "maze/delivered/seed_0" in EventAccumulator(str(tmp_path / "run/tensorboard")).Reload().Tags()["images"]


@pytest.mark.skipif(not REAL.is_dir(), reason="the real dataset files are not in ../shared")
def test_the_minari_door_is_scored_in_its_own_environment(tmp_path):
    arguments = fit_arguments(REAL / "minari/D4RL/door/human-v2", tmp_path, "--evaluation.count=1", config="bc")
    main([argument for argument in arguments if "data.env" not in argument])
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["task"]["env_id"], results["score_type"]) == ("AdroitHandDoor-v1", "normalised")


def test_a_broken_renderer_is_found_before_training(point_file, tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "no-such-backend")
    with pytest.raises(UserError, match="MUJOCO_GL=osmesa"):
        check_rendering(Task("cuorl/Hopper-v2"))


def test_video_is_written_without_a_display(point_file, tmp_path, monkeypatch):
    import imageio

    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("MUJOCO_GL", "disable")  # the toy draws itself, so the test needs no graphics library
    main(fit_arguments(point_file, tmp_path, "--config=video", f"--data.env={ENV}"))
    assert len(imageio.mimread(tmp_path / "videos/seed_0.mp4")) == toy.STEPS
