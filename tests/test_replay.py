import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cuorl_lightning import from_arrays
from cuorl_lightning.replay import Episodes, Replay, Steps, Transitions
from cuorl_lightning.replay.rewards import RewardScale, reward_scale
from cuorl_lightning.replay.transforms import next_logged_action
from cuorl_lightning.spaces import Spaces
from tests import toy


def every_row(transitions, *transforms):
    episodes, rows = Episodes(transitions, np.arange(len(transitions.episode_returns))), torch.arange(len(transitions))
    return Replay(episodes, [0], 1, transforms).block(rows, rows)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.booleans(), min_size=2, max_size=9), min_size=1, max_size=4), st.integers(1, 6))
def test_longer_steps_match_a_walk_through_the_episode(terminations, steps):
    """No next observation is logged, so a span that reaches a last terminal row ends at that row's own state."""
    episode = np.repeat(np.arange(len(terminations)), [*map(len, terminations)])
    number = np.arange(len(episode)) + 0.5
    data = from_arrays(number, number, number, np.concatenate(terminations), episode=episode)
    transitions = Transitions(data, Spaces.of(data, False), reward_scale=RewardScale(2, -1))
    block = every_row(transitions, Steps(steps, 0.9), next_logged_action)

    for row in range(len(data)):
        end = data.episode_starts[data.episode_starts > row][0]
        span, value = range(row, min(row + steps, end)), 100.0  # of the state at the end of the span
        for step in reversed(span):
            value = 2 * data.rewards[step] - 1 + 0.9 * value * (not data.terminated[step])
        assert block["reward"][row] + block["discount"][row] * 100 == pytest.approx(value, abs=1e-3)
        assert block["next_observation"][row] == data.rewards[span[-1]] + data.has_next[span[-1]]
        assert block["has_next"][row] == (block["next_observation"][row] > block["observation"][row])
        assert block["has_next_action"][row] == (span[-1] + 1 < end)
        if span[-1] + 1 < end:
            assert block["next_action"][row] == block["action"][span[-1] + 1]


def test_observations_are_held_once():
    data = toy.dataset()
    transitions = Transitions(data, Spaces.of(data))
    assert len(transitions.states) == len(data) + len(data.episode_lengths)
    assert np.shares_memory(transitions.states.numpy(), data.states)


def scaled(rewards, terminated, factor="auto", shift=0.0):
    noise = np.random.default_rng(0).normal(size=len(rewards))
    data = from_arrays(noise, noise, rewards, terminated, next_observations=noise, episode=np.arange(len(noise)) // 2)
    return reward_scale(data, factor, shift).of(torch.from_numpy(data.rewards)).tolist()


def test_reaching_a_goal_becomes_a_cost_per_step_unless_failing_also_ends_an_episode():
    assert scaled([0, 7.0, 0, 0], [0, 1, 0, 0]) == [-1, 0, -1, -1]
    assert scaled([0, 7.0, 0, 0], [0, 1, 0, 1]) == [0, 2, 0, 0]


def test_pay_for_staying_alive_is_kept():
    assert scaled([5.0, 5, 5, 5], [0, 1, 0, 1]) == [1, 1, 1, 1]


def test_a_given_shift_is_in_the_logged_unit():
    assert scaled([0, 7.0, 0, 1], None, shift=-1) == [-1, 6, -1, 0]
