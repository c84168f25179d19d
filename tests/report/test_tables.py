import json
import shutil

import pytest

from cuorl_lightning.report.pooling import pool
from cuorl_lightning.report.runs import find_runs
from cuorl_lightning.report.tables import tables


@pytest.fixture
def read(tmp_path):
    """Each table's header and rows by its title, and the notes."""

    def tables_by_title():
        study = pool(find_runs([tmp_path / "runs"])[0])
        return {table.title: [table.header, *table.rows] for table in tables(study)} | {"notes": study.notes}

    return tables_by_title


def test_the_three_scores_stay_apart(make_run, read):
    make_run(stops=(250, 500, 750))
    found = read()
    assert found["Fresh score"] == [["Dataset", "A"], ["hopper", "30.0 ± 26.5 (3)"]]
    assert found["Selection score"][1][1] == "40.0 ± 26.5 (3)"
    assert found["Last score"][1][1] == "25.0 ± 26.5 (3)"
    assert found["Updates saved"][1][1] == "50% of 1,000"
    fresh, selection, last = "30.0 (10.0 to 60.0)", "40.0 (20.0 to 70.0)", "25.0 (5.0 to 55.0)"
    assert found["Aggregate over 1 dataset"][1] == ["A", fresh, fresh, selection, last, "50%"]


def test_seeds_from_several_runs_pool_and_count_once(make_run, read):
    first = make_run(scores=(10, 20))
    make_run(scores=(99, 60), first_seed=1, settings={"model.compiled": False})
    shutil.copytree(first, first.with_name("copy"))
    assert read()["Fresh score"][1] == ["hopper", "30.0 ± 26.5 (3)"]
    assert read()["notes"] == ["Repeated seeds left out, keeping the first of each: 3."]


@pytest.mark.parametrize(
    ("other", "names"),
    [
        ({"settings": {"model.alpha": 1}}, ["A (alpha=2.5)", "A (alpha=1)"]),
        ({"settings": {"data.batch_size": 64}}, ["A", "A (batch_size=64)"]),
        ({"dataset": "walker", "algorithm": "IQL"}, ["A (algorithm=TD3BC)", "A (algorithm=IQL)"]),
    ],
)
def test_different_settings_are_not_pooled(make_run, read, other, names):
    make_run()
    make_run(first_seed=3, **other)
    assert read()["Fresh score"][0][1:] == names


@pytest.mark.parametrize(
    ("part", "key", "values"),
    [
        ("machine", "precision", ["bf16", "fp32"]),
        ("data_settings", "reward_scale", [1, 10]),
        ("evaluation_settings", "deliver", ["best", "last"]),
    ],
)
def test_runs_from_python_are_kept_apart(make_run, read, part, key, values):
    for value in values:
        (make_run(**{part: {key: value}}) / "run.json").unlink()
    assert read()["Fresh score"][0][1:] == [f"A ({key}={value})" for value in values]


def test_the_precision_that_was_used_decides(make_run, read):
    for seed, (asked, used) in enumerate([("auto", "bf16"), ("auto", "fp32"), ("fp32", "fp32")]):
        settings, machine = {"model.precision": asked, "data.rules": seed}, {"precision": used, "device": str(seed)}
        make_run(scores=[10 * (seed + 1)], first_seed=seed, settings=settings, machine=machine)
    assert read()["Fresh score"] == [
        ["Dataset", "A (precision=bf16)", "A (precision=fp32)"],
        ["hopper", "10.0 (1)", "25.0 ± 7.1 (2)"],
    ]


def test_small_scores_keep_their_digits(make_run, read):
    for method, scores in {"A": (0.15, 0.2), "B": [1.01], "C": [1.04], "D": [90]}.items():
        make_run(method, scores=scores)
    assert read()["Fresh score"][1][1:] == ["0.175 ± 0.035 (2)", "1.01 (1)", "1.04 (1)", "90.0 (1)"]
    assert read()["Aggregate over 1 dataset"][1][1] == "0.175 (0.150 to 0.200)"


def test_settings_that_differ_beyond_what_a_name_shows_are_not_pooled(make_run, read):
    for seed in (0, 1):
        make_run(scores=[seed], first_seed=seed, settings={"callbacks": "x" * 50 + str(seed)})
    header, row = read()["Fresh score"]
    assert (header[2], row[1:]) == (f"{header[1]} #2", ["0.0 (1)", "1.0 (1)"])


def test_settings_per_dataset_are_noted(make_run, read):
    make_run()
    make_run(dataset="walker", settings={"model.alpha": 1})
    assert read()["notes"] == ["Settings of A that differ between datasets: model.alpha."]


def test_different_data_or_tasks_are_not_pooled(make_run, read):
    make_run()
    make_run(fingerprint="ffff", first_seed=3)
    make_run(dataset="walker")
    make_run(dataset="walker", env="Other-v0", first_seed=3)
    assert [row[0] for row in read()["Fresh score"][1:]] == [
        *("hopper (data=hopper)", "hopper (data=ffff)"),
        *("walker (env=cuorl/Hopper-v2)", "walker (env=Other-v0)"),
    ]


def test_a_sweep_names_and_orders_the_rows(make_run, read):
    make_run("C")
    for method, name, position in (("B", "twin", 2), ("B", "half", 1), ("A", "half", 0)):
        (make_run(method) / "cell.json").write_text(
            json.dumps({"format_version": 1, "dataset": name, "position": position})
        )
    found = read()
    assert found["Fresh score"][0] == ["Dataset", "A", "B", "C"]
    assert [row[0] for row in found["Fresh score"][1:]] == ["half", "twin"]
    assert "Aggregate over 2 datasets" not in found  # the twin is the same experiment


def test_aggregates_compare_only_normalised_scores_on_the_same_datasets(make_run, read):
    make_run("A", "hopper", [10])
    make_run("A", "walker", [30])
    make_run("A", "pendulum", [-900], normalised=False)
    make_run("B", "hopper", [50])
    found = read()
    assert [row[:2] for row in found["Aggregate over 2 datasets"][1:]] == [["A", "20.0"]]
    assert [row[:2] for row in found["Aggregate over 1 dataset"][1:]] == [["A", "10.0"], ["B", "50.0"]]
    assert found["Fresh score"][3] == ["pendulum (raw return)", "-900.0 (1)", "-"]


def test_estimates_are_not_scores(make_run, read):
    make_run(env=None)
    found = read()
    assert list(found) == ["Estimated value", "Updates saved", "notes"]
    assert found["Estimated value"][1] == ["hopper", "30.0 ± 26.5 (3), the log 3.0, 1 diverged"]


@pytest.mark.parametrize(
    ("run", "figures"),
    [
        ({}, ["TD3+BC: 55.0 ± 6.2", "TD3+BC: 60"]),
        ({"curriculum": "CUORL", "sources": ["d4rl:Hopper_medium"]}, ["CL-TD3+BC: 70.8 ± 3.6"]),
        (
            {"algorithm": "DualPOR", "sources": ["d4rl:antmaze-large-play-v2"], "env": "cuorl/AntMaze-Large-v2"},
            ["Dual POR: 76.8 ± 3.7"],
        ),
        ({"curriculum": "AdvantageWeighting"}, []),
        ({"env": "Hopper-v5"}, []),
        ({"env": None}, []),
        ({"sources": ["bundled:hopper-medium"]}, []),
        ({"sources": ["hopper-medium-v2"]}, []),
        ({"sources": ["d4rl:hopper-medium-v2@1000"]}, []),
        ({"sources": ["d4rl:hopper-medium-v2", "d4rl:hopper-random-v2"]}, []),
    ],
)
def test_published_scores_need_the_same_data_and_task(make_run, read, run, figures):
    make_run(**{"sources": ["d4rl:hopper-medium-v2"]} | run)
    assert [row[4] for row in read().get("Published scores", [])[1:]] == figures


def test_published_scores_stand_beside_the_like_kind(make_run, read):
    for algorithm in ("POR", "DualPOR"):
        make_run(algorithm, algorithm=algorithm, sources=["d4rl:antmaze-large-play-v2"], env="cuorl/AntMaze-Large-v2")
    assert [row[3] for row in read()["Published scores"][1:]] == ["Last: 25.0 ± 26.5 (3)", "Selection: 40.0 ± 26.5 (3)"]
