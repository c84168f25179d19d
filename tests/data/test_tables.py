import gzip
import re

import numpy as np
import pandas as pd
import pytest

from cuorl_lightning.data import from_arrays
from cuorl_lightning.data.formats import text
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load


@pytest.fixture
def table(log):
    vectors = {"obs": log["observations"], "action": log["actions"]}
    return pd.DataFrame(
        {
            "episode": np.repeat(["run 9", "run 10", "NA"], [4, 5, 3]),
            **{f"{name}_{i}": column for name, values in vectors.items() for i, column in enumerate(values.T)},
            "reward": log["rewards"],
            "terminated": log["terminals"],
            "truncated": log["timeouts"],
        }
    )


@pytest.fixture
def expected(log):
    return from_arrays(*log.values()).fingerprint()


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, columns=None):
        (tmp_path / "log.csv").write_bytes(text.encode())
        return load(tmp_path / "log.csv", columns)

    return read_text


def as_csv(table, **options):
    return table.to_csv(index=False, **options)


SPELLINGS = {
    "plain": as_csv,
    "with index": lambda t: t.to_csv(),
    "float64 digits": lambda t: as_csv(t, float_format="%.17e"),
    "tabs": lambda t: as_csv(t, sep="\t"),
    "semicolons": lambda t: as_csv(t, sep=";"),
    "decimal commas": lambda t: as_csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: as_csv(t, decimal=","),
    "Windows": lambda t: "\ufeff" + as_csv(t, lineterminator="\r\n"),
    "upper case": lambda t: as_csv(t).upper(),
    "padded": lambda t: as_csv(t).replace(",", " , "),
    "titles": lambda t: "sep=;\nReward log, line 3; exported 2024\n\n;;;\n" + as_csv(t, sep=";"),
    "empty rows": lambda t: as_csv(t).replace("\n", "\n\n  \n" + "," * 16 + "\n# remark\n"),
    "repeated header": lambda t: as_csv(t[:6]) + as_csv(t[6:]),
    "trailing delimiters": lambda t: as_csv(t).replace("\n", ",,\n"),
    "numeric flags": lambda t: as_csv(t.astype({"terminated": int, "truncated": float})),
    "sparse flags": lambda t: as_csv(t).replace("False", "").replace("True", "yes"),
    "reversed columns": lambda t: as_csv(t[t.columns[::-1]]),
    "interleaved": lambda t: as_csv(t.iloc[[0, 4, 9, 1, 5, 10, 2, 6, 11, 3, 7, 8]]),
    "old Mac": lambda t: as_csv(t, lineterminator="\r"),
    "a title of two lines": lambda t: '"Rig 4\nnight shift"\n' + as_csv(t),
    "no ids": lambda t: as_csv(t.drop(columns="episode")),
    "no time limits": lambda t: as_csv(t.drop(columns="truncated")),
    "numpy.savetxt": lambda t: "# " + as_csv(t.drop(columns="episode").astype(float), sep=" "),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_bits(table, expected, read_text, spelling):
    assert read_text(SPELLINGS[spelling](table)).fingerprint() == expected


def test_gzip(table, expected, tmp_path):
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(as_csv(table).encode()))
    assert load(tmp_path / "log.csv.gz").fingerprint() == expected


@pytest.mark.parametrize("content", [b"0", b"0,0.5,0\n"], ids=["one line", "many lines"])
def test_a_gzip_bomb_is_refused(tmp_path, monkeypatch, content):
    monkeypatch.setattr(text, "_ALWAYS_FITS", 100_000)
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(b"obs,action,reward\n" + content * 5_000_000))
    with pytest.raises(UserError, match="limit"):
        load(tmp_path / "log.csv.gz")


@pytest.mark.parametrize("name", ["run[1].csv", "run*.csv", "Kim's?.csv", "c0=5/run.csv"])
def test_a_path_is_no_pattern(table, expected, tmp_path, name):
    (tmp_path / "run1.csv").write_text(as_csv(table[:6]))
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(as_csv(table))
    assert load(tmp_path / name).fingerprint() == expected


@pytest.mark.parametrize("top", ["", "Rig 4, 12 rows\n\n", ",".join(map(str, range(17))) + "\n", "names"])
def test_columns_by_number(table, expected, read_text, top):
    columns = {"episode": 0, "observation": list(range(1, 12)), "action": [12, 13], "reward": 14, "terminated": 15}
    data = read_text(as_csv(table) if top == "names" else top + as_csv(table, header=False), columns)
    assert data.fingerprint() == expected
    assert top != "" or data.action_names == ()


def test_next_observations(table, log, read_text):
    following = {f"next_obs_{i}": log["observations"][:, i] + 1 for i in range(11)}
    data = read_text(as_csv(table.assign(**following)))
    assert len(data) == 12 and np.array_equal(data.next_observations, data.observations + 1)


def test_column_map(table, expected, read_text):
    names = {"action_0": "Valve [%]", "action_1": "Pump", "reward": "gain", "episode": "batch"}
    text = as_csv(table.rename(columns=names).assign(operator="Kim, A.")).replace("obs_", "sensor")
    columns = {"observation": "Sensor*", "action": ["Valve [%]", "pump"], "reward": "gain", "episode": "batch"}
    data = read_text(text, columns)
    assert data.fingerprint() == expected and data.action_names == ("Valve [%]", "Pump")
    assert "Columns not used: 'operator'." in data.notes


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"reward": "gain"}, "no column matches 'gain'"),
        ({"rewrad": "reward"}, "unknown key 'rewrad'"),
        ({"reward": "obs_1*"}, "could each be"),
        ({"observation": ["obs_*", "action_1"], "action": ["action_0", "action_1"]}, "both an action and an obs"),
        ({"observation": "*_1", "action": "action_1"}, "'action_1' is both"),
        ({"reward": 17}, "no column matches 17"),
    ],
)
def test_bad_column_maps(table, read_text, columns, message):
    with pytest.raises(UserError, match=message):
        read_text(as_csv(table), columns)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("obs,action,reward\n", "no rows"),
        ("1,2,3\n4,5,6\n", "no header"),
        ("x,action,reward\n1,2,3\n", "found no observation among 'x'"),
        ("obs,obs,action,reward\n1,2,3,4\n", "more than once"),
        (
            "Title\nobs,action,reward\n1,.5,3\n\n \n1,.5,nan\n1,.5,nan\n1,.5,nan\n1,.5,nan\n",
            "'reward', line 6 is blank or NaN",
        ),
        ("obs,action,reward\n\n1,.5,3\n1,,3\n1,,3\n1,,3\n1,,3\n", "'action', line 4 is blank"),
        ("obs,action,reward\n1,.5,3\n#DIV/0!,.5,3\n", "'obs', line 3 is blank or NaN"),
        ('obs,action,reward,remark\n1,.5,3,"two\nlines"\n1 234,.5,3,\n', "'obs', line 4 is '1 234'"),
        ("obs,action,step\n1,.5,0\n1,.5,\n", "'step', line 3 holds no number"),
        ("obs,action,reward,done\n1,.5,3,maybe\n", "'done', line 2 is 'maybe', which is not a flag"),
        ("obs,action,reward\n1,.5,3\n1,.5,3,4\n", "line 3 has 4 cell(s)"),
        ("obs,action,reward\n1,.5,3\n1,.5\n", "line 3 has 2 cell(s)"),
        ("obs,action,reward,episode\n1,.5,3,a\n1,.5,3,\n", "'episode', line 3 is empty"),
        ("obs;action;reward\n1.234;0,5;3\n", "one decimal mark"),
        ("obs;action;reward\n1,234;-1;3\n2;1;3\n", "decimals or thousands"),
    ],
)
def test_refusals(read_text, text, message):
    with pytest.raises(UserError, match=rf"log\.csv: .*{re.escape(message)}"):
        read_text(text)


def test_lines_are_counted_across_batches(read_text):
    with pytest.raises(UserError, match="line 60002 is '5%'"):
        read_text("obs,action,reward\n" + f"{0.1:.40f},0.5,1\n\n" * 30000 + "5%,0.5,1\n")


def test_other_encodings_are_named(table, tmp_path):
    (tmp_path / "log.csv").write_text(as_csv(table), encoding="utf-16")
    with pytest.raises(UserError, match="UTF-8"):
        load(tmp_path / "log.csv")


@pytest.mark.parametrize("layout", ["columns", "lists", "structs"])
def test_parquet(table, log, expected, tmp_path, layout):
    if layout != "columns":
        rows = [row if layout == "lists" else {"a": row[:4], "b": row[4:]} for row in log["observations"]]
        table = table.drop(columns=table.filter(like="obs_").columns).assign(observation=rows)
    table.astype({"episode": "category"}).to_parquet(tmp_path / "log.parquet")
    data = load(tmp_path / "log.parquet")
    first = {"columns": "obs_0", "lists": "observation[0]", "structs": "observation.a[0]"}[layout]
    assert data.fingerprint() == expected and (data.observation_names[0], len(data.observation_names)) == (first, 11)


@pytest.mark.parametrize(
    ("column", "message"),
    [([[1.0], [1.0, 2.0]], "'obs', row 1 differs in length"), ([1.0, None], "'obs', row 1 is blank or NaN")],
)
def test_parquet_refusals(tmp_path, column, message):
    pd.DataFrame({"obs": column, "action": 0.5, "reward": 1}).to_parquet(tmp_path / "log.parquet")
    with pytest.raises(UserError, match=message):
        load(tmp_path / "log.parquet")
