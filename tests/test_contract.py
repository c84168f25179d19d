"""What holds for every algorithm and curriculum. Two ranks are covered in test_ddp.py."""

import copy
from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch
from lightning import Callback

from cuorl_lightning import Policy
from cuorl_lightning.algorithms import ValueBased
from cuorl_lightning.curricula import Curriculum, Weighting
from cuorl_lightning.engine import Engine, compiler
from cuorl_lightning.engine.learner import Update
from cuorl_lightning.policy.export import export_policy
from tests import test_discrete, toy
from tests.toy import ALGORITHMS, CASES, act, assert_same, make, train

every_case = pytest.mark.parametrize(("algorithm", "curriculum"), CASES)
every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)
ONLY_TRACED = ("cql", "por", "por-value", "dual-por", "rebrac", "rvs-goal", "gcbc", "hiql")  # compiling takes a while
OTHER_FORMS = [(name, "discrete") for name in test_discrete.METHODS] + [(name, "online") for name in ("td3bc", "cql")]


def in_form(algorithm, form, trainer=None, **settings):
    if form == "discrete":
        return train(make(algorithm, **settings), "weighting", source=test_discrete.dataset(), trainer=trainer)
    return train(make(algorithm, online_steps=12, **settings), env=toy.ENV, trainer=trainer)


@every_case
def test_a_seed_alone_equals_that_seed_in_a_pack(algorithm, curriculum):
    alone = train(make(algorithm, seeds=(7,)), curriculum)
    pack = train(make(algorithm, seeds=(3, 7)), curriculum)
    assert_same(alone.snapshot(7)["weights"], pack.snapshot(7)["weights"], 2e-5)
    assert not np.allclose(act(pack.policy(3), [0.5, 0.5]), act(pack.policy(7), [0.5, 0.5]))


@pytest.mark.parametrize(
    ("algorithm", "curriculum"),
    [(name, "weighting" if name == "td3bc" else None) for name in ALGORITHMS if name not in ONLY_TRACED],
)
def test_compiled_equals_eager(algorithm, curriculum):
    eager, compiled = (train(make(algorithm, seeds=(0, 1), compiled=on), curriculum) for on in (False, True))
    assert compiled._engine.compiled
    assert_same(eager.state_dict(), compiled.state_dict(), 1e-4)


class SaveAfterTwoStages(Callback):
    def __init__(self, path):
        self.path = path

    def on_train_epoch_end(self, trainer, model):
        if trainer.current_epoch == 1:
            trainer.save_checkpoint(self.path)


@every_case
def test_resumed_equals_uninterrupted(algorithm, curriculum, tmp_path):
    path, settings = tmp_path / "half.ckpt", {"seeds": (0, 1), "updates": 14}  # stages of odd length
    whole = train(make(algorithm, **settings), curriculum, callbacks=[SaveAfterTwoStages(path)])
    assert torch.load(path, weights_only=True)["journal"]["updates"] == 7
    resumed = train(make(algorithm, **settings), curriculum, ckpt_path=path)
    assert_same(whole.state_dict(), resumed.state_dict())
    assert whole.journal.curves == resumed.journal.curves


@pytest.mark.parametrize("algorithm", test_discrete.METHODS)
def test_a_discrete_run_resumes_as_if_uninterrupted(algorithm, tmp_path):
    path, data = tmp_path / "half.ckpt", {"source": test_discrete.dataset(), "history": 1}
    whole = train(make(algorithm), "cuorl", callbacks=[SaveAfterTwoStages(path)], **data)
    assert_same(whole.state_dict(), train(make(algorithm), "cuorl", ckpt_path=path, **data).state_dict())


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name not in toy.TAKE_GOALS])
def test_unit_weights_equal_no_curriculum(algorithm):
    assert_same(train(make(algorithm)).state_dict(), train(make(algorithm), Weighting(sharpness=0)).state_dict())


class IgnoreFirstRow(Curriculum):
    def weigh(self, batch, distance):
        return (torch.arange(batch.reward.shape[-1]) > 0).float().expand_as(batch.reward)


def trained_and_block(algorithm, curriculum=None):
    model = train(make(algorithm), curriculum)
    return model, toy.block_of(model, torch.arange(64).view(2, 1, 32))


@every_algorithm
def test_a_row_of_zero_weight_has_no_effect(algorithm):
    model, block = trained_and_block(algorithm, IgnoreFirstRow())
    before, results = copy.deepcopy(model.state_dict()), []
    for spoiled_row in (None, 0, 1):
        columns = {name: column.clone() for name, column in block.items()}
        if spoiled_row is not None:
            for name in ("observation", "action", "reward", "next_observation"):
                columns[name][:, :, spoiled_row] += 0.5
        model.load_state_dict(before)
        Engine(model, "fp32", compile=False).run(columns, 0)
        results.append(copy.deepcopy(model.state_dict()))
    assert_same(results[0], results[1])
    with pytest.raises(AssertionError):
        assert_same(results[0], results[2])


@every_case
def test_an_update_is_one_graph_with_no_host_sync_and_no_random_numbers(algorithm, curriculum):
    """What a CUDA graph needs, as far as a CPU can check."""
    assert_one_graph(*trained_and_block(algorithm, curriculum))


@pytest.mark.parametrize(("algorithm", "form"), OTHER_FORMS)
def test_so_is_a_discrete_or_an_online_update(algorithm, form):
    model = in_form(algorithm, form)
    assert_one_graph(model, model.data.example())


def assert_one_graph(model, block):
    update = Update(model, torch.float32)
    state = dict(update.named_parameters()) | dict(update.named_buffers())
    graph = compiler.trace(update, state, {name: column[0] for name, column in block.items()}, model.period - 1).graph
    tags = {tag for node in graph.nodes for tag in getattr(node.target, "tags", ())}
    banned = {torch.Tag.nondeterministic_seeded, torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    assert torch.Tag.pointwise in tags
    assert not tags & banned
    assert not [node for node in graph.nodes if node.op == "get_attr"], "a constant would be copied from the host"


@every_algorithm
def test_saved_and_exported_policies_act_alike(algorithm, tmp_path):
    policy = train(make(algorithm, seeds=(0, 1))).policy(1)
    observations = np.random.default_rng(0).uniform(-1, 1, (5, 2)).astype(np.float32)
    inputs = [observations, *(goal + 0.5 for goal in toy.goal_for(policy, observations))]
    expected = policy.act(*inputs)
    policy.save(tmp_path / "policy.pt")
    np.testing.assert_array_equal(Policy.load(tmp_path / "policy.pt").act(*inputs), expected)
    export_policy(policy, tmp_path / "policy.onnx")
    named = dict(zip(("observation", "goal"), inputs, strict=False))
    [actions] = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(["action"], named)
    np.testing.assert_allclose(actions, expected, atol=1e-5)
    export_policy(policy, tmp_path / "policy.pt2")
    actions = torch.export.load(tmp_path / "policy.pt2").module()(*map(torch.from_numpy, inputs))
    np.testing.assert_allclose(actions, expected, atol=1e-5)


FAST = {"actor_rate": 3e-3, "critic_rate": 3e-3}
GUIDED = {"value_rate": 3e-3, "policy_rate": 1e-2, "discount": 0.5, "polyak": 0.05}
LESSONS = {  # settings, and expert episodes; the methods that learn values see random actions alone
    "bc": ({"rate": 3e-3}, 300),
    "td3bc": (FAST | {"alpha": 20, "discount": 0.5}, 0),
    "rebrac": (FAST | {"actor_penalty": 0.01, "discount": 0.5}, 0),
    "iql": ({"rate": 1e-2, "temperature": 30, "discount": 0.5, "polyak": 0.05}, 0),
    "cql": (FAST | {"conservatism": 0.01, "discount": 0.5, "actor_rate": 1e-2}, 0),
    "cql-antmaze": (FAST | {"conservatism": 0.01, "discount": 0.5, "actor_rate": 1e-2}, 0),
    "rvs-return": ({"rate": 3e-3}, 150),
    "rvs-goal": ({"rate": 3e-3, "target": (0.0, 0.0)}, 150),
    "por": (GUIDED | {"alpha": 20}, 0),
    "por-value": (GUIDED | {"value_weight": 50, "behaviour_rate": 1e-2}, 0),
    "dual-por": (GUIDED | {"alpha": 20}, 0),
    "waypoint-por": (GUIDED | {"alpha": 20}, 0),
    "grounded-por": (GUIDED, 0),
    "compass-por": ({"policy_rate": 1e-2, "goals": 8}, 0),
    "hindsight-por": ({"rate": 1e-2}, 0),
    "gcbc": ({"rate": 1e-2}, 150),
    "hiql": ({"rate": 3e-3, "discount": 0.8, "polyak": 0.05, "temperature": 5}, 0),
}


@every_algorithm
def test_it_learns(algorithm):
    settings, expert = LESSONS[algorithm]
    model = make(algorithm, updates=800, **settings)
    train(model, source=toy.dataset(expert, 300 - expert), batch_size=128)
    assert_learned(model.policy())


def assert_learned(policy):
    idle, best = toy.mean_return(np.zeros_like), toy.mean_return(toy.optimal)
    assert (toy.mean_return(partial(act, policy)) - idle) / (best - idle) > 0.75


@pytest.mark.parametrize("algorithm", ["td3bc", "iql"])
def test_the_default_path_learns_compiled_in_bf16_with_seeds_in_threads(algorithm, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    settings, _ = LESSONS[algorithm]
    pack, other = (
        train(make(algorithm, updates=800, compiled=True, precision="bf16", seeds=seeds, **settings), **data)
        for data in [{"source": toy.dataset(0, 300), "batch_size": 128}]
        for seeds in ((0, 1), (2, 3, 1))  # three seeds take turns on two threads
    )
    assert pack._engine.compiled and pack._engine._workers == 2
    assert_same(pack.snapshot(1)["weights"], other.snapshot(1)["weights"])
    for seed in pack.seeds:
        assert_learned(pack.policy(seed))


@every_algorithm
def test_it_records_its_imitation_error_and_any_values_and_weights(algorithm):
    model, block = trained_and_block(algorithm)
    model._engine.run(block, 0)
    records = model.optimisers.take_records()
    names = {name.partition("/")[0] for name in records}
    assert "imitation_error" in names
    assert bool(names & {"q", "value"}) == (isinstance(model, ValueBased) or hasattr(model, "value"))
    assert ("weight" in names) == ("por" in algorithm or "iql" in algorithm)
    assert all(records[f"{name}/mean"] < records[f"{name}/max"] for name in names)


@pytest.mark.parametrize("algorithm", [name for name, (cls, _) in ALGORITHMS.items() if issubclass(cls, ValueBased)])
def test_every_value_learner_takes_longer_steps(algorithm):
    model = train(make(algorithm, horizon=3, discount=0.5))
    assert toy.block_of(model, torch.tensor([[[0, 10, 11]]]))["discount"].flatten().tolist() == [0.125, 0.25, 0.5]
