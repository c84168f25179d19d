import gc
import math

import pytest
import torch
from torch._inductor import config

from cuorl_lightning.algorithms import BC
from cuorl_lightning.engine import Engine, Learner, Optimisers, compiler, hardware
from cuorl_lightning.engine.optimiser import Adam
from cuorl_lightning.errors import UserError
from cuorl_lightning.networks import MLP, Blueprint
from tests import toy
from tests.toy import assert_same, block_of, make, train


class Regression(Learner):
    def __init__(self):
        super().__init__()
        self.network = MLP(Blueprint([0], toy.unit_spaces(3, 1)), 3, (8,), 1)
        self.optimisers = Optimisers(self, 1, 20)

    def loss(self, observation, reward):
        return (self.network(observation).squeeze(-1) - reward).square()

    def update(self, batch, step):
        step.minimise(self.network, self.loss(batch.observation, batch.reward), 0.01, cosine=True)


def test_adam_and_its_schedule_match_torch():
    torch.manual_seed(0)
    block = dict.fromkeys(
        ("action", "reward", "next_observation", "discount", "has_next", "noise"), torch.randn(20, 1, 16)
    )
    block["observation"] = torch.randn(20, 1, 16, 3)
    ours, theirs = Regression(), Regression()
    Engine(ours, "fp32", compile=False).run(block, 0)
    adam = torch.optim.Adam(theirs.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, 20)
    for observation, reward in zip(block["observation"], block["reward"], strict=True):
        adam.zero_grad()
        theirs.loss(observation, reward).mean().backward()
        adam.step()
        schedule.step()
    assert_same(ours.network.state_dict(), theirs.network.state_dict(), 1e-6)


def test_a_dead_units_moments_reach_zero_without_being_subnormal():
    weight = torch.nn.Parameter(torch.ones(1, 2))
    adam, smallest = Adam([weight]), torch.finfo(torch.float32).tiny
    adam.step([weight], [torch.tensor([[1e-3, 1e-17]])], 0.01, torch.zeros(1))
    for _ in range(1000):
        adam.step([weight], [torch.zeros(1, 2)], 0.01, torch.zeros(1))
        assert not ((adam.mean_0 > 0) & (adam.mean_0 < smallest)).any()
    assert not adam.mean_0.any() and adam.square_0[0, 0] > 0 == adam.square_0[0, 1]


def test_the_actor_and_targets_move_on_every_second_update():
    model = train(make("td3bc", updates=11))
    assert (model.optimisers["critic"].steps.item(), model.optimisers["actor"].steps.item()) == (11, 5)


def test_the_fast_float32_route_keeps_float32_accuracy():
    left, right = torch.randn(2, 2, 256, 256, generator=torch.Generator().manual_seed(0))
    with hardware.fast_float32():
        product = left @ right
    assert (product - left.double() @ right.double()).abs().max() < 1e-3  # bfloat16 would give 0.1
    assert torch.backends.mkldnn.matmul.fp32_precision != "bf16"


def test_bf16_stays_near_fp32_and_keeps_float32_state():
    exact, reduced = (train(make("td3bc", precision=precision)) for precision in ("fp32", "bf16"))
    assert {tensor.dtype for tensor in reduced.snapshot(0)["weights"].values()} == {torch.float32}
    losses = [model.journal.latest("loss/critic")[0] for model in (exact, reduced)]
    assert losses[0] != losses[1] and math.isclose(*losses, rel_tol=0.01)


def test_without_a_compiler_it_says_so_once_and_trains(capsys):
    with config.patch({"cpp.cxx": (None, "no-such-compiler")}):
        model = train(make("bc", compiled=True))
    assert capsys.readouterr().out.count("no C++ compiler was found") == 1
    assert_same(model.state_dict(), train(make("bc")).state_dict())


def test_stages_and_stopped_seeds_cause_no_recompilation(monkeypatch):
    graphs = []
    monkeypatch.setattr(compiler, "compile_graph", lambda graph, *_: graphs.append(graph) or graph)
    model = train(make("td3bc", compiled=True, seeds=(0, 1, 2), updates=30), "cuorl", stages=7)
    assert len(graphs) == model.period
    before = [model.snapshot(seed)["weights"] for seed in model.seeds]
    model._engine.run(block_of(model, torch.zeros(2, 3, 32, dtype=torch.int64)), 0, resting=[1])
    assert_same(before[1], model.snapshot(1)["weights"])
    with pytest.raises(AssertionError):
        assert_same(before[2], model.snapshot(2)["weights"])


def test_a_compiled_update_takes_columns_in_any_order_and_layout():
    models = [train(make("bc", seeds=(0, 1), compiled=True)) for _ in range(2)]
    block = next(models[0].data.replay.blocks([2]))
    models[0]._engine.run(block, 0)
    models[1]._engine.run({name: block[name].mT.contiguous().mT for name in reversed(block)}, 0)
    assert_same(models[0].state_dict(), models[1].state_dict())


class Tower(BC):
    """Two networks on one loss, unless a fault is asked for."""

    fault: str = ""

    def build(self, blueprint):
        self.encoder, self.actor = MLP(blueprint, 2, (8,), 2), MLP(blueprint, 2, (8,), 2)
        if self.fault == "torch layer":
            self.encoder = torch.nn.Linear(2, 1)
        if self.fault == "bare weight":
            self.gain = blueprint.constant(1)

    def update(self, batch, step):
        loss = (self.act(batch.observation) - batch.action).square().mean(-1)
        step.record("reward", batch.reward)
        networks = {"idle": self.actor, "part": self.actor.head}.get(self.fault, [self.encoder, self.actor])
        step.minimise(networks, loss.mean() if self.fault == "reduced" else loss, 0.01)

    def act(self, observation):
        return self.actor(self.encoder(observation))


def test_one_loss_steps_several_networks_as_one_adam_would():
    model = train(Tower(updates=1, compiled=False, precision="fp32"))
    twin, block = Tower(), next(model.data.replay.blocks([1], None, 0, 0))
    twin.build(Blueprint([0], model.data.spaces))
    (twin.act(block["observation"][0]) - block["action"][0]).square().mean().backward()
    torch.optim.Adam(twin.parameters(), 0.01).step()
    assert_same(model.snapshot(0)["weights"], twin.state_dict(), 1e-5)


def test_records_are_each_seeds_mean_and_largest_value():
    model = train(Tower(updates=1, seeds=(0, 1), compiled=False))
    block = next(model.data.replay.blocks([5]))
    model._engine.run(block, 0)
    expected = {"reward/mean": block["reward"].mean((0, 2)), "reward/max": block["reward"].amax((0, 2))}
    assert_same(model.optimisers.take_records(), expected, 1e-6)
    assert not model.optimisers.take_records()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("idle", "Tower.update never steps encoder"),
        ("torch layer", "Tower.encoder.weight has no seed axis"),
        ("bare weight", "Tower.gain is in no network"),
        ("part", "takes trainable attributes"),
        ("reduced", r"must be \[seeds, batch\]"),
    ],
)
def test_an_update_that_cannot_learn_is_refused(fault, message):
    with pytest.raises(UserError, match=message):
        train(Tower(updates=1, fault=fault))


def test_nothing_is_collected_during_a_capture():
    model = train(make("bc"))
    collecting = []
    model._engine._cuda_graphs[0, 1] = lambda *_: collecting.append(gc.isenabled())
    model._engine._replay(next(model.data.replay.blocks([1])), 0)
    assert collecting == [False] and gc.isenabled()
