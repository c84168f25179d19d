"""A small export with a historian's names, and what must come of it."""

import numpy as np
import pandas as pd

PV, SP, OP, FLOW, STATE = "TI-1.PV", "TIC-1.SP", "Valve 1 (%)", "FI-1.PV", "P-1.STATE"
ROWS = 1500
COLUMNS = {"time": "Timestamp", "observation": [PV, SP], "action": OP}
OPTIONS = {"reward": f'-abs("{SP}" - "next.{PV}")'}


def export():
    random, rows = np.random.default_rng(0), np.arange(ROWS)
    numbers = {PV: 44 + 3 * np.sin(rows / 40) + random.normal(0, 0.05, ROWS), SP: 42.1 + rows // 200 % 4}
    numbers |= {OP: random.uniform(20, 60, ROWS), FLOW: random.normal(100, 0.3, ROWS)}
    times = pd.date_range("2026-03-12 23:00", periods=ROWS, freq="10s")
    return pd.DataFrame({"Timestamp": times, **{tag: each.round(2) for tag, each in numbers.items()}, STATE: "RUN"})


def assert_rows(data, table, lost, rewards=None):
    """Every row of the table but these and the last makes a transition, to the row after it."""
    rows = np.setdiff1d(np.arange(len(table) - 1), lost)
    rewards = -(table[SP] - table[PV].shift(-1)).abs() if rewards is None else rewards
    states = table[[PV, SP]].to_numpy(np.float32)
    np.testing.assert_array_equal(data.observations, states[rows])
    np.testing.assert_array_equal(data.next_observations, states[rows + 1])
    np.testing.assert_array_equal(data.actions[:, 0], table[OP].to_numpy(np.float32)[rows])
    np.testing.assert_allclose(data.rewards, np.asarray(rewards)[rows], rtol=1e-6, atol=1e-9)
    assert not (data.continues[:-1] & (np.diff(rows) != 1)).any()
    assert len(data.episode_returns) == 1 + np.count_nonzero(np.diff(rows) != 1)
