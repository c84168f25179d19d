"""Looking ahead along logged paths, and the goal-conditioned losses against their formulas worked in NumPy."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from cuorl_lightning import from_arrays
from cuorl_lightning.cli import main
from cuorl_lightning.networks import Blueprint
from cuorl_lightning.networks.angles import Harmonics
from cuorl_lightning.replay import Draw, Transitions
from cuorl_lightning.replay.goals import Ahead, Hindsight, Paths, Within
from cuorl_lightning.spaces import Spaces
from tests import toy
from tests.test_losses import OBSERVATIONS, ROWS, Recorder, array, built, close


def transitions_of(positions, length):
    """Episodes of `length` observations, whose last serves only as a next one."""
    rows = np.arange(len(positions))
    data = from_arrays(positions, np.sin(rows), truncated=rows % length == length - 1, failed_readings="keep")
    return Transitions(data, Spaces.of(data, normalise_observations=False))


def counting(cut_at_jumps=False):
    """Two episodes that count 0 to 20 and 21 to 41, except that all from 10 on are 100 more."""
    counts = np.arange(42.0)
    return Paths(transitions_of(counts + 100 * (counts >= 10), 21), cut_at_jumps)


def drawn(rows, *transforms):
    rows = torch.tensor(rows)[None, None]
    noise = torch.randn(*rows.shape, 2, generator=torch.Generator().manual_seed(0))
    draw = Draw(transforms[0].paths.transitions, rows, noise, rows)
    for transform in transforms:
        transform(draw)
    return {name: column.flatten().numpy() for name, column in draw.columns.items()}


@pytest.mark.parametrize(("cut", "ends", "steps"), [(True, [9, 9], [2, 0]), (False, [111, 113], [4, 4])])
def test_a_look_ahead_stops_at_the_episodes_end_and_if_asked_before_a_jump(cut, ends, steps):
    columns = drawn([7, 9, 0, 10, 18, 20, 39], Ahead(counting(cut), "end", 4))
    assert columns["end"].tolist() == [*ends, 4, 114, 120, 125, 141]
    assert columns["end_steps"].tolist() == [*steps, 4, 4, 2, 4, 1]


def test_a_path_ends_before_an_observation_that_was_not_logged():
    data = from_arrays(np.arange(8.0), np.sin(np.arange(8)), terminated=np.arange(8) % 4 == 3)
    paths = Paths(Transitions(data, Spaces.of(data, normalise_observations=False)))
    assert drawn([0, 3, 4], Ahead(paths, "end", 9))["end"].tolist() == [3, 3, 7]


def test_within_is_even():
    columns = drawn([0] * 4000, Within(counting(), "later", 4))
    assert np.array_equal(columns["later"], columns["later_steps"])
    assert np.bincount(columns["later"].astype(int)) / 4000 == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], abs=0.025)


def test_the_reach_is_a_fast_change_and_never_zero():
    rows = np.arange(2000.0)
    steady, rare, constant = 2 * rows, 7.0 * (rows > 1000), 0 * rows
    assert Paths(transitions_of(np.c_[steady, rare, constant], 2000)).reach(5).tolist() == [10, 7, 1]


def test_hindsight_goals_come_in_their_shares():
    paths = counting()
    goals = Hindsight(paths, "goal", current=0.2, anywhere=0.3, discount=0.5)
    columns = drawn([0, 30] * 5000, goals, Ahead(paths, "subgoal", 2, until="goal"))
    goal, reached, subgoal = (columns[name][::2] for name in ("goal", "goal_reached", "subgoal"))
    shares = [np.mean(goal == each) for each in (0, 1, 2, 3, 131)]
    assert shares == pytest.approx([0.2, 0.25, 0.125, 0.0625, 0.3], abs=0.02)
    assert np.array_equal(reached, goal == 0)
    assert np.array_equal(subgoal, goal.clip(max=2))


@pytest.mark.parametrize(("discount", "shares"), [(None, [0.25] * 4), (0.0, [1, 0, 0, 0]), (1.0, [0, 0, 0, 1])])
def test_a_later_goal_stays_in_its_episode(discount, shares):
    goal = drawn([16] * 4000, Hindsight(counting(), "goal", discount=discount))["goal"]
    assert [np.mean(goal == each) for each in (117, 118, 119, 120)] == pytest.approx(shares, abs=0.025)


def updated(algorithm, states, numbers=(), **settings):
    """A model, the steps of one update, and its columns: random `states`, and `numbers` below their bounds."""
    model, batch = built(algorithm, **settings)
    if hasattr(model, "reach"):
        model.reach += torch.rand(OBSERVATIONS)
    extra = {name: torch.randn(1, ROWS, OBSERVATIONS) for name in states}
    extra |= {name: torch.randint(bound, (1, ROWS)).float() for name, bound in dict(numbers).items()}
    batch = replace(batch, extra=extra)
    named = extra | {"state": batch.observation, "next": batch.next_observation, "action": batch.action}
    columns = {name: column[0].double().numpy() for name, column in (named | {"noise": batch.noise}).items()}
    return model, Recorder(model, batch), columns


def expectile(error, share):
    return np.abs(share - (error < 0)) * error**2


def log_softmax(x):
    return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)


def acted(model, state, goal):
    return model.act_towards(*(torch.tensor(each, dtype=torch.float32)[None] for each in (state, goal)))


class Compass:
    """Compass POR's parts, one state at a time."""

    def __init__(self, **settings):
        settings |= {"goals": 5, "wavelengths": (4.0, 9.0), "discount": 0.8}
        self.model, self.step, self.columns = updated(
            "compass-por", ("later", "waypoint", "end"), {"later_steps": 4}, **settings
        )
        self.reach = self.model.reach.double().numpy().ravel()

    def output(self, network, state):
        angles = [2 * np.pi * state / self.reach / length for length in (4, 9)]
        return array(network, np.concatenate([wave(angle) for angle in angles for wave in (np.sin, np.cos)]))

    def distance(self, network, state, goal):
        apart = 2 * (self.output(network, state) - self.output(network, goal))
        return 2 * np.linalg.norm(np.sqrt(apart**2 + 1e-3), 16)

    def guides(self, state):
        output = self.output(self.model.guide, state).reshape(4, -1)
        return log_softmax(output[:, 0]), output[:, 1:].reshape(4, 2, OBSERVATIONS)


def test_compass_por_value():
    compass, expected = Compass(), []
    model, c = compass.model, compass.columns
    for state, later, time in zip(c["state"], c["later"], c["later_steps"] / 3, strict=True):
        whole = np.array([compass.distance(model.value, state, goal) for goal in c["later"][:5]])
        rest = np.array([compass.distance(model.target_value, later, goal) for goal in c["later"][:5]])
        near = compass.distance(model.value, state, later) - time
        expected.append(expectile(whole - time - 0.8**time * rest, 0.93).mean() + expectile(near, 0.93))
    close(compass.step.losses[model.value], expected)
    stepped = [(name, 2e-3, "cosine") for name in ("headings", "guide", "execute")]
    assert compass.step.calls == [("value", 4e-3, "cosine"), *stepped, ("target_value", "value", 0.05)]


def test_compass_por_guides_and_execute_policy():
    compass, expected = Compass(), []
    model, c, reach = compass.model, compass.columns, compass.reach
    headings = model.headings[0].detach().numpy()[0, 0]
    for row, state in enumerate(c["state"]):
        start = state + 0.15 * reach * c["noise"][row, :OBSERVATIONS]
        path = (np.array([c["waypoint"][row], c["end"][row]]) - start) / reach
        moving = min(1, np.mean(((c["end"][row] - state) / reach) ** 2)) ** 2
        gaps = np.linalg.norm(headings - path[1], axis=1)
        log_share, proposed = (each[gaps.argmin()] for each in compass.guides(start))
        guide = (np.sqrt(np.sum((proposed - path) ** 2) + 1e-3) - 0.3 * log_share) / (np.exp(log_share) + 0.01)
        offset = (c["later"][row] - state) / reach
        speed = min(2, np.mean((offset * 3 / max(1, c["later_steps"][row])) ** 2))
        error = np.mean((array(model.execute, state, offset) - c["action"][row]) ** 2)
        expected.append((moving * gaps.min() ** 2, moving * guide, speed * error))
    for network, losses in zip((model.headings, model.guide, model.execute), np.transpose(expected), strict=True):
        close(compass.step.losses[network], losses)


def test_compass_por_follows_the_best_known_guide_unless_the_goal_is_nearer():
    compass, expected, straight = Compass(temperature=1e-5, least_share=0.2, most_cost=1.6), [], []
    model, c, reach = compass.model, compass.columns, compass.reach
    goals = c["state"] + c["later"] * np.linspace(0.01, 2, ROWS)[:, None]
    for state, goal in zip(c["state"], goals, strict=True):
        left, options = compass.distance(model.value, state, goal), []
        for log_share, (waypoint, end) in zip(*compass.guides(state), strict=True):
            cost = max(1.5, compass.distance(model.value, state, state + end * reach))
            gain = left - compass.distance(model.value, state + end * reach, goal)
            options += [(gain / cost - 2 * max(0, cost - 1.6), cost, waypoint)] if log_share >= np.log(0.2) else []
        _, cost, waypoint = max(options, key=lambda option: option[0])
        straight.append(left < cost)
        expected.append(array(model.execute, state, (goal - state) / reach if left < cost else waypoint).clip(-1, 1))
    assert any(straight) and not all(straight)
    close(acted(model, c["state"], goals), np.array(expected))


def test_hindsight_por():
    model, step, c = updated("hindsight-por", ("goal", "end"), {"goal_steps": 5, "end_steps": 3}, goal_columns=(3, 1))
    state, reach = c["state"], model.reach.double().numpy().ravel()

    def output(network, start, *more):
        return array(network, start, (c["goal"] - start)[:, [3, 1]], *more)

    onwards = output(model.target_value, c["end"]) - c["end_steps"] / 2
    advantage = np.where(c["goal_steps"] <= c["end_steps"], -c["goal_steps"] / 2, onwards) - output(model.value, state)
    close(step.losses[model.value], expectile(advantage, model.expectile))

    def guides(start):
        both = output(model.guide, start, np.zeros((ROWS, 6))).reshape(ROWS, model.guides, -1)
        return log_softmax(both[..., 0]), both[..., 1:]

    slipped, weight = state + 0.05 * reach * c["noise"][:, :OBSERVATIONS] ** 3, np.exp(model.alpha * advantage)
    log_shares, offsets = guides(slipped)
    fits = log_shares - np.abs(offsets - ((c["end"] - slipped) / reach)[:, None]).mean(-1) / 0.03
    close(step.losses[model.guide], -0.03 * weight * np.logaddexp.reduce(fits, axis=1))
    action = array(model.execute, slipped, (c["end"] - state) / reach)
    close(step.losses[model.execute], weight * ((action - c["action"]) ** 2).mean(1))
    log_shares, offsets = guides(state)
    values = np.transpose([output(model.value, state + offsets[:, guide] * reach) for guide in range(model.guides)])
    chosen = np.einsum("rg,rgc->rc", np.exp(log_softmax(log_shares + values / model.temperature)), offsets)
    close(acted(model, state, c["goal"]), array(model.execute, state, chosen).clip(-1, 1))


def test_an_angle_is_found_in_any_unit_and_taken_four_times():
    angle, other = np.random.default_rng(0).uniform(-np.pi, np.pi, (2, 2000))
    states = torch.tensor(np.c_[other, 3 * np.cos(angle) + 1, np.sin(angle) / 2, 0 * other], dtype=torch.float32)
    harmonics = Harmonics(Blueprint([0], toy.unit_spaces(4, 1)))
    harmonics.calibrate(states)
    expected = np.zeros((2000, 6))
    expected[:, 1], expected[:, 4] = np.cos(4 * angle), np.sin(4 * angle)
    np.testing.assert_allclose(harmonics(states[None])[0], expected, atol=1e-3)


def test_gcbc():
    model, step, c = updated("gcbc", ["goal"])
    close(step.losses[model.actor], ((np.tanh(array(model.actor, c["state"], c["goal"])) - c["action"]) ** 2).mean(1))


def test_hiql():
    model, step, c = updated("hiql", ("value_goal", "goal", "subgoal", "towards_goal"), {"value_goal_reached": 2})
    state, reached = c["state"], c["value_goal_reached"]

    def of_length_2(code):
        return 2 * code / np.linalg.norm(code, axis=1, keepdims=True)

    def code(start, goal, value=model.value):
        return of_length_2(array(value.encoder, start, goal))

    def twins(start, goal, value=model.value):
        return np.array([array(value.twins, start, code(start, goal, value), member=member) for member in (0, 1)])

    def weight(later, goal):
        return np.exp(3 * (twins(later, goal) - twins(state, goal)).mean(0)).clip(max=100)

    targets = reached - 1 + 0.99 * (1 - reached) * twins(c["next"], c["value_goal"], model.target_value)
    side = np.abs(0.7 - (targets.min(0) <= twins(state, c["value_goal"], model.target_value).mean(0)))
    close(step.losses[model.value], side * ((targets - twins(state, c["value_goal"])) ** 2).sum(0))
    proposed = array(model.guide, state, c["goal"])
    miss = ((proposed - code(state, c["towards_goal"])) ** 2).mean(1)
    close(step.losses[model.guide], weight(c["towards_goal"], c["goal"]) * miss)
    error = ((array(model.execute, state, code(state, c["subgoal"])) - c["action"]) ** 2).mean(1)
    close(step.losses[model.execute], weight(c["next"], c["subgoal"]) * error)
    close(acted(model, state, c["goal"]), array(model.execute, state, of_length_2(proposed)).clip(-1, 1))
    assert step.calls == [("execute", 3e-4), ("guide", 3e-4), ("value", 3e-4), ("target_value", "value", 0.005)]


def test_a_random_log_without_rewards_gives_a_policy_for_every_listed_goal(tmp_path):
    np.savez(tmp_path / "log.npz", **{key: each for key, each in toy.log(0, 300).items() if key != "rewards"})
    small = "--model.horizon=3", "--model.waypoint=2", "--model.goals=8", "--data.batch_size=64", "--updates=400"
    scoring = f"--data.env={toy.GOALS_ENV}", "--evaluation.final_episodes=30", "--evaluation.count=1"
    main(toy.fit_arguments(tmp_path / "log.npz", tmp_path / "run", *small, *scoring, config="dualpor_goals"))
    assert json.loads((tmp_path / "run" / "results.json").read_text())["seeds"][0]["score"] >= 90
