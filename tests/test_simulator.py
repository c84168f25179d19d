"""The learned simulator, on plants whose true values can be worked out beside it."""

import csv
import json
from itertools import pairwise

import numpy as np
import pytest
import torch

from cuorl_lightning import Policy, from_arrays, sources
from cuorl_lightning.cli import main
from cuorl_lightning.errors import UserError
from cuorl_lightning.policy import Agent
from cuorl_lightning.simulator import Simulator, simulator
from cuorl_lightning.spaces import Spaces
from tests import toy

READING = {
    "columns": {"time": "t", "observation": ["pv", '"sp" - "pv"'], "action": "op"},
    "reward": '-abs("sp" - "next.pv")',
}


class Rule(Agent):
    """A function of the raw observation, as a policy."""

    rule: object = None

    def build(self, blueprint):
        self.action = blueprint.spaces.action

    def act(self, observation):
        return self.action.scaled(self.rule(observation))


def policy_of(data, rule):
    spaces = Spaces.of(data, normalise_observations=False)
    weights = {f"action.{name}": tensor for name, tensor in spaces.action.state_dict().items()}
    return Policy(Rule, {"rule": rule}, weights, spaces)


def run_loop(gain, steps=4000, seed=0, dither=0.0):
    """A lag under proportional control. Every other hundred rows are in MAN, with twice the dither."""
    rng, pv, sp = np.random.default_rng(seed), 0.0, 0.0
    for step in range(steps):
        sp, manual = rng.uniform(-1, 1) if rng.random() < 0.04 else sp, step // 100 % 2
        op = np.clip(pv + gain * (sp - pv) + rng.normal() * dither * (1 + manual), -4, 4)
        yield {"t": 10 * step, "pv": pv, "sp": sp, "op": op, "mode": "MAN" if manual else "AUTO"}
        pv += 0.2 * (op - pv) + rng.normal(0, 0.02)


def true_value(gain):
    rows = list(run_loop(gain, 20_000, seed=1))
    return -np.mean([abs(row["sp"] - after["pv"]) for row, after in pairwise(rows)])


def controller(gain):
    return lambda seen: seen[..., :1] + gain * seen[..., 1:]


def write_log(path, rows):
    rows = list(rows)
    with path.open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="module")
def loop_file(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("loop") / "loop.csv", run_loop(1.0, dither=0.4))


@pytest.fixture
def full_length(monkeypatch):
    monkeypatch.setattr(simulator, "MOST_UPDATES", 300)


def test_verdicts_on_a_loop_whose_set_point_no_observation_holds(loop_file, full_length):
    data = sources.load(loop_file, **READING)
    learned = Simulator(data)
    assert dict(zip(learned.record.names, learned.check.replayed.tolist(), strict=True)) == {"pv": False, "sp": True}
    for gain, expected in ((2.0, "better"), (0.3, "worse")):
        verdict = learned.verdict(policy_of(data, controller(gain)))
        assert (verdict.verdict, verdict.unit) == (expected, "step"), verdict
        assert verdict.estimated_low < true_value(gain) < verdict.estimated_high
    assert verdict.logged_value == pytest.approx(data.rewards.mean(), rel=0.01)
    runaway = learned.verdict(policy_of(data, lambda seen: 4 + 0 * seen[..., :1]))
    assert runaway.verdict == "cannot tell" and "leaves the data" in runaway.reason


def test_the_baseline_limits_the_logs_value_and_survives_a_mix(loop_file):
    data = sources.load([loop_file, f"{loop_file}@3000"], **READING, baseline="mode = 'AUTO'")
    automatic = np.tile(np.arange(len(data) // 2) // 100 % 2 == 0, 2)
    assert (data.baseline == automatic).all() and data.tags["sp"].shape == (len(data), 2)
    verdict = Simulator(data).verdict(policy_of(data, controller(1.0)), every=20)
    assert verdict.logged_value == pytest.approx(data.rewards[automatic].mean(), rel=0.01)
    assert verdict.logged_value > 0.95 * data.rewards.mean()
    with pytest.raises(UserError, match=r"No row.*baseline"):
        sources.load(loop_file, **READING, baseline="mode = 'CAS'")


def test_an_episodes_value_in_any_unit(full_length):
    log, values = toy.log(30, 90), []
    for factor, offset in ((1, 0), (1000, 5)):
        data = from_arrays(**log | {"rewards": factor * log["rewards"] + offset})
        verdict = Simulator(data).verdict(policy_of(data, lambda seen: (-10 * seen).clamp(-2, 2)))
        assert (verdict.verdict, verdict.unit) == ("better", "episode")
        values.append((verdict.estimated_value - toy.STEPS * offset) / factor)
    assert values == pytest.approx([toy.mean_return(toy.optimal, 400)] * 2, abs=0.5)


def test_a_fall_ends_the_episode(full_length):
    """A step pays 1 until the point passes 1, so a speed v is worth about 1 / v steps."""
    rng, rows = np.random.default_rng(0), []
    for episode in range(150):
        place, usual = 0.0, rng.uniform(0.03, 0.2)
        while place <= 1:
            speed = usual + rng.uniform(-0.02, 0.02)
            rows.append(([place], [speed], 1.0, [place + speed], place + speed > 1, episode))
            place += speed
    names = "observations", "actions", "rewards", "next_observations", "terminated", "episode"
    data = from_arrays(**dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True)))
    learned = Simulator(data)
    values = [learned.verdict(policy_of(data, lambda seen, v=v: v + 0 * seen)).estimated_value for v in (0.06, 0.15)]
    assert values == pytest.approx([17, 7], abs=1.5)


def test_episodes_of_any_length_are_tried_from_their_starts(full_length):
    """Else a slow policy would be spared the way to the origin that the log had to go."""
    log = toy.log(120, 0)
    kept = np.arange(len(log["rewards"])) % toy.STEPS < 6 + log["episode"] % 7
    data = from_arrays(**{name: column[kept] for name, column in log.items()})
    verdict = Simulator(data).verdict(policy_of(data, lambda seen: (-10 * seen).clamp(-1, 1)))
    assert verdict.unit == "episode" and verdict.estimated_value < 1.3 * verdict.logged_value < 0


def test_a_logged_cost_is_learned_and_not_replayed(tmp_path, full_length):
    rows = (row | {"cost": abs(row["op"]), "done": row["t"] == 19_990} for row in run_loop(1, 2000, dither=0.4))
    data = sources.load(write_log(tmp_path / "cost.csv", rows), **READING | {"reward": "-cost"})
    verdict = Simulator(data).verdict(policy_of(data, lambda seen: 0.1 + 0 * seen[..., :1]), every=10)
    assert verdict.unit == "step" and verdict.estimated_value == pytest.approx(-0.1, abs=0.12)


def test_noise_fails_the_check():
    rng = np.random.default_rng(0)
    actions = rng.uniform(-1, 1, (2000, 1))
    data = from_arrays(rng.normal(size=(2000, 2)).cumsum(0), actions, actions[:, 0], episode=np.arange(2000) // 50)
    verdict = Simulator(data).verdict(policy_of(data, lambda seen: torch.ones_like(seen[..., :1])), every=10)
    assert verdict.verdict == "cannot tell" and "check" in verdict.reason


def test_it_is_learned_once_and_again_if_the_cache_is_damaged(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CUORL_CACHE", str(tmp_path))
    first, _ = Simulator(toy.dataset()), Simulator(toy.dataset())
    assert capsys.readouterr().out.count("Learning") == 1
    [stored] = tmp_path.glob("simulators/*.pt")
    stored.write_bytes(b"cut")
    toy.assert_same(Simulator(toy.dataset()).dynamics.state_dict(), first.dynamics.state_dict())


def test_fit_evaluate_and_report_give_the_verdict(loop_file, tmp_path, capsys):
    reading = [f"--data.columns={json.dumps(READING['columns'])}", f"--data.reward={READING['reward']}"]
    run = tmp_path / "run"
    main(toy.fit_arguments(loop_file, run, *reading, "--data.env=none", "--data.history=2", "--evaluation.count=2"))
    [row] = json.loads((run / "results.json").read_text())["seeds"]
    assert f"seed 0: {row['verdict']}" in capsys.readouterr().out and (run / "simulator.png").stat().st_size
    assert len(row["curves"]["estimated_value"]) == 2

    def evaluated(*more):
        main(["evaluate", str(run), "--json", *more])
        return json.loads(capsys.readouterr().out)["seeds"][0]

    assert evaluated().items() <= row.items()
    later = write_log(tmp_path / "later.csv", (dict(reversed(each.items())) for each in run_loop(4, 2000, 3, 0.1)))
    assert evaluated(f"--data.source={later}", "--baseline=mode = 'AUTO'")["logged_value"] > row["logged_value"] / 2
    main(["report", str(run), f"--output={tmp_path / 'report'}"])
    assert f"1 {row['verdict']}" in (text := capsys.readouterr().out) and "per step, the log" in text
