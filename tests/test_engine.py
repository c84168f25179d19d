import math

import pytest
import torch
from torch._inductor import config

from cuorl_lightning.engine import Engine, Learner, Optimisers, compiler, hardware
from cuorl_lightning.networks import MLP, Blueprint
from tests.toy import assert_same, make, train


class Regression(Learner):
    def __init__(self):
        super().__init__()
        self.network = MLP(Blueprint([0], 3, 1), 3, (8,), 1)
        self.optimisers = Optimisers(self, 20)

    def loss(self, observation, reward):
        return (self.network(observation).squeeze(-1) - reward).square()

    def update(self, batch, step):
        step.minimise(self.network, self.loss(batch.observation, batch.reward), 0.01, cosine=True)


def test_adam_and_its_schedule_match_torch():
    torch.manual_seed(0)
    block = dict.fromkeys(
        ("action", "reward", "next_observation", "alive", "has_next", "noise"), torch.randn(20, 1, 16)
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
    assert {tensor.dtype for tensor in reduced.snapshot(0).values()} == {torch.float32}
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
    before = [model.snapshot(seed) for seed in model.seeds]
    model._engine.run(model._block(torch.zeros(2, 3, 32, dtype=torch.int64)), 0, resting=[1])
    assert_same(before[1], model.snapshot(1))
    with pytest.raises(AssertionError):
        assert_same(before[2], model.snapshot(2))
