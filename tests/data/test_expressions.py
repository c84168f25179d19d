"""`where`, `reward` and computed observations."""

import numpy as np
import pytest
import torch

from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load
from cuorl_lightning.spaces.formulas import Formulas
from tests.data.historian import COLUMNS, FLOW, OP, OPTIONS, PV, ROWS, SP, STATE, assert_rows, export

ERROR = f'"{SP}" - "{PV}"'


@pytest.fixture
def table():
    return export()


@pytest.fixture
def read(read):
    return lambda table, columns=None, **options: read(table, COLUMNS | (columns or {}), **OPTIONS | options)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_reward_needs_its_neighbours_and_true_readings(table, read, suffix):
    table.loc[[100, 200], FLOW] = np.nan, -9999
    table.loc[300, STATE] = "TRIP"
    reward = f"""coalesce("next.{FLOW}", 0) - abs("{OP}" - "previous.{OP}") - if("{STATE}" = 'TRIP', 1e7, 0)"""
    data = read(table.drop(400), reward=reward, suffix=suffix)
    expected = table[FLOW].shift(-1) - table[OP].diff().abs() - 1e7 * (table[STATE] == "TRIP")
    assert_rows(data, table, lost=[0, 99, 199, 399, 400, 401], rewards=expected)
    assert data.accounts[0].failed_readings == {FLOW: 2}


def test_a_reward_stays_inside_its_episode(table, read):
    data = read(table.assign(batch=np.arange(ROWS) // 500), {"episode": "batch"}, reward=f'"previous.{OP}"')
    assert_rows(data, table, lost=[0, 499, 500, 999, 1000], rewards=table[OP].shift())


def test_a_value_that_is_not_finite_is_left_out(table, read):
    table.loc[50, OP] = 0
    data = read(table, reward=f'ln("{OP}")')
    assert_rows(data, table, lost=[50], rewards=np.log(table[OP].clip(lower=1)))
    assert any("no finite value in 1 of" in note for note in data.notes)


@pytest.mark.parametrize(
    "where",
    [
        f'"{FLOW}" > 50',
        f"\"{FLOW}\" > '50'",
        f"\"{STATE}\" IN ('RUN', 'FILL')",
        f"lower(\"{STATE}\") NOT LIKE 'st%' -- a remark",
        '"Remark" IS NULL',
        "Remark <> 'washing'",
        "Running",
        "NOT (\"Timestamp\" BETWEEN '2026-03-12 23:01:40' AND TIMESTAMP '2026-03-12 23:03:10')",
    ],
)
def test_ways_to_leave_rows_out(table, read, where):
    table = table.astype({FLOW: object}).assign(Remark="", Running=True)
    table.loc[10:19, [FLOW, STATE, "Remark", "Running"]] = 9, " STOP", "washing", False
    table.loc[12, FLOW] = "Bad"
    assert_rows(read(table, where=where), table, lost=range(9, 20))


def test_a_condition_keeps_logged_next_observations_and_ends(plant, tmp_path):
    table = plant.drop(columns="episode").assign(truncated=np.arange(1800) % 60 == 59, on=True)
    table = table.join(table.filter(like="obs_").shift(-1, fill_value=1).add_prefix("next_"))[:180]
    table.loc[[30, 58, 59], "on"] = False
    table.to_csv(tmp_path / "log.csv", index=False)
    data, rows = load(tmp_path / "log.csv", where='"on"'), np.setdiff1d(np.arange(180), [29, 30, 57, 58, 59])
    assert data.episode_lengths.tolist() == [29, 26, 60, 60]
    assert data.episode_returns[2] == pytest.approx(table.reward[60:120].sum())
    np.testing.assert_array_equal(data.next_observations, table.filter(like="next_").to_numpy(np.float32)[rows])


COMPUTED = [
    ERROR,
    f'-("{PV}" / 2) ^ 2 + 3 * "{FLOW}" ** 0.5 + pow("{PV}", -1) + 1 / 2',
    f'abs({ERROR}) + sqrt("{PV}") + exp(sin("{SP}") * cos(pi() * "{PV}")) + ln("{PV}") - log10("{FLOW}")',
    f'least("{PV}", "{SP}", 44) - GREATEST("{PV}", 4.3e1)',
    f'CASE WHEN "{PV}" > 45 THEN 1 WHEN "{PV}" >= 44 OR "{SP}" <> 42.1 AND NOT "{PV}" < 42 THEN 2 ELSE 3 END',
    f'if("{PV}" BETWEEN 42 AND 43, ("{SP}" IN (42.1, 44.1))::INT, "{PV}"::DOUBLE)',
    f'"{SP}" NOT IN (43.1) AND "{PV}" <= 44 AND true',
]


def test_formulas_compute_what_duckdb_did(table, read):
    data = read(table, {"observation": ["TI-*", *COMPUTED]})
    assert data.observation_names == (PV, *COMPUTED) and data.input_names == (PV, SP, FLOW)
    raw = torch.tensor(table[list(data.input_names)].to_numpy(np.float32)[:-1])
    np.testing.assert_allclose(Formulas(data.input_names, data.formulas)(raw), data.observations, rtol=1e-5, atol=1e-4)
    np.testing.assert_allclose(data.observations[:, 1], (table[SP] - table[PV])[:-1], rtol=1e-6)


def test_a_failure_is_found_before_anything_hides_it(table, read):
    table.loc[70, PV] = 850
    data = read(table, {"observation": [f'least("{PV}", 45)']}, reward=OP)
    assert len(data) == ROWS - 3 and data.accounts[0].failed_readings == {PV: 1}


def test_mixes_and_heads_keep_the_formulas(table, tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    table[:600].drop(300).to_csv(paths[0])
    table[600:].iloc[:, ::-1].to_csv(paths[1])
    data = load([f"{paths[0]}@300", paths[1]], COLUMNS | {"observation": [ERROR, PV]}, **OPTIONS)
    assert data.input_names == (SP, PV) and data.formulas == (("-", ("column", 0), ("column", 1)), ("column", 1))
    assert [account.rows for account in data.accounts] == [599, 900] and len(data) == 299 + 899
    with pytest.raises(UserError, match="same expressions"):
        load([data, paths[1]], COLUMNS, **OPTIONS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reward": '"next.TI-1.PW"'}, "no column 'next.TI-1.PW'. Did you mean 'next.TI-1.PV'"),
        ({"reward": f'"prev.{OP}"'}, "Did you mean 'previous.Valve"),
        ({"columns": {"action": "Valve 2 (%)"}}, "Did you mean 'Valve 1"),
        ({"columns": {"observation": ["TI-1.P"]}}, "Did you mean 'TI-1.PV'"),
        ({"columns": {"observation": ['"TIC-1.S" - 1']}}, "Did you mean 'TIC-1.SP'"),
        ({"reward": f"-abs({PV})"}, "double quotes"),
        ({"where": f"'{FLOW}' > 50"}, "double quotes"),
        ({"where": f'"{STATE}" = "RUN"'}, "single quotes"),
        ({"where": f"\"{STATE}\" = 'Run'"}, "no two rows.*'RUN'"),
        ({"where": f'"{STATE}" = 1'}, f"no answer.*{STATE}"),
        ({"where": f'"{FLOW}" - 50'}, "not true or false"),
        ({"where": f'"next.{FLOW}" > 50'}, "own cells"),
        ({"where": "Timestamp > 'Monday'"}, "Monday"),
        ({"reward": f'abss("{PV}")'}, "no function 'abss'. Did you mean 'abs'"),
        ({"reward": f'"{PV}" - avg("{PV}")'}, "no function 'avg'"),
        ({"reward": f'lag("{PV}") OVER ()'}, "window is not allowed"),
        ({"reward": f'"{PV}" + (SELECT 1)'}, "subquery is not allowed"),
        ({"reward": f"\"{PV}\" FROM 'log.csv'"}, "only one expression"),
        ({"reward": f'"{PV}"; SELECT 1'}, "only one expression"),
        ({"reward": f'"{PV}", "{SP}"'}, "only one expression"),
        ({"reward": f'"{PV}" WHERE true'}, "only one expression"),
        ({"reward": f'"{PV}"' + " + 1" * 400}, "nested more than"),
        ({"reward": f'"{PV}" / 0'}, "no finite value"),
        ({"columns": {"reward": FLOW}}, "both an expression and a column"),
        ({"columns": {"observation": [f'round("{PV}")']}}, "cannot compute 'round'"),
        ({"columns": {"observation": [f'"{PV}"::INT + 1']}}, "cannot compute 'cast'"),
        ({"columns": {"observation": [f"\"{STATE}\" = 'RUN'"]}}, "cannot compute with 'P-1.STATE'"),
        ({"columns": {"observation": [f'"{PV}" - "previous.{PV}"']}}, "another row.*history"),
        ({"columns": {"observation": [f'CASE WHEN "{PV}" > 1 THEN 1 END']}}, "ELSE"),
        ({"columns": {"observation": [f'"{OP}" - 1']}}, "both an action and an observation"),
        ({"suffix": "npz"}, "CSV or Parquet"),
    ],
)
def test_mistakes(table, read, options, message):
    with pytest.raises(UserError, match=message) as caught:
        read(table[:20], **options)
    assert "\n" not in str(caught.value)
