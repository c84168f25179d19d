import numpy as np
import pytest

from cuorl_lightning.evaluation.intervals import mean_interval
from cuorl_lightning.evaluation.statistics import interval, iqm, mean, share_above


@pytest.mark.parametrize(("datasets", "seeds"), [(1, 1), (1, 3), (1, 5), (2, 3), (3, 3), (4, 5)])
def test_iqm_is_the_trimmed_mean(datasets, seeds):
    scores = np.random.default_rng(0).normal(size=(datasets, seeds))
    cut = scores.size // 4
    assert iqm(list(scores)) == pytest.approx(np.sort(scores.ravel())[cut : scores.size - cut].mean())


def test_more_seeds_do_not_give_a_dataset_more_weight():
    strata = [np.zeros(2), np.full(10, 100.0)]
    assert (mean(strata), iqm(strata)) == pytest.approx((50, 50))
    assert share_above(strata, np.array([-1, 0, 100])).tolist() == [1, 0.5, 0]


def test_the_bootstrap_redraws_seeds_and_never_datasets():
    assert interval(iqm, [np.zeros(4), np.full(4, 100.0)]) == pytest.approx([50, 50])
    assert interval(mean, [np.array([0.0, 8.0]), np.array([2.0, 2.0])]).tolist() == [1, 5]
    assert interval(mean, [np.array([1.0, 2.0]), np.array([3.0])]) is None


def test_the_interval_has_the_normal_width_and_ignores_the_order_of_seeds():
    scores = np.random.default_rng(1).normal(size=100)
    low, high = interval(mean, [scores])
    assert high - low == pytest.approx(2 * 1.96 * scores.std() / 10, rel=0.04)
    assert interval(mean, [scores[::-1]]).tolist() == [low, high]


def test_the_interval_over_episodes_suits_any_number_of_them():
    scores = np.random.default_rng(2).normal(size=5000)  # more than one block of draws
    low, high = mean_interval(scores)
    assert high - low == pytest.approx(2 * 1.96 * scores.std() / 5000**0.5, rel=0.06)
    assert mean_interval(np.array([3.0])) == (3, 3)
