"""A failed reading becomes a gap, and a rare true event stays."""

import re

import numpy as np
import pytest

from cuorl_lightning.data import from_arrays
from cuorl_lightning.errors import UserError

OBSERVED = ["obs_0", "obs_1", "obs_2"]


def spoiled(table, column, rows, value):
    return table.assign(**{column: table[column].mask(table.index.isin(rows), value)})


def build(table, **options):
    fields = {"episode": table.episode, "terminated": table.get("terminated")}
    return from_arrays(table[OBSERVED], table.action_0, table.reward, **fields, **options)


def steps(data):
    return np.column_stack([data.observations, data.actions, data.rewards, data.next_observations, data.terminated])


def assert_only_loses(data, table, lost_rows):
    """`table` is clean. Every other transition is there, and within an episode each leads to the next."""
    clean = build(table, failed_readings="keep")
    rows = table.index[(table.episode == table.episode.shift(-1)) | table.get("terminated", False)]
    assert np.array_equal(steps(data), steps(clean)[~rows.isin(lost_rows)])
    inner = np.delete(np.arange(len(data)), data.episode_starts[1:] - 1)
    assert np.array_equal(data.next_state[inner], inner + 1)


@pytest.mark.parametrize("value", [9999, -9999, 850, 65535, 1e30, -1e300, np.nan, np.inf])
@pytest.mark.parametrize("rows", [[100], [0], [120], [179], [1799], [7, 300, 301, 302, 303, 950], range(400, 412)])
@pytest.mark.parametrize("column", [*OBSERVED, "action_0"])
def test_a_failed_reading_is_a_gap(plant, column, rows, value):
    data = build(spoiled(plant, column, rows, value))
    before = [row - 1 for row in rows if row % 60 and column in OBSERVED]
    assert_only_loses(data, plant, [*rows, *before])
    assert np.array_equal(np.unique(data.episode_returns), np.unique(build(plant).episode_returns))


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-6, 0), (-1e5, 3), (0.01, 2e6)])
def test_no_unit_or_offset_matters(plant, unit, offset):
    table = spoiled(spoiled(spoiled(plant, "obs_2", [70, 500], 0), "obs_2", [900], 850), "obs_2", [1000], 1e30)
    data = build(table.assign(obs_2=table.obs_2 * unit + offset))
    assert_only_loses(data, plant.assign(obs_2=plant.obs_2 * unit + offset), [69, 70, 499, 500, 899, 900, 999, 1000])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz", "hdf5"])
def test_every_format_names_the_cell(plant, read, suffix):
    data = read(spoiled(plant[:180], "obs_1", [100], -9999), suffix=suffix)
    assert_only_loses(data, plant[:180], [99, 100])
    assert f"'obs_1', {'line 102' if suffix == 'csv' else 'row 100'} is -9999" in data.notes[0]


@pytest.mark.parametrize("text", ["", "NA", "Bad Input", "#DIV/0!", "-"])
def test_text_is_a_failed_reading(plant, read, text):
    assert_only_loses(read(spoiled(plant.astype({"obs_0": str}), "obs_0", [100], text)), plant, [99, 100])


@pytest.mark.parametrize("column", ["obs_1", "next_obs_1"])
def test_with_logged_next_observations_one_row_goes(plant, read, column):
    table = plant.join(plant.groupby("episode")[OBSERVED].shift(-1).add_prefix("next_"))
    data = read(spoiled(table, column, [100], 9999).dropna().drop(columns="episode"))
    assert_only_loses(data, plant, [100])
    assert f"'{column}', line 101 is 9999" in data.notes[0] and len(np.unique(data.episode_returns)) == 30


def test_a_swing_is_no_heavy_tail(plant):
    table = plant[:180].assign(obs_0=8 * np.exp(-np.arange(180) / 6) + plant.obs_1[:180] / 100)
    assert_only_loses(build(spoiled(table, "obs_0", [100], 850)), table, [99, 100])


def test_a_smooth_column_shows_a_nearer_failure(plant):
    table = plant.assign(obs_0=30 + 20 * np.sin(plant.index / 100))
    assert_only_loses(build(spoiled(table, "obs_0", [100], 0)), table, [99, 100])


def test_a_column_that_rests_at_a_limit(plant):
    table = plant.assign(action_0=(plant.action_0 - 1.5).clip(0))
    assert_only_loses(build(spoiled(table, "action_0", [100], -9999)), table, [100])


def test_a_gap_makes_no_terminal(plant):
    table = plant.assign(terminated=plant.index % 60 == 59)
    assert_only_loses(build(spoiled(table, "obs_0", [59, 118], 9999)), table, [58, 59, 117, 118])


def test_a_sensor_that_fails_often_or_for_long(plant):
    rows = np.r_[100:200, 300:1800:25]
    assert_only_loses(build(spoiled(plant, "obs_0", rows, -9999)), plant, np.r_[rows, rows[rows % 60 > 0] - 1])


@pytest.mark.parametrize("column", ["obs_1", "obs_2", "action_0"])
@pytest.mark.parametrize(
    ("rows", "codes"),
    [
        (range(1010, 1035), [-999]),
        (range(7, 1800, 33), [999]),
        (range(1010, 1100), [9999, 9998]),
        ([505, 506], [32767, 32766]),
        ([505, 506, 507], [9999, -9999, 32767]),
        ([505, 506, 507], [9999, 32767, 65535]),
        ([505, 506, 507, 508], [9999, -9999, 32767, -32768]),
    ],
)
def test_codes_fail_at_any_length_and_in_any_company(plant, column, rows, codes):
    table = plant.copy()
    table.loc[list(rows), column] = np.resize(codes, len(rows))
    assert_only_loses(build(table), plant, [*rows, *(row - 1 for row in rows if row % 60 and column in OBSERVED)])


def test_a_common_far_value_is_refused_with_both_ways_on(plant):
    table = spoiled(plant, "obs_2", range(600, 900), 0)
    with pytest.raises(UserError, match=r"row 600 is 0, like 299 more.*keep.*drop"):
        build(table)
    assert_only_loses(build(table, failed_readings="drop"), plant, range(600, 900))


@pytest.mark.parametrize(
    ("rows", "codes"), [([505, 1506], [-9999, -9998]), ([505, 1506], [-9999, -9999.9]), (range(7, 1800, 33), -99)]
)
def test_codes_among_rewards_are_no_bonus(plant, rows, codes):
    plant.loc[list(rows), "reward"] = codes
    with pytest.raises(UserError, match="far from every other reward"):
        build(plant)


@pytest.mark.parametrize("event", ["a crash", "a rare flag", "a few levels", "a noisy jump", "a shutdown", "dosing"])
def test_far_values_that_stay_are_named(plant, event):
    notes = build(plant.assign(**EVENTS[event](plant, np.random.default_rng(0)))).notes
    assert re.match(r"Kept \d+ far value.* row (3|100|119) is", notes[0])
    assert "Kept" not in " ".join(build(plant.assign(obs_0=pulse(100, 1) * 1.0)).notes)


def test_losing_most_of_the_log_is_the_users_choice(plant):
    table = spoiled(plant, "obs_0", range(1000), np.nan)
    with pytest.raises(UserError, match=r"rows would be lost.*row 0 is blank.*drop"):
        build(table)
    assert_only_loses(build(table, failed_readings="drop"), plant, range(1000))


def test_keep_takes_every_number_as_true(plant):
    assert build(spoiled(plant, "obs_0", [100], 9999), failed_readings="keep").observations.max() == 9999


@pytest.mark.parametrize(
    ("rows", "value"), [([100], 9999), ([119], -9999), ([5, 700, 701, 1500], 850), (range(7, 1800, 330), 999)]
)
def test_a_reward_in_doubt_is_refused_with_both_ways_on(plant, rows, value):
    table = spoiled(plant, "reward", rows, value)
    with pytest.raises(UserError, match=rf"row {rows[0]} is {value}.*keep.*drop"):
        build(table)
    assert np.abs(build(table, failed_readings="keep").episode_returns).max() > 700
    data = build(table, failed_readings="drop")
    assert_only_loses(data, plant, rows)
    assert np.ptp(data.episode_returns) == pytest.approx(np.ptp(build(plant).episode_returns), abs=2)


@pytest.mark.parametrize("value", [np.nan, 1e30])
def test_a_reward_beyond_doubt_is_a_gap(plant, value):
    assert_only_loses(build(spoiled(plant, "reward", [100], value)), plant, [100])


def pulse(start, length):
    return (np.arange(1800) >= start) & (np.arange(1800) < start + length)


EVENTS = {
    "one goal": lambda t, random: {"reward": pulse(100, 1) * 1.0},
    "one goal among step costs": lambda t, random: {"reward": pulse(100, 1) * 1000.0 - 1},
    "a crash": lambda t, random: {"reward": t.reward - 1000 * pulse(119, 1), "terminated": pulse(119, 1)},
    "a bonus on top": lambda t, random: {"reward": t.reward + 1000 * (t.index % 500 == 7)},
    "a bonus in one place": lambda t, random: {"reward": t.reward.mask(t.obs_2 < 342.0005, 5000)},
    "a payout at each end": lambda t, random: {"reward": t.reward.mask(t.index % 60 == 59, 5000)},
    "a few kinds of reward": lambda t, random: {"reward": (t.index % 90 == 7) - 100.0 * pulse(100, 1)},
    "a rare flag": lambda t, random: {"obs_0": pulse(100, 1) * 500.0},
    "a few levels": lambda t, random: {"obs_0": 50.0 + t.index // 700 + 15 * pulse(100, 2)},
    "a noisy jump": lambda t, random: {"obs_0": random.normal(0, 1e-3, 1800) + 50 * pulse(100, 4)},
    "a shutdown": lambda t, random: {"obs_0": random.normal(0, 0.3, 1800) + 100 * ~pulse(100, 30)},
    "a fast decay": lambda t, random: {"obs_0": t.obs_1 + pulse(100, 4) * 10.0 ** (105 - t.index.to_numpy().clip(99))},
    "a value before the first reading": lambda t, random: {"obs_2": t.obs_2.mask(t.index % 60 == 0, 0)},
    "dosing": lambda t, random: {"action_0": t.action_0 + 100 * (t.index % 20 == 3)},
    "a dose of one size": lambda t, random: {"action_0": 100.0 * (t.index % 20 == 3) + t.index // 900 + 0.5},
    "a shut valve": lambda t, random: {"action_0": (50 + 20 * np.sin(t.index / 100)) * ~pulse(100, 30)},
    "two bonuses on top": lambda t, random: {"reward": t.reward + 1000 * (t.index % 900 == 7)},
    "heavy tails": lambda t, random: {"obs_0": random.standard_cauchy(1800), "reward": random.standard_t(2, 1800)},
    "contacts": lambda t, random: {"obs_0": random.lognormal(0, 2, 1800) * (random.random(1800) < 0.02)},
}


@pytest.mark.parametrize("event", EVENTS)
def test_rare_true_events_stay(plant, event):
    for seed in range(5):
        table = plant.assign(**EVENTS[event](plant, np.random.default_rng(seed)))
        assert build(table).fingerprint() == build(table, failed_readings="keep").fingerprint()
