"""The default curriculum, on a cart whose speed follows its throttle and is its reward."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from cuorl_lightning import from_arrays
from cuorl_lightning.curricula import CUORL, Stage, cuorl
from cuorl_lightning.engine import Batch
from cuorl_lightning.networks import Blueprint, TanhGaussian
from cuorl_lightning.replay import Episodes, Transitions
from cuorl_lightning.spaces import Spaces
from tests import toy

GOOD, POOR = 1.0, 0.5


def drive(throttles, ends, unit=1.0, offset=0.0):
    """One throttle per step. The cart restarts every 400 steps, and `ends` cuts the log further."""
    rng, speeds = np.random.default_rng(0), np.zeros((2, len(throttles)))
    actions, speed = throttles + rng.normal(0, 0.05, len(throttles)), 0.0
    for step, action in enumerate(actions):
        speed = speed if step % 400 else 0.0
        speeds[:, step] = speed, (speed := speed + 0.1 * (action - speed))
    truncated = ends | (np.arange(len(actions)) % 400 == 399)
    states, following = speeds[..., None]
    return from_arrays(
        states, actions[:, None], unit * speeds[1] + offset, next_observations=following, truncated=truncated
    )


def survey_of(data):
    return CUORL().survey(Episodes(Transitions(data, Spaces.of(data)), np.arange(len(data.episode_returns))))


def by_row(survey, values):
    return np.repeat(values.numpy(), survey.episodes.lengths.numpy())


def mix(kind):
    rng, steps = np.random.default_rng(1), 24_000
    run = 200 if kind == "handover" else 400
    is_good = np.repeat(rng.random(steps // run) < 0.4, run) if kind != "few" else np.arange(steps) < 1200
    return is_good, rng.random(steps) < (1 / 100 if kind == "pieces" else 0)


@pytest.mark.parametrize("kind", ["whole", "few", "pieces", "handover"])
def test_it_finds_the_good_behaviour(kind):
    is_good, ends = mix(kind)
    survey = survey_of(drive(np.where(is_good, GOOD, POOR), ends))
    best = by_row(survey, survey.core)
    assert best[is_good].mean() > 0.85 and is_good[best].mean() > 0.85


def test_the_rewards_unit_and_offset_change_nothing():
    is_good, ends = mix("pieces")
    first, second = (survey_of(drive(np.where(is_good, GOOD, POOR), ends, *each)) for each in ((1, 0), (1000, -5e4)))
    assert (first.core == second.core).float().mean() > 0.99


def test_scarce_good_data_is_imitated_and_the_rest_fills_in():
    is_good, ends = mix("few")
    data = drive(np.where(is_good, GOOD, POOR), ends)
    survey = survey_of(data)
    assert survey.trust[survey.core].max() < 0.1 and (survey.trust[~survey.core] == 1).all()
    assert not survey.spare[survey.core].any() and "are few" in survey.note

    model = toy.train(toy.make("td3bc"), CUORL(patience=0), source=data)
    batch = toy.block_of(model, torch.tensor([[[5, len(data) - 1]]]))
    assert batch["trust"].flatten().tolist() == pytest.approx([float(survey.trust.min()), 1])


def test_nearness_brings_in_what_each_seed_would_do_itself():
    is_good, ends = mix("whole")
    survey = survey_of(drive(np.where(is_good, GOOD, POOR), ends))
    transitions = survey.episodes.transitions
    own = transitions.spaces.action.scaled(torch.tensor([[[GOOD]], [[POOR]]]))
    uses, spare = torch.zeros(2, len(survey.core), dtype=torch.int32), torch.zeros(len(survey.core))

    def chosen(index):
        stage = Stage(index, 10, survey.episodes, survey.core, uses, lambda _, a: (a - own).norm(dim=-1), spare)
        return CUORL().select(stage)

    assert (chosen(0) == survey.core).all()
    far, near = chosen(2)[:, ~survey.core]
    assert (far > 0).float().mean() < 0.05 and near.min() > 0
    assert float(near.sum()) == pytest.approx(0.25 * int(survey.core.sum()), rel=0.05)


def test_it_keeps_everything_where_the_start_decides():
    """Short walks along a corridor, which pays more towards its end and has to be stitched together."""
    rng = np.random.default_rng(0)
    places = (rng.uniform(0, 10, (200, 1)) + 0.01 * np.arange(151)).clip(max=10)
    states, following = places[:, :-1].reshape(-1, 1), places[:, 1:].reshape(-1, 1)
    episode = np.arange(len(states)) // 150
    actions = rng.normal(size=states.shape)
    for rewards in (following[:, 0], 1.0 * (following[:, 0] == 10)):
        survey = survey_of(from_arrays(states, actions, rewards, next_observations=following, episode=episode))
        assert survey.core.all() and "uses all data" in survey.note


def test_stretches_cover_their_episodes_and_no_others():
    data = drive(np.ones(1200), np.arange(1200) == 6)
    stretches = Episodes(Transitions(data, Spaces.of(data)), np.array([0, 1, 3])).cut(25)
    rows, _ = stretches.spread_rows(100)
    assert rows.tolist() == [*range(400), *range(800, 1200)]
    assert stretches.lengths[0] == 7 and set(stretches.lengths[1:].tolist()) == {24, 25}


def test_it_sorts_episodes_that_are_shorter_than_a_stretch():
    """Their starts differ so much that luck alone would seem to explain the gap between the behaviours."""
    core = survey_of(toy.dataset(60, 200)).core
    assert core[:60].all() and core[60:].sum() < 20


def test_a_slow_start_that_the_good_behaviour_makes_itself_needs_no_other_data():
    """In pieces, the first state tells who is driving, as it tells the place in a maze."""
    rng, ramp, tops = np.random.default_rng(0), np.arange(601) / 250, np.where(np.arange(60) % 2, 1.0, 0.85)[:, None]
    speeds, gaits = np.minimum(tops, ramp) + rng.normal(0, 0.01, (60, 601)), np.where(ramp > 0.7, tops, 0.9)
    states = np.stack([speeds, gaits], -1)
    before, after = states[:, :-1].reshape(-1, 2), states[:, 1:].reshape(-1, 2)
    piece = ((np.arange(len(before)) % 600 == 0) | (rng.random(len(before)) < 1 / 250)).cumsum()
    data = from_arrays(before, rng.normal(size=(len(before), 1)), after[:, 0], next_observations=after, episode=piece)
    survey = survey_of(data)
    best, is_good = by_row(survey, survey.core), np.repeat(tops == 1, 600)
    assert best[is_good].mean() > 0.7 and best[~is_good].mean() < 0.05


@pytest.mark.parametrize("in_own_episodes", [False, True])
def test_a_little_poor_data_is_left_out_only_if_it_has_episodes_of_its_own(in_own_episodes):
    steps = np.arange(48_000)
    is_poor = steps // 400 % 8 == 0 if in_own_episodes else (steps // 400 % 2 == 0) & (steps % 400 >= 300)
    survey = survey_of(drive(np.where(is_poor, POOR, GOOD), steps < 0))
    assert survey.core.all() != in_own_episodes
    assert ("go wrong" in survey.note) != in_own_episodes


def trusts_by_stage(**settings):
    """Values here settle with a time constant of 8 updates, and the good data is plentiful."""
    is_good, ends = mix("whole")
    model, seen = toy.make("td3bc", updates=40, polyak=0.5, discount=0.5), []
    data, row = drive(np.where(is_good, GOOD, POOR), ends), torch.tensor([[[is_good.argmax() + 200]]])
    watch = LambdaCallback(on_train_epoch_end=lambda *_: seen.append(toy.block_of(model, row)["settled"].item()))
    with patch.object(cuorl, "ENOUGH", 1000):
        toy.train(model, CUORL(**settings), source=data, callbacks=[watch])
    return seen


def test_a_critic_earns_trust_as_its_values_settle():
    assert trusts_by_stage() == pytest.approx([1 / 16, 4 / 16, 9 / 16, 1])
    assert trusts_by_stage(patience=0) == [1] * 4


@pytest.mark.parametrize(("slope", "trust", "share"), [(0.05, 0, 1), (1, 0, 0.01), (1, 0.5, 0.5), (1, 1, 1)])
def test_a_doubted_critic_counts_in_full_only_while_its_pull_is_gentle(slope, trust, share):
    action = torch.zeros(1, 4, 1, requires_grad=True)
    extra = {"trust": torch.full((1, 4), float(trust)), "nudge": torch.full((1, 4), 0.1), "settled": torch.ones(1, 4)}
    batch = Batch(*[action] * 7, extra=extra)
    imitation, value = (action - 0.5).square().sum(-1), 1 + slope * action.sum(-1)
    loss = toy.make("td3bc", alpha=1.0).against_value(batch, action, imitation, value)
    torch.testing.assert_close(loss, imitation - share * value)
    torch.testing.assert_close(torch.autograd.grad(loss.sum(), action)[0], torch.full_like(action, -1 - share * slope))


@pytest.mark.parametrize("algorithm", ["iql", "cql"])
def test_an_actor_ignores_its_critic_until_that_settles(algorithm):
    def actor(patience, **critic):
        data = drive(np.where(is_good, GOOD, POOR), ends)
        model = toy.train(toy.make(algorithm, **critic), CUORL(patience=patience, reach=0), source=data)
        return torch.cat([weight.flatten() for weight in model.actor.parameters()])

    is_good, ends = mix("whole")
    other = {"temperature": 30.0} if algorithm == "iql" else {"critic_rate": 0.1}
    with patch.object(cuorl, "ENOUGH", 1000):
        torch.testing.assert_close(actor(5), actor(5, **other))
        assert (actor(0) - actor(0, **other)).abs().max() > 1e-4


def test_the_density_of_a_logged_action_is_that_of_a_squashed_gaussian():
    actor = TanhGaussian(Blueprint([0], toy.unit_spaces(3, 2)), (8,))
    observation, action = torch.linspace(-1, 1, 12).view(1, 4, 3), torch.linspace(-0.99, 0.99, 8).view(1, 4, 2)
    mean, log_std = actor(observation)
    squashed = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    torch.testing.assert_close(actor.log_prob(observation, action), squashed.log_prob(action).sum(-1))
    assert actor.log_prob(observation, action.sign()).isfinite().all()
