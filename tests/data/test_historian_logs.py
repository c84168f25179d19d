"""A plant's log as historians export it: one long table or daily files, with a clock and no episodes."""

import numpy as np
import pandas as pd
import pytest

from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load
from tests.data.historian import COLUMNS, FLOW, OP, OPTIONS, PV, ROWS, SP, STATE, assert_rows, export

TIMES = pd.date_range("2026-03-12 23:00", periods=ROWS, freq="10s")


@pytest.fixture
def table():
    return export()


@pytest.fixture
def read(read):
    return lambda table, columns=None, **options: read(table, COLUMNS | (columns or {}), **OPTIONS | options)


def write_days(table, folder, parts):
    folder.mkdir()
    for name, rows in parts.items():
        part = table[rows] if len(name) % 2 else table[rows].iloc[:, ::-1]
        (part.to_parquet if name.endswith("parquet") else part.to_csv)(folder / name, index=False)
    return folder


def test_daily_files_are_one_table(table, tmp_path):
    parts = {"9.3.csv": slice(700), "10.3.csv": slice(650, 1200), "11.3.parquet": slice(1200, None), "x.csv": slice(0)}
    folder = write_days(table, tmp_path / "march.2026", parts)
    (folder / "README.txt").write_text("Exported on Monday")
    (folder / "._9.3.csv").write_bytes(b"\xff\x00")
    data = load(folder, COLUMNS, **OPTIONS)
    assert_rows(data, table, lost=[])
    assert data.sources == ("march.2026",) and data.accounts[0].left_out["repeat another row"] == 50


def test_a_fault_in_a_folder_names_its_file(table, tmp_path):
    table.loc[801, PV] = 850
    folder = write_days(table, tmp_path / "days", {"a.csv": slice(800), "b.csv": slice(800, None)})
    assert f"{PV!r}, line 3 of b.csv is 850" in load(folder, COLUMNS, **OPTIONS).notes[0]
    table.drop(columns=SP).to_csv(folder / "c.csv")
    with pytest.raises(UserError, match=rf"c\.csv: the column '{SP}' of .*a\.csv is missing"):
        load(folder, COLUMNS, **OPTIONS)


def test_without_a_clock_each_file_is_an_episode(table, tmp_path):
    folder = write_days(table.drop(columns="Timestamp"), tmp_path / "runs", {"a.csv": slice(9), "b.csv": slice(9, 30)})
    assert load(folder, COLUMNS | {"time": []}, **OPTIONS).episode_lengths.tolist() == [8, 20]


SPELLINGS = {
    "epoch seconds": (TIMES - pd.Timestamp(0)).total_seconds(),
    "epoch milliseconds": (TIMES - pd.Timestamp(0)).total_seconds().astype(int) * 1000,
    "an offset": (TIMES + pd.Timedelta(hours=2)).strftime("%d/%m/%Y %H:%M:%S +02:00"),
    **{
        form: TIMES.strftime(form)
        for form in (
            *("%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%d %I:%M:%S %p", "%Y.%m.%d %H:%M:%S,000", "%Y%m%d%H%M%S"),
            *("%d-%b-%y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d%b%Y:%H:%M:%S", "%a %d %B %Y %H:%M:%S"),
            *("%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S UTC %Y", "%Y-%m-%d_%H-%M-%S", "%Y-%m-%d %H-%M-%S"),
        )
    },
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_times_in_any_spelling(table, read, spelling):
    data = read(table.assign(Timestamp=SPELLINGS[spelling])[::-1], where="Timestamp >= '2026-03-12 23:00:30'")
    assert_rows(data, table, lost=[0, 1, 2])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("columns", [{"time": ["Date", "Time"]}, {}])
def test_a_date_and_a_time_in_two_columns(table, tmp_path, suffix, columns):
    split = table.drop(columns="Timestamp").assign(Time=TIMES.time, Date=TIMES.date).sample(frac=1, random_state=0)
    getattr(split, f"to_{suffix}")(path := tmp_path / f"log.{suffix}", index=False)
    assert_rows(load(path, {"observation": [PV, SP], "action": OP} | columns, **OPTIONS), table, lost=[])


@pytest.mark.parametrize(("key", "form"), [("time_day_first", "%d/%m/%Y %X"), ("time_month_first", "%m/%d/%Y %X")])
def test_the_order_of_day_and_month_is_the_users_to_settle(table, read, tmp_path, key, form):
    table["Timestamp"] = (TIMES - pd.Timedelta(days=8)).strftime(form)
    with pytest.raises(UserError, match=r"day or the month first.*time_day_first: Timestamp"):
        read(table)
    columns = {key: "Timestamp", "observation": [PV, SP], "action": OP}
    assert_rows(load(tmp_path / "log.csv", columns, **OPTIONS), table, lost=[])


def in_berlin(start):
    return pd.date_range(start, periods=ROWS, freq="10s", tz="UTC").tz_convert("Europe/Berlin").tz_localize(None)


@pytest.mark.parametrize("start", ["2026-03-28 23:00", "2026-10-24 23:00"])
def test_no_transition_crosses_a_clock_change(table, read, start):
    table["Timestamp"] = in_berlin(start)
    assert_rows(read(table), table, lost=[719])
    assert_rows(read(pd.concat([table[:500], table[450:]])), table, lost=[719])


def test_an_hour_that_was_sorted_into_its_repeat_is_left_out(table, read):
    table["Timestamp"] = in_berlin("2026-10-24 23:00")
    data = read(table.sort_values("Timestamp"))
    assert_rows(data, table, lost=range(359, 1080))
    assert "720 rows share their time" in data.notes[0]
    short = table[200:1300].reset_index(drop=True)
    assert_rows(read(short.sort_values("Timestamp")), short, lost=range(159, 880))


def test_a_row_without_a_time_is_left_out(table, read):
    average = pd.DataFrame([{"Timestamp": "Average", **table[[PV, SP, OP]].mean()}])
    written = table.assign(Timestamp=TIMES.strftime("%Y-%m-%d\N{NO-BREAK SPACE}%X"))
    written.loc[40, "Timestamp"] = ""
    assert_rows(read(pd.concat([written, average])), table, lost=[39, 40])


def test_rows_with_one_time(table, read):
    extra = pd.concat([table[100:101], table[200:201].assign(**{OP: 1.0})])
    assert_rows(read(pd.concat([table, extra]).sort_index()), table, lost=[199, 200])
    assert_rows(read(table.assign(Timestamp=TIMES.floor("min"))), table, lost=[])
    other = table.assign(**{PV: table[PV] + 5, "unit": "B"})
    both = pd.concat([table.assign(unit="A"), other]).sort_index(kind="stable")
    with pytest.raises(UserError, match="different machines"):
        read(both)
    assert read(both, {"episode": "unit"}).episode_lengths.tolist() == [ROWS - 1] * 2


def test_a_step_always_means_the_same_time(table, read):
    random = np.random.default_rng(0)
    assert_rows(read(table.assign(Timestamp=np.arange(ROWS) * 10 + random.uniform(-1, 1, ROWS))), table, lost=[])
    slower_at_first = np.cumsum(np.where(np.arange(ROWS) <= 400, 60, 10))
    assert_rows(read(table.assign(Timestamp=slower_at_first)), table, lost=range(400))
    with pytest.raises(UserError, match=r"no steady period.*fixed period"):
        read(table.assign(Timestamp=random.exponential(10, ROWS).cumsum()))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_quality_text_is_a_failed_reading(table, read, suffix):
    spoiled = table.astype({PV: str})
    spoiled.loc[[10, 20, 30, 40], PV] = ["Bad", "I/O Timeout", "[-11059] No Good Data For Calculation", "Error 17"]
    data = read(spoiled, suffix=suffix)
    assert_rows(data, table, lost=[9, 10, 19, 20, 29, 30, 39, 40])
    assert data.accounts[0].failed_readings == {PV: 4}


def test_rows_of_units_and_descriptions_are_no_data(table, read):
    above = pd.DataFrame([{PV: "Reactor 1", FLOW: "Feed"}, {PV: "°C", OP: "0-100 %", FLOW: "1/min"}])
    data = read(pd.concat([above, table])[table.columns])
    assert_rows(data, table, lost=[])
    assert data.accounts[0].rows == ROWS


def test_a_shutdown_hides_no_failure_and_counts_as_none(table, read):
    table.loc[500:699, [FLOW, STATE]] = 0, "STOP"
    table.loc[500:699, PV] = np.linspace(40, 0, 200)
    table.loc[[600, 900, 1000], PV] = np.nan, 0, 850
    for where in (f'"{FLOW}" > 50', f"\"{STATE}\" <> 'STOP'"):
        data = read(table, where=where)
        assert_rows(data, table, lost=[*range(499, 700), 899, 900, 999, 1000])
        account = data.accounts[0]
        assert account.failed_readings == {PV: 2} and account.left_out["do not meet the condition"] == 200
        assert account.transitions + account.left_out.total() == ROWS


@pytest.mark.parametrize(("tag", "code", "digits"), [(PV, 0, 2), (PV, 0, 0), (PV, -999, 2), (OP, -9999, 2)])
def test_a_code_that_lasts_is_a_gap(table, read, tag, code, digits):
    table[PV] = (table[PV] * 2).round(digits) / 2
    table.loc[1000:1029, tag] = code
    assert_rows(read(table), table, lost=range(1000 - (tag == PV), 1030))


def test_tags_may_have_the_names_of_flags(table, read):
    tags = {"Step": "FILL", "Done": np.arange(ROWS) % 700 // 699, "Timeout": 30, "Terminal": "T3", "next_state": 1}
    data = read(table.assign(**tags))
    assert_rows(data, table, lost=[])
    assert data.accounts[0].period == 10


def test_a_clean_log_gets_no_false_note(table, read):
    notes = read(table.assign(Pump=table[FLOW]), {"action": [OP, "Pump"]}).notes
    assert [note.split()[0] for note in notes] == ["Dropped", "Columns"]


def test_a_windows_export_differs_only_in_a_name(table, tmp_path):
    path, units = tmp_path / "log.csv", pd.DataFrame([{PV: "°C", OP: "‰"}])
    written = pd.concat([units, table])[table.columns].rename(columns={FLOW: "Außen °C"})
    written.to_csv(path, index=False, encoding="cp1252")
    assert_rows(load(path, COLUMNS, **OPTIONS), table, lost=[])
    written.replace("RUN", "LÄUFT").to_csv(path, index=False, encoding="cp1252")
    with pytest.raises(UserError, match=r"(?i)not utf-8"):
        load(path, COLUMNS, **OPTIONS)


def test_a_sensor_that_is_mostly_dead_is_refused(table, read):
    table.loc[:1000, SP] = np.nan
    with pytest.raises(UserError, match=f"rows would be lost.*{SP}"):
        read(table)


def test_a_sensors_spike_goes_and_an_operators_stays(table, read):
    heated = table[PV] - 35 + 12 * (np.arange(ROWS) % 100 > 50)
    table[PV] = heated.ewm(alpha=0.1).mean().round(2)  # 0 is under ten large steps from the rest
    table[OP] = table[OP].ewm(alpha=0.02).mean().round(2)
    table.loc[580, PV], table.loc[800, OP] = 0, table[OP].max() + 3
    assert_rows(read(table), table, lost=[579, 580])
