import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cuorl_lightning import from_arrays
from cuorl_lightning.curricula import CUORL, AdvantageWeighting, ReturnFilter, Selection, Stage, Weighting
from cuorl_lightning.curricula.cuorl import best_group
from cuorl_lightning.engine import Batch
from cuorl_lightning.episodes import Episodes, Sampler
from cuorl_lightning.scaling import Scaling
from cuorl_lightning.transitions import Transitions
from tests import toy


def episodes_of(lengths, returns=None, first=None, rewards=None):
    rng, episode = np.random.default_rng(0), np.repeat(np.arange(len(lengths)), lengths)
    observations = rng.normal(size=(len(episode), 1)) if first is None else np.repeat(first, lengths)[:, None]
    if rewards is None:
        rewards = rng.random(len(episode)) if returns is None else np.repeat(np.divide(returns, lengths), lengths)
    actions = rng.uniform(-1, 1, (len(episode), 1))
    data = from_arrays(observations, actions, rewards, next_observations=observations, episode=episode)
    return Episodes(data, Transitions(data, Scaling.fit(data)), np.arange(len(lengths)))


def stage_of(episodes, index=9, count=10, uses=None):
    """Two seeds, whose policies always act -1 and +1."""

    def distance(observation, action):
        return (torch.tensor([-1.0, 1.0]).view(2, 1, 1) - action).norm(dim=-1)

    uses = torch.zeros(2, len(episodes), dtype=torch.int32) if uses is None else uses
    return Stage(index, count, episodes, uses, distance)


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
    ("groups", "kept"),
    [
        ([(3000, 30, 200)], 200),
        ([(3000, 30, 100), (20, 10, 900)], 100),
        ([(3000, 30, 20), (20, 10, 2000)], 20),
        ([(3000, 30, 100), (1500, 200, 100), (0, 10, 100)], 100),
        ([(-100, 10, 100), (-900, 100, 100)], 100),
        ([(9000, 1, 1), (100, 1, 300)], 301),
    ],
)
def test_the_floor_keeps_the_best_group_whole(groups, kept):
    rng = np.random.default_rng(0)
    returns = np.concatenate([rng.normal(*group) for group in groups])
    assert len(best_group(episodes_of([2] * len(returns), returns))) == kept


def test_cuorl_tightens_to_each_seeds_nearest_good_episodes():
    episodes = episodes_of([4] * 40, np.r_[np.full(20, 100.0), np.arange(20.0)])
    assert CUORL().select(stage_of(episodes, index=0)).all()
    chosen = CUORL(nearest=0.5).select(stage_of(episodes))
    for seed, scores in enumerate(stage_of(episodes).scores(0.95)):
        assert chosen[seed].nonzero()[:, 0].tolist() == sorted(scores[:20].argsort()[:10].tolist())


def test_cuorl_keeps_everything_where_returns_say_little():
    reached = np.zeros((40, 5))
    reached[:15, -1] = 1
    sparse = episodes_of([5] * 40, rewards=reached.ravel())
    starts = np.repeat([0.0, 1.0], 20)
    decided_by_start = episodes_of([5] * 40, returns=100 * starts + np.arange(40) / 10, first=starts)
    assert CUORL().select(stage_of(sparse)).all()
    assert CUORL().select(stage_of(decided_by_start)).all()


def test_cuorl_drops_failures_but_keeps_hard_starts():
    starts = np.tile([0.0, 1.0], 30)
    returns = np.r_[-100 * starts[:50] - np.arange(50) / 10, np.full(10, -2000)]
    assert CUORL().select(stage_of(episodes_of([5] * 60, returns, starts))).tolist() == [True] * 50 + [False] * 10


def test_steps_are_drawn_in_proportion_to_their_episodes_weight():
    sampler = Sampler(episodes_of([2, 3, 4]), torch.tensor([[1.0, 0.0, 2.0], [0.0, 1.0, 0.0]]))
    rows = sampler.draw(50, 1000, [torch.Generator().manual_seed(seed) for seed in (0, 1)])
    for seed, expected in enumerate([[0.1] * 2 + [0] * 3 + [0.2] * 4, [0] * 2 + [1 / 3] * 3 + [0] * 4]):
        np.testing.assert_allclose(rows[:, seed].flatten().bincount(minlength=9) / 50_000, expected, rtol=0.05)


def test_each_sources_share_is_recorded_per_stage():
    good, poor = (from_arrays(**toy.log(*counts), name=name) for name, counts in (("good", (30, 0)), ("poor", (0, 90))))
    model = toy.train(toy.make("td3bc"), ReturnFilter(keep=1.0), source=[good, poor])
    assert model.journal.curves[0]["share/good"] == [(updates, 0.25) for updates in (3, 6, 9, 12)]
