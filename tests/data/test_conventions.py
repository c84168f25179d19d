"""However a log is written, it gives the same arrays."""

import numpy as np
import pandas as pd
import pytest

from cuorl_lightning.data import from_arrays
from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load

NAMED = {"obs_0": "obs_x", "obs_1": "obs_y", "obs_2": "obs_speed"}
ROWS = np.arange(1800)
FIRST, LAST = ROWS % 60 == 0, ROWS % 60 == 59
TIMES = pd.date_range("2026-03-12 23:50", periods=1800, freq="s")
formats = pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])


@pytest.fixture
def clean(plant):
    return from_arrays(plant[list(NAMED)], plant.action_0, plant.reward, episode=plant.episode).fingerprint()


def with_next(table, spelling="next_{}"):
    """The next observations are in another order."""
    following = table.groupby("episode")[list(NAMED.values())[::-1]].shift(-1)
    return table.join(following.rename(columns=spelling.format))


@formats
def test_named_columns_keep_the_files_order(plant, read, clean, suffix):
    data = read(plant.rename(columns=NAMED), suffix=suffix)
    assert data.fingerprint() == clean and data.observation_names == tuple(NAMED.values())


@pytest.mark.parametrize("spelling", ["next_{}", "{}_next", "new {}"])
@pytest.mark.parametrize("order", [["obs_x", "obs_y", "obs_speed"], ["obs_y", "obs_speed"]])
def test_next_observations_are_paired_by_name(plant, read, spelling, order):
    table, columns = plant.rename(columns=NAMED), {"observation": order}
    named = {} if spelling == "next_{}" else {"next_observation": spelling.format("obs_*")}
    assert read(with_next(table, spelling), columns | named).fingerprint() == read(table, columns).fingerprint()


def test_next_observations_with_other_names_must_be_listed(plant, read, clean):
    names = {"next_obs_x": "next_obs_a", "next_obs_y": "next_obs_b", "next_obs_speed": "next_obs_c"}
    table = with_next(plant.rename(columns=NAMED)).rename(columns=names)
    with pytest.raises(UserError, match="cannot be paired by name"):
        read(table)
    assert read(table, {"next_observation": list(names.values())}).fingerprint() == clean


def test_a_mix_is_paired_by_name(plant, read):
    named = plant.rename(columns=NAMED)
    one, backwards, other = read(named), read(named.iloc[:, ::-1]), read(named.rename(columns={"obs_x": "obs_z"}))
    assert load([one, backwards]).fingerprint() == load([one, one]).fingerprint()
    assert backwards.observation_names == ("obs_speed", "obs_y", "obs_x")
    with pytest.raises(UserError, match="cannot be paired by name"):
        load([one, other])
    numbered = read(plant.rename(columns={f"obs_{i}": f"state_{i + 1}" for i in range(3)}))
    assert load([read(plant), numbered]).fingerprint() == load([one, one]).fingerprint()


@formats
@pytest.mark.parametrize(("unit", "offset"), [(1, 2e6), (1, 1e9), (1e-50, 0), (1e50, 0)])
@pytest.mark.parametrize("column", ["obs_0", "action_0", "reward"])
def test_no_resolution_is_lost(plant, read, suffix, column, unit, offset):
    table = plant[:120].assign(**{column: plant[column] * unit + offset})
    data = read(table, suffix=suffix)
    arrays = {"obs_0": data.observations[:, 0], "action_0": data.actions[:, 0], "reward": data.rewards}
    assert np.array_equal(arrays.pop(column), table[column][~LAST[:120]])
    assert all(array.dtype == np.float32 for array in arrays.values())


MARKS = {
    **{name: {name: LAST} for name in ("done", "is_done", "terminals", "terminated")},
    "first": {"first": FIRST},
    "ep_id": {"ep_id": ROWS // 60},
    "a step counter": {"t": ROWS % 60, "T": 300.0},
    "Stable-Baselines": {"episode_starts": FIRST},
    "RLDS": {"is_first": FIRST, "is_last": LAST, "is_terminal": False},
    "LeRobot": {"episode_index": ROWS // 60, "frame_index": ROWS % 60, "timestamp": ROWS % 60 / 30, "next.done": LAST},
    "a clock that restarts": {"time": ROWS % 60 * 0.1},
    "with jitter": {"Time [s]": ROWS % 60 + np.random.default_rng(0).uniform(0, 0.2, 1800)},
    "pauses": {"timestamp": ROWS + ROWS // 60 * 500},
}


@formats
@pytest.mark.parametrize("marks", MARKS)
def test_every_way_to_mark_episodes(plant, read, clean, marks, suffix):
    assert read(plant.drop(columns="episode").assign(**MARKS[marks]), suffix=suffix).fingerprint() == clean


def test_done_is_terminal_only_before_the_time_limit(plant, read):
    table = plant.drop(columns="episode").assign(done=LAST)
    assert not read(table[17:-57]).terminated.any()
    table.loc[ROWS % 120 == 70, "done"] = True
    data = read(table)
    assert data.episode_lengths[data.episode_terminated].tolist() == [11, 49] * 15
    assert read(table, {"terminated": "done"}).episode_terminated.all()


def test_a_lone_terminal_flag_stays_if_it_is_named_or_others_last_as_long(plant, read):
    assert read(plant.assign(terminal=LAST), {"terminated": "terminal"}).episode_terminated.all()
    assert read(plant.assign(terminal=LAST, timeout=False)).episode_terminated.all()
    assert read(plant.assign(terminal=LAST & (ROWS < 300))).terminated.sum() == 5


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(("name", "field"), [("Step", "step"), ("Terminal", "terminated")])
def test_text_under_a_fields_name_is_refused_with_the_way_out(plant, read, clean, suffix, name, field):
    table = plant.assign(**{name: "FILL"})
    with pytest.raises(UserError, match=rf"(holds no number|is 'FILL').*{{{field}: \[\]}}"):
        read(table, suffix=suffix)
    assert read(table, {field: []}, suffix).fingerprint() == clean


@formats
@pytest.mark.parametrize(("name", "clock"), [("t", ROWS), ("t", ROWS % 60), ("ts", TIMES), ("Zeit", TIMES)])
def test_newest_first_under_other_names(plant, read, clean, suffix, name, clock):
    assert read(plant.assign(**{name: clock})[::-1], suffix=suffix).fingerprint() == clean


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_index_of_dates_is_the_time(plant, clean, tmp_path, suffix):
    getattr(plant.set_index(TIMES.tz_localize("CET"))[::-1], f"to_{suffix}")(path := tmp_path / f"log.{suffix}")
    assert load(path).fingerprint() == clean


def test_a_temperature_or_an_episodes_day_is_no_clock(plant, read, clean):
    days = (TIMES[0] - pd.to_timedelta(ROWS // 60, "D")).astype(str)
    assert read(plant.assign(T=20 + 70 * np.exp(-ROWS / 300), day=days)).fingerprint() == clean


def test_an_rlds_terminal_is_the_step_before_the_final_observation(plant, read):
    table = plant.drop(columns="episode").assign(is_first=FIRST, is_last=LAST, is_terminal=ROWS == 59)
    assert np.flatnonzero(read(table).terminated).tolist() == [59]  # it has a reward, so it is a step
    table.loc[LAST, ["action_0", "reward"]] = 0
    data = read(table)
    assert np.flatnonzero(data.terminated).tolist() == [58] and data.has_next.all() and len(data) == 1770


CLOCKS = {
    "ISO": TIMES,
    "zones": TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo").strftime("%Y-%m-%dT%H:%M:%S%z"),
    "summer time": pd.date_range("2026-10-25 00:50", periods=1800, freq="s", tz="UTC").tz_convert("CET").astype(str),
    "day first": TIMES.strftime("%d.%m.%Y %H:%M:%S"),
    "month first": TIMES.strftime("%m/%d/%y %I:%M:%S %p"),
    "month names": TIMES.strftime("%d-%b-%Y %H:%M:%S"),
    "in words": TIMES.strftime("%B %d, %Y %H:%M:%S"),
    "a duration": (TIMES - TIMES[0]).astype(str),
    "either, within a day": pd.date_range("2026-03-02", periods=1800, freq="250ms").strftime("%d/%m/%Y %H:%M:%S.%f"),
    "time of day": pd.date_range("2026-03-02", periods=1800, freq="s").strftime("%H:%M:%S"),
    "seconds": 1.8e9 + ROWS / 100,
    "coarser than the rows": ROWS // 4,
    "from each start": ROWS % 60,
    "with a blank": np.where(ROWS == 100, np.nan, ROWS),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("clock", CLOCKS)
def test_newest_first(plant, read, clean, clock, suffix):
    assert read(plant.assign(Timestamp=CLOCKS[clock])[::-1], suffix=suffix).fingerprint() == clean


@pytest.mark.parametrize(
    "order", [np.random.default_rng(0).permutation(1800), np.roll(ROWS, 630), np.r_[0:99, 100, 99, 101:1800]]
)
@pytest.mark.parametrize("marks", ["episode", "truncated"])
def test_time_orders_any_rows(plant, read, clean, order, marks):
    table = plant.assign(at=TIMES, truncated=LAST).drop(columns={"episode", "truncated"} - {marks})
    assert read(table.iloc[order], {"time": "at"}).fingerprint() == clean


def test_a_missing_row_is_never_crossed(plant):
    table = plant.assign(time=TIMES).drop(100)
    data = from_arrays(table[list(NAMED)], table.action_0, table.reward, episode=table.episode, time=table.time)
    assert data.episode_lengths[:4].tolist() == [59, 39, 18, 59] and not data.terminated.any()
    assert data.episode_returns[1] == data.episode_returns[2]


def test_dates_that_could_be_either_are_refused(plant, read, clean):
    table = plant.assign(time=pd.date_range("2026-03-02", periods=1800, freq="min").strftime("%d/%m/%Y %H:%M"))
    with pytest.raises(UserError, match="'time', line 2 could have the day or the month first"):
        read(table)
    assert read(table, {"time": []}).fingerprint() == clean


@pytest.mark.parametrize("values", [np.random.default_rng(0).random(1800), "night"])
def test_a_column_that_is_only_called_time_changes_nothing(plant, read, clean, values):
    data = read(plant.assign(time=values))
    assert data.fingerprint() == clean and "orders no rows" in data.notes[0]


def test_whole_number_actions(plant, read):
    for actions in ((plant.action_0 * 15 + 30).round().astype(int), 20.0 + ROWS % 3 * 10):
        assert np.array_equal(read(plant.assign(action_0=actions), suffix="npz").actions[:, 0], actions[~LAST])
    levels = plant.assign(action_0=ROWS % 4)
    assert read(levels).discrete and not read(levels, actions="continuous").discrete
    assert read(plant.assign(action_0=20.5 + ROWS % 3), actions="discrete").discrete
    with pytest.raises(UserError, match=r'have amounts.*set actions to "continuous"'):
        read(plant, actions="discrete")


@formats
def test_a_misnamed_reward_is_pointed_out(plant, read, suffix):
    data = read(plant.rename(columns={"reward": "gain"}), suffix=suffix)
    assert not data.rewarded and not data.rewards.any() and "one of 'gain'" in " ".join(data.notes)
