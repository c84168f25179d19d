import shlex
from pathlib import Path

import pytest

from cuorl_lightning.commands.sweep import sweep
from cuorl_lightning.errors import UserError
from cuorl_lightning.sweep.grid import read_sweep

PLAN = {"output": "out", "methods": "{A: td3bc}", "datasets": "{d: a.npz}"}


@pytest.fixture
def write(tmp_path):
    def write_plan(**sections):
        file = tmp_path / "sweep.yaml"
        file.write_text("".join(f"{key}: {text}\n" for key, text in (PLAN | sections).items()), encoding="utf-8")
        return file

    return write_plan


def test_cells_follow_the_file(write):
    methods = "{TD3+BC: td3bc, Floor only: {config: td3bc, datasets: [50], grid: {model.eta: [0.5, 1]}}}"
    _, cells = read_sweep(write(methods=methods, datasets="{no: a.npz, 50: [a.npz, b.npz@9]}"))
    assert [(cell.dataset, cell.method, str(cell.folder)) for cell in cells] == [
        ("no", "TD3+BC", "out/no/TD3+BC"),
        ("50", "TD3+BC", "out/50/TD3+BC"),
        ("50", "Floor only (eta=0.5)", "out/50/Floor_only/eta=0.5"),
        ("50", "Floor only (eta=1)", "out/50/Floor_only/eta=1"),
    ]
    assert (cells[2].log, dict(cells[2].options)) == (
        Path("out/50/Floor_only/eta=0.5.log"),
        {"data.source": ["a.npz", "b.npz@9"], "model.eta": 0.5},
    )


def test_precedence(write):
    file = write(
        seeds="[0, 1]",
        settings="{model: {a: 1, b: 1, c: 1, d: 1, e: 1}}",
        datasets="{d: {data.source: a.npz, model: {b: 2, c: 2, d: 2, e: 2}}}",
        methods="{A: {config: td3bc, model.c: 3, model.d: 3, model.e: 3}}",
        grid="{model: {d: [4], e: [4]}}",
    )
    _, (cell,) = read_sweep(file, Path("other"), "{model.e: 5, seeds: [7]}")
    assert cell.arguments == [
        *("fit", "--config=td3bc", "--model.a=1", "--data.source=a.npz", "--model.b=2", "--model.c=3", "--model.d=4"),
        *("--model.e=5", "--seeds=[7]", "--name=A (d=4, e=4)", "--run_dir=other/d/A/d=4_e=4"),
    ]


def test_grids_cross_and_a_method_replaces_an_axis(write):
    methods = "{A: {config: td3bc, grid: {updates: [1, 2], data.x: [3]}}}"
    _, cells = read_sweep(write(grid="{model.x: [a, b], updates: [9]}", methods=methods))
    assert [cell.method for cell in cells] == [f"A (model.x={x}, updates={n}, data.x=3)" for x in "ab" for n in (1, 2)]


def test_appended_options_and_configs_add_up(write):
    settings = "{config: dualpor_antmaze, trainer.callbacks+: [X], data.curriculum: C, data.curriculum.floor: 1}"
    methods = "{A: {config: [td3bc], trainer.callbacks+: [Y], data.curriculum: C}}"
    _, (cell,) = read_sweep(write(settings=settings, methods=methods))
    assert cell.configs == ["td3bc", "dualpor_antmaze"]
    assert [value for _, value in cell.options] == [["X"], "C", 1, "a.npz", ["Y"], "C"]


def test_a_dry_run_quotes_for_the_shell_and_writes_nothing(write, tmp_path, capsys):
    sweep(write(methods='{"../it\'s $(x)": td3bc}'), output=tmp_path / "out", dry_run=True)
    assert shlex.split(capsys.readouterr().out)[-2:] == ["--name=../it's $(x)", f"--run_dir={tmp_path}/out/d/it_s_x"]
    assert not (tmp_path / "out").exists()


def test_the_digest_follows_options_configs_and_data(write, tmp_path):
    config, data = tmp_path / "mine.yaml", tmp_path / "data" / "part.csv"
    data.parent.mkdir()
    config.write_text("updates: 1")
    data.write_text("1")
    file = write(methods=f"{{A: {config}}}", datasets=f"{{d: [{data.parent}@5]}}")
    (cell,), (changed,) = read_sweep(file)[1], read_sweep(file, None, "{updates: 2}")[1]
    digests = [cell.digest(), cell.digest(), changed.digest()]
    for edited in (config, data):
        edited.write_text("updates: 22")
        digests.append(cell.digest())
    assert digests[0] == digests[1]
    assert len(set(digests)) == 4


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"method": "x"}, "no section method"),
        ({"output": ""}, "name a folder"),
        ({"methods": ""}, "at least one entry"),
        ({"methods": "[td3bc]"}, "methods must hold `name: value` pairs"),
        ({"methods": "{A: td3bc, A: bc}"}, "line 2: A appears twice"),
        ({"methods": "{A: [td3bc}"}, "line 2: expected"),
        ({"methods": "{A: {updates: 5}}"}, "A needs a config"),
        ({"methods": "{A: nope}"}, "no config file nope"),
        ({"methods": "{A: {config: td3bc, datasets: [e]}}"}, "choose from d"),
        ({"methods": "{a b: td3bc, A/B: td3bc}"}, "would share the folder"),
        ({"datasets": "{d: {data.env: E}}"}, "d needs a source"),
        ({"datasets": "{report: a.npz}"}, "the report's folder"),
        ({"settings": "{run_dir: x}"}, "settings cannot set run_dir"),
        ({"grid": "{updates: 5}"}, "list of values for updates"),
        ({"grid": "{updates: [5, 5]}"}, "would share the folder"),
        ({"grid": str({f"model.x{axis}": list(range(10)) for axis in range(9)})}, "up to 10,000 cells"),
        ({"settings": "&a {model: *a}"}, "contains itself"),
        ({"settings": "\n  updates:\xa05\n  seeds: [1]"}, "no-break spaces"),
        ({"seeds": "[0, 0]"}, "distinct whole numbers"),
        ({"seeds": "3"}, r"as in \[0, 1, 2\], not 3"),
        ({"seeds": "\0"}, "not YAML"),
    ],
)
def test_a_bad_file_gets_one_line(write, sections, message):
    with pytest.raises(UserError, match=f"sweep.yaml: .*{message}") as error:
        read_sweep(write(**sections))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"set": "updates=5"}, "--set: .*name: value"), ({"jobs": 0}, "--jobs"), ({"jobs": 2, "address": "x"}, "--jobs")],
)
def test_bad_options(write, options, message):
    with pytest.raises(UserError, match=message):
        sweep(write(), **options)
