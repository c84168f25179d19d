"""The CUDA path. `make gpu` runs these and the benchmark."""

import gc

import pytest
import torch

from cuorl_lightning.callbacks import Evaluation, Results
from cuorl_lightning.engine import Engine
from tests.test_contract import OTHER_FORMS, SaveAfterTwoStages, in_form
from tests.toy import ALGORITHMS, CURRICULA, ENV, assert_same, block_of, make, train

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


def on_gpu(algorithm, curriculum=None, compiled=True, **options):
    """Each stage is one block, so the first warms up, the second is captured and the others are replayed."""
    model = make(algorithm, seeds=(0, 1), updates=24, compiled=compiled)
    return train(model, curriculum, stages=6, trainer={"accelerator": "cuda"}, **options)


@pytest.mark.parametrize(
    ("algorithm", "curriculum"), [*((name, None) for name in ALGORITHMS), *(("td3bc", name) for name in CURRICULA)]
)
def test_replay_equals_eager_across_stages(algorithm, curriculum, monkeypatch):
    """Equal weights also show that each replay got new rows and new noise."""
    replayed = on_gpu(algorithm, curriculum)
    assert len(replayed._engine._cuda_graphs) == 1
    monkeypatch.setattr(Engine, "_replay", lambda self, block, phase: self._run_lane(block, phase, 0))
    assert_same(replayed.state_dict(), on_gpu(algorithm, curriculum, compiled=False).state_dict(), 1e-3)


@pytest.mark.parametrize(("algorithm", "form"), OTHER_FORMS)
def test_discrete_and_online_replay_equals_eager(algorithm, form, monkeypatch):
    options = {"trainer": {"accelerator": "cuda"}, "seeds": (0, 1)}
    replayed = in_form(algorithm, form, compiled=True, **options)
    monkeypatch.setattr(Engine, "_replay", lambda self, block, phase: self._run_lane(block, phase, 0))
    assert_same(replayed.state_dict(), in_form(algorithm, form, **options).state_dict(), 1e-3)


def test_the_schedule_advances_under_replay():
    model = on_gpu("iql")
    assert model.optimisers["actor"].steps.tolist() == [24, 24]
    model.to("cuda")
    engine, block = Engine(model), block_of(model, torch.zeros(1, 2, 32, dtype=torch.int64, device="cuda"))
    for steps, moves in ((0, True), (0, True), (0, True), (24, False)):  # the cosine has reached 0 at 24
        model.optimisers["actor"].steps.fill_(steps)
        before = model.actor.log_std.clone()
        engine.run(block, 0)
        assert torch.equal(before, model.actor.log_std) != moves


def test_resume(tmp_path):
    whole = on_gpu("td3bc", "cuorl", callbacks=[SaveAfterTwoStages(tmp_path / "early.ckpt")])
    assert_same(whole.state_dict(), on_gpu("td3bc", "cuorl", ckpt_path=tmp_path / "early.ckpt").state_dict(), 1e-5)


@pytest.mark.parametrize("env", [ENV, None])
def test_a_run_delivers_a_policy(env, tmp_path):
    model = on_gpu("dual-por", callbacks=[Evaluation(), Results(tmp_path)], env=env)
    assert len(model.journal.curves[1]["score" if env else "action_distance"]) == 6
    assert (tmp_path / "policies" / "seed_1.pt").exists()


def test_a_second_fit_survives_the_collection_of_the_first():
    threshold = gc.get_threshold()
    gc.set_threshold(1)
    try:
        first, second = (dict(on_gpu("bc").state_dict()) for _ in range(2))
    finally:
        gc.set_threshold(*threshold)
    assert_same(first, second, 1e-5)
