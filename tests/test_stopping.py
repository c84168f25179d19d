import numpy as np
import pytest
from lightning import Callback

from cuorl_lightning import Policy
from cuorl_lightning.callbacks import Evaluation, Results, SecretaryStopping
from cuorl_lightning.errors import UserError
from cuorl_lightning.evaluation.secretary import watched_count
from cuorl_lightning.training.run_folder import RunFolder
from tests.toy import ENV, assert_same, dataset, make, train


def stops_at(scores, ceiling=None, **settings):
    """How many evaluations are used, or None if the rule never fires."""
    rule, curve = SecretaryStopping(**settings), list(enumerate(scores, start=1))
    return next((n for n in range(1, len(curve) + 1) if rule.verdict(curve[:n], len(curve), ceiling).stop), None)


def test_it_watches_t_over_e():
    assert watched_count(range(1, 101), 100) == 36
    assert watched_count([50, 100], 100) == 1


def test_the_printed_rule_takes_the_first_score_above_all_watched():
    assert stops_at([1, 9, 3, 4, 9, 8, 10, 20, 0, 0], rule="printed") == 7
    assert stops_at([9, 1, 7, 6, 1, 2, 0, 5, 5, 5], rule="printed", mode="min") == 7


RISING = list(range(20))
ONE_LUCKY_EPISODE = [0] * 9 + [5] + [0] * 10
PERFECT_EARLY = [40] + [100] * 19


def test_the_printed_rules_traps():
    assert stops_at(RISING, rule="printed") == 8
    assert stops_at(ONE_LUCKY_EPISODE, rule="printed") == 10
    assert stops_at(PERFECT_EARLY, rule="printed") is None


def test_the_guarded_rule_avoids_them():
    assert stops_at(RISING) is None
    assert stops_at(ONE_LUCKY_EPISODE) is None
    assert stops_at([0] * 20) is None
    assert stops_at(PERFECT_EARLY, ceiling=100) == 4
    assert stops_at(PERFECT_EARLY) == 8


def test_the_guarded_rule_does_not_take_a_few_lucky_episodes_for_a_plateau():
    assert stops_at([0] * 8 + [5] * 6 + [0] * 6, ceiling=100) is None


def test_the_guarded_rule_stops_on_a_plateau_and_not_in_a_dip():
    assert stops_at([0, 10, 20, 30, 40, 50, 60, 70, 80, 80, 79, 81, 80, 80, 80, 80, 80, 80, 80, 80]) == 14
    assert stops_at([0, 50, 90, 90, 90, 60, 60, 60, 60, 60, 60, 90, 90, 90, 90, 90, 90, 90, 90, 90]) == 14


def test_the_impatient_rule_also_gives_up_a_watching_period_after_the_best():
    early_peak = [20, 30, 90] + [40] * 17
    assert stops_at(early_peak) is None
    assert stops_at(early_peak, rule="impatient") == 3 + 7
    assert stops_at([-score for score in early_peak], rule="impatient", mode="min") == 3 + 7
    assert stops_at([20, 30, 90, 40, 40, 40, 40, 40, 91] + [40] * 11, rule="impatient") == 9 + 7
    assert stops_at(PERFECT_EARLY, ceiling=100, rule="impatient") == 4


@pytest.mark.parametrize("scores", [RISING, [0] * 20])
def test_the_impatient_rule_waits_on_a_rising_or_flat_curve(scores):
    assert stops_at(scores, rule="impatient") is None


class Scripted(Callback):
    """Makes seed 0's loss rise at once and seed 1's late."""

    def on_train_epoch_end(self, trainer, model):
        stage = model.data.stage
        for seed in model.journal.running:
            model.journal.curves[seed]["loss/actor"][-1] = (model.journal.updates, float(stage >= (4, 7)[seed]))
        if stage == 4:
            self.at_first_stop = model.snapshot(0)["weights"]


def test_each_seed_stops_on_its_own_and_keeps_that_policy():
    script, rule = Scripted(), SecretaryStopping(monitor="loss/actor", rule="printed")
    model = train(make("bc", seeds=(0, 1), updates=20), callbacks=[script, rule], stages=10)
    assert model.journal.stopped_at == {0: 8, 1: 14}
    assert model.journal.updates == 14
    assert_same(model.snapshot(0)["weights"], script.at_first_stop)
    assert np.array_equal(model.journal.curves[0]["stop_threshold"], [(8, 0)])


def test_the_printed_rule_delivers_the_policy_that_triggered_it_also_with_overlap(tmp_path):
    rows, weights = [], []
    for overlap in (False, True):
        evaluation = Evaluation(count=10, episodes=30, final_episodes=4, deliver="last", overlap=overlap)
        callbacks = [Results(tmp_path / str(overlap)), evaluation, SecretaryStopping(rule="printed")]
        train(make("bc", updates=50, rate=3e-3), source=dataset(40, 0), env=ENV, stages=10, callbacks=callbacks)
        folder = RunFolder(tmp_path / str(overlap))
        rows += folder.seed_rows()
        weights.append(Policy.load(folder.policy(0)).state_dict())
    assert_same(*weights)
    assert rows[0]["delivered_updates"] == rows[1]["delivered_updates"] == rows[0]["updates"] == rows[1]["updates"] - 5
    assert (rows[0]["score"], rows[0]["curves"]["score"]) == (rows[1]["score"], rows[1]["curves"]["score"])


def test_an_unknown_metric_is_refused_before_training():
    with pytest.raises(UserError, match="cannot monitor reward; this run has loss/actor"):
        train(make("bc"), callbacks=[SecretaryStopping(monitor="reward")])
