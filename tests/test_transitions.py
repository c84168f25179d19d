import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cuorl_lightning.data import Dataset
from cuorl_lightning.replay.transitions import Transitions
from cuorl_lightning.spaces import Scaling


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=9), min_size=1, max_size=4), st.integers(1, 6))
def test_looking_ahead_matches_a_walk_through_the_episode(terminations, steps):
    terminated, starts = np.concatenate(terminations), np.cumsum([0, *map(len, terminations)])
    number, blank = np.arange(len(terminated), dtype=np.float32), np.zeros(len(terminations))
    states = number[:, None]
    data = Dataset(states, states, number, states + 1, terminated, ~terminated, starts, blank, blank, ("log",))
    transitions = Transitions(data, Scaling.fit(data, False), reward_scale=2, reward_shift=-1)
    columns = transitions.look_ahead(torch.arange(len(data)), steps, 0.9)

    for row in range(len(data)):
        span = range(row, min(row + steps, starts[starts > row][0]))
        value = 100.0  # of the state at the end of the span
        for step in reversed(span):
            value = 2 * step - 1 + 0.9 * value * (not terminated[step])
        assert columns["reward"][row] + 0.9 * columns["alive"][row] * 100 == pytest.approx(value, abs=1e-3)
        assert columns["next_observation"][row] == span[-1] + 1
        assert columns["has_next"][row] != terminated[span[-1]]
