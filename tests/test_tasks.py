"""Settings follow the task, and never the path."""

import json

import pytest
import yaml

from cuorl_lightning.cli import main
from cuorl_lightning.commands.fit import FitCLI
from cuorl_lightning.sources.identity import identify
from tests import toy
from tests.toy import fit_arguments, refusal

LARGE_PLAY = {"d4rl", "antmaze", "antmaze-large", "d4rl-ant", "play"}
HOPPER = {"locomotion", "hopper"}


@pytest.fixture
def settings(capsys):
    def settings(*arguments):
        with pytest.raises(SystemExit):
            FitCLI([*map(str, arguments), "--print_config"])
        return yaml.safe_load(capsys.readouterr().out)

    return settings


@pytest.mark.parametrize(
    ("sources", "env", "words"),
    [
        (["d4rl:antmaze_large_play"], None, LARGE_PLAY),
        (["d4rl:antmaze-large-play-v2@5000"], "none", LARGE_PLAY),
        (["D4RL/antmaze/large-play-v1"], None, LARGE_PLAY - {"d4rl-ant"}),
        (["a/Ant_maze_hardest-maze_noisy_multistart_True_multigoal_False_sparse_fixed.hdf5"], None, LARGE_PLAY),
        (["d4rl:Hopper-medium-v2"], "Hopper-v4", HOPPER | {"d4rl", "medium"}),
        (["hopper_medium_expert-v2.hdf5"], None, HOPPER | {"d4rl", "medium-expert"}),
        (["mujoco/hopper/simple-v0"], None, HOPPER | {"minari", "simple"}),
        (["bundled:hopper-expert", "bundled:hopper-random"], None, HOPPER | {"bundled"}),
        (["d4rl:hopper-medium-v2", "mine.csv"], None, HOPPER),
        (["mine.npz"], "cuorl/Hopper-v2", HOPPER),
        (["mine.npz"], "AntMaze_Large_Diverse_GR-v4", {"antmaze", "antmaze-large"}),
        (["hopper_plant/log.csv", "shopper_logs/antmaze-large-play.csv"], "plants:HopperFeeder-v0", set()),
        (["hopper-medium.hdf5"], None, set()),
    ],
)
def test_identity(sources, env, words):
    assert identify(sources, env) == words


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"dataset_id": "cuorl/antmaze-large-play-v0"}, LARGE_PLAY - {"d4rl"} | {"bundled"}),
        ({"dataset_id": "hopper/mine-v0", "env_spec": '{"id": "Walker2d-v5"}'}, {"locomotion", "walker2d"}),
        ({"dataset_id": "plant/hopper-v0"}, set()),
    ],
)
def test_a_copy_is_known_by_its_metadata(metadata, words, tmp_path):
    (tmp_path / "metadata.json").write_text(json.dumps(metadata))
    assert identify([str(tmp_path)]) == words


@pytest.mark.parametrize("preset", sorted(file.stem for file in toy.ROOT.glob("conf/*.yaml")))
def test_a_name_changes_no_setting_and_unknown_data_is_scaled(preset, settings):
    plain, named = (settings("--config", preset, "--data.source", path) for path in ("a.csv", "hopper/antmaze-.csv"))
    assert plain["data"].pop("source") != named["data"].pop("source") and plain == named
    assert (plain["data"]["reward_scale"], plain["data"]["reward_shift"]) == ("auto", 0)
    assert plain["data"]["normalise_observations"]


def test_a_reward_expression_and_a_memory_make_a_process(settings):
    plant = "--config=td3bc", "--data.source=a.csv", "--data.reward=-abs(x)"
    assert settings(*plant)["data"]["move_cost"] == 0 < settings(*plant, "--data.max_move=5")["data"]["move_cost"]


def test_a_users_copy_of_a_maze_gets_our_method(settings):
    ours = settings("--config=dualpor_antmaze", "--data.source=bundled:antmaze-large-play", "--model.jitter=0.25")
    copy = settings(
        "-c", "dualpor_antmaze", "--model.jitter", 0.25, "--data", "{source: a.npz, env: cuorl/AntMaze-Large-v2}"
    )
    assert ours["model"] == copy["model"] and ours["model"]["class_path"].endswith("WaypointPOR")
    expected = {"horizon": 10, "eta": 1, "alpha": 50, "hidden": [128, 128], "weighted_execute": False, "jitter": 0.25}
    assert expected.items() <= ours["model"]["init_args"].items()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("antmaze-umaze-diverse", {"policy_rate": 1e-3}),
        ("antmaze-medium-play", {"policy_rate": 1e-4}),
        ("hopper-medium", {"value_weight": 50, "layer_norm": False, "behaviour_rate": 1e-4}),
        ("hopper-medium-expert", {"value_weight": 5, "layer_norm": True, "guide_objective": "value"}),
    ],
)
def test_por_has_its_authors_settings(source, expected, settings):
    assert expected.items() <= settings("--config=por", f"--data.source=d4rl:{source}")["model"]["init_args"].items()


@pytest.mark.parametrize(("first", "second"), [("secretary", "td3bc"), ("video", "dualpor_antmaze")])
def test_independent_configs_commute(first, second, settings):
    orders = [
        settings("--config", a, "--config", b, "--data.source=d4rl:hopper-medium-v2")
        for a, b in ((first, second), (second, first))
    ]
    for order in orders:
        order["trainer"]["callbacks"].sort(key=str)
    assert orders[0] == orders[1] and orders[0]["updates"] == 1_000_000


def test_a_presets_example_data_never_replaces_the_users(settings):
    assert settings("--data.source=mine.csv", "--config=td3bc")["data"]["source"] == "mine.csv"


def test_fit_prints_and_records_what_it_applied(point_file, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text("for_task:\n  '!antmaze': {model.init_args: {alpha: 1e-1}}\n  hopper: {}")
    main(fit_arguments(point_file, tmp_path / "run", f"--config={tmp_path / 'mine.yaml'}"))
    assert "mine: !antmaze: alpha 0.1" in capsys.readouterr().out
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert results["task_settings"]["applied"] == {"mine: !antmaze": {"model.init_args": {"alpha": 0.1}}}
    assert results["settings"]["alpha"] == 0.1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("when_source: {'*hopper*': {updates: 5}}", "when_source is now for_task"),
        ("for_task: {hoper: {updates: 5}}", "no word 'hoper'"),
        ("for_task: [hopper]", "must hold settings under each task"),
        ("format_version: 9", "Upgrade to open it"),
        ("- 1", "`name: value` pairs"),
        ("a: [", "cannot be read"),
        ("a: &a [*a]", "contains itself"),
        ("a: " + "[" * 5000 + "]" * 5000, "levels deep"),
    ],
    ids=range(8),
)
def test_a_bad_config_is_refused(text, message, point_file, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    assert message in refusal(*fit_arguments(point_file, tmp_path / "run", f"--config={tmp_path / 'mine.yaml'}"))
