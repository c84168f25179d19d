import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cuorl_lightning import from_arrays
from cuorl_lightning.curricula import AdvantageWeighting, ReturnFilter, ReturnFloor, Selection, Stage, Weighting
from cuorl_lightning.engine import Batch
from cuorl_lightning.replay.episodes import Episodes, Sampler
from cuorl_lightning.replay.transitions import Transitions
from cuorl_lightning.spaces import Spaces
from tests import toy


def episodes_of(lengths, returns=None, first=None, rewards=None, actions=None):
    rng, episode = np.random.default_rng(0), np.repeat(np.arange(len(lengths)), lengths)
    observations = rng.normal(size=(len(episode), 1)) if first is None else np.repeat(first, lengths)[:, None]
    if rewards is None:
        rewards = rng.random(len(episode)) if returns is None else np.repeat(np.divide(returns, lengths), lengths)
    actions = rng.uniform(-1, 1, (len(episode), 1)) if actions is None else np.repeat(actions, lengths)[:, None]
    data = from_arrays(observations, actions, rewards, next_observations=observations, episode=episode)
    return Episodes(Transitions(data, Spaces.of(data)), np.arange(len(lengths)))


def stage_of(episodes, index=9, count=10, uses=None):
    """Two seeds, whose policies always act -1 and +1."""

    def distance(observation, action):
        return (torch.tensor([-1.0, 1.0]).view(2, 1, 1) - action).norm(dim=-1)

    uses = torch.zeros(2, len(episodes), dtype=torch.int32) if uses is None else uses
    return Stage(index, count, episodes, ReturnFloor().core(episodes), uses, distance)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(2, 30), min_size=2, max_size=12), st.floats(0, 1))
def test_a_score_is_a_quantile_of_the_episodes_distances(lengths, quantile):
    episodes = episodes_of(lengths)
    actions = episodes.transitions.actions(torch.arange(sum(lengths))).numpy()
    parts = np.split(actions, np.cumsum(lengths)[:-1])
    expected = [[np.quantile(np.abs(part - act), quantile, method="inverted_cdf") for part in parts] for act in (-1, 1)]
    np.testing.assert_allclose(stage_of(episodes).scores(quantile), expected, atol=1e-6)


@pytest.mark.parametrize("size", [None, 3])
def test_selection_matches_algorithm_1_run_on_real_copies(size):
    episodes, curriculum = episodes_of([5, 9, 3, 7, 4, 6, 8]), Selection(uses=2, trajectories=size)
    count, uses = curriculum.stage_count(4, episodes), torch.zeros(2, 7, dtype=torch.int32)
    assert count == (5 if size else 4)
    pools = [sorted([*range(7)] * 2, key=score.__getitem__) for score in stage_of(episodes).scores(0.95).tolist()]
    for index in range(count):
        chosen, taken = curriculum.select(stage_of(episodes, index, count, uses)), size or 4
        for seed, pool in enumerate(pools):
            assert chosen[seed].tolist() == np.bincount(pool[index * taken :][:taken], minlength=7).tolist()
        uses += chosen
    assert (uses == 2).all()


def test_selection_uses_each_trajectory_zeta_times_in_a_real_run():
    assert (toy.train(toy.make("td3bc", seeds=(0, 1)), Selection(uses=3), stages=7).data.uses == 3).all()


def test_weighting_falls_with_distance():
    distances = torch.tensor([[0.0, 1.0, 2.0]])
    weights = Weighting().weigh(Batch(*[distances] * 7), lambda *_: distances)
    np.testing.assert_allclose(weights, [np.exp([0, -3, -6])], rtol=1e-6)


def test_the_return_filter_keeps_the_better_half():
    assert ReturnFilter().select(stage_of(episodes_of([2] * 4, [3, 1, 4, 2]))).tolist() == [True, False, True, False]


def test_advantage_weighting_discounts_an_easy_start():
    episodes = episodes_of([2] * 4, returns=[0, 1, 10, 11], first=[0.0, 0.0, 1.0, 1.0])
    weights = AdvantageWeighting().select(stage_of(episodes))
    np.testing.assert_allclose(weights, np.exp([0, 10, 0, 10]) / (2 + 2 * np.exp(10)), rtol=1e-3)


@pytest.mark.parametrize(
    "groups",
    [
        [(3000, 30, 100), (20, 10, 900)],
        [(3000, 30, 12), (20, 10, 2000)],
        [(3000, 30, 100), (1500, 200, 100), (0, 10, 100)],
        [(4500, 80, 30), (3500, 200, 60), (1500, 600, 40), (0, 10, 100)],
        [(-100, 10, 100), (-900, 100, 100)],
        [(5, 0, 20), (1, 0, 50)],
    ],
)
def test_the_best_group_is_the_best_policys_episodes(groups):
    rng = np.random.default_rng(0)
    returns = np.concatenate([rng.normal(*group) for group in groups])
    rewards = np.column_stack([noise := rng.random(len(returns)).round(2) * 4, returns - noise]).ravel()
    core = ReturnFloor().core(episodes_of([2] * len(returns), rewards=rewards))
    assert core.nonzero()[:, 0].tolist() == list(range(groups[0][2]))


def test_the_best_group_of_one_policy_is_most_of_it_and_not_a_lucky_few():
    returns = np.r_[np.random.default_rng(0).normal(1000, 100, 1000), 1600, 1700]
    assert ReturnFloor().core(episodes_of([2] * len(returns), returns)).float().mean() > 0.7


def two_groups():
    """Poor episodes, 2 that act -1 and 20 that act +1, after 20 good ones that act about 0 but for one, at +1."""
    actions = np.r_[1, np.linspace(-0.1, 0.1, 19), [-1] * 2, [1] * 20]
    return episodes_of([4] * 42, np.r_[100 + np.arange(20) / 10, np.arange(22.0)], actions=actions)


def test_the_return_floor_starts_on_the_best_episodes_then_adds_what_is_near_to_each_seed():
    episodes = two_groups()
    assert ReturnFloor().select(stage_of(episodes, index=1)).tolist() == [0] * 10 + [1] * 10 + [0] * 22
    first, second = ReturnFloor().select(stage_of(episodes, index=2)).tolist()
    assert first == [0] + [1] * 21 + [0] * 20, "a far episode is left out, even above the floor"
    assert second == [1] * 20 + [0] * 2 + [0.25] * 20, "those under the floor get at most a fifth of the draws"
    assert ReturnFloor(reach=0).select(stage_of(episodes, index=2)).tolist() == [1] * 20 + [0] * 22


def test_between_searches_the_return_floor_scores_only_what_each_seed_has_used():
    uses = torch.zeros(2, 42, dtype=torch.int32)
    uses[0, [20, 30]] = 1
    chosen = ReturnFloor().select(stage_of(two_groups(), index=3, uses=uses))
    assert chosen[:, 20:].nonzero().tolist() == [[0, 0]]


def test_the_return_floor_can_narrow_to_each_seeds_nearest_episodes():
    chosen = ReturnFloor(nearest=0.25).select(stage_of(two_groups()))
    assert [row.nonzero()[:, 0].tolist() for row in chosen] == [[1, 2, 3, 4, 5], [0, 16, 17, 18, 19]]


def test_poor_data_changes_neither_the_scaling_nor_a_resumed_runs_own(tmp_path):
    def source(name, shift, reward):
        rng, episode = np.random.default_rng(shift), np.arange(200) // 5
        states, actions = rng.normal(shift, 1, (2, 200, 2)), rng.uniform(-1, 1, (200, 2))
        states[0, ::5], rewards = 0, reward + rng.random(200)  # both sources start alike
        return from_arrays(states[0], actions, rewards, next_observations=states[1], episode=episode, name=name)

    good, poor = source("good", 0, 50), source("poor", 9, 0)
    model = toy.train(toy.make("bc"), ReturnFloor(), source=[good, poor])
    np.testing.assert_allclose(model.policy().spaces.observation.centre, good.observations.mean(0), atol=1e-6)
    np.testing.assert_allclose(model.policy().spaces.observation.spread, good.observations.std(0), rtol=1e-5)
    model.trainer.save_checkpoint(tmp_path / "run.ckpt")
    resumed = toy.train(toy.make("bc"), source=[good, poor], ckpt_path=tmp_path / "run.ckpt")
    for spaces in (resumed.policy().spaces, resumed.data.transitions.spaces):
        toy.assert_same(spaces.state_dict(), model.policy().spaces.state_dict())


def test_the_return_floor_keeps_everything_where_returns_say_little():
    reached = np.zeros((40, 5))
    reached[:15, -1] = 1
    sparse = episodes_of([5] * 40, rewards=reached.ravel())
    starts = np.repeat([0.0, 1.0], 20)
    decided_by_start = episodes_of([5] * 40, returns=100 * starts + np.arange(40) / 10, first=starts)
    assert ReturnFloor().select(stage_of(sparse)).all()
    assert ReturnFloor().select(stage_of(decided_by_start)).all()


def test_the_return_floor_drops_failures_but_keeps_hard_starts():
    starts = np.tile([0.0, 1.0], 30)
    returns = np.r_[-100 * starts[:50] - np.arange(50) / 10, np.full(10, -2000)]
    assert ReturnFloor().select(stage_of(episodes_of([5] * 60, returns, starts))).tolist() == [True] * 50 + [False] * 10


def test_steps_are_drawn_in_proportion_to_their_episodes_weight():
    sampler = Sampler(episodes_of([2, 3, 4]), torch.tensor([[1.0, 0.0, 2.0], [0.0, 1.0, 0.0]]))
    rows = sampler.draw(50, 1000, [torch.Generator().manual_seed(seed) for seed in (0, 1)])
    for seed, expected in enumerate([[0.1] * 2 + [0] * 3 + [0.2] * 4, [0] * 2 + [1 / 3] * 3 + [0] * 4]):
        np.testing.assert_allclose(rows[:, seed].flatten().bincount(minlength=9) / 50_000, expected, rtol=0.05)


def test_each_sources_share_is_recorded_per_stage():
    good, poor = (from_arrays(**toy.log(*counts), name=name) for name, counts in (("good", (30, 0)), ("poor", (0, 90))))
    model = toy.train(toy.make("td3bc"), ReturnFilter(keep=1.0), source=[good, poor])
    assert model.journal.curves[0]["share/good"] == [(updates, 0.25) for updates in (3, 6, 9, 12)]
