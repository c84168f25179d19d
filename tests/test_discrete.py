"""Discrete actions, from the file to the export."""

import json

import gymnasium as gym
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from tensordict.nn import TensorDictModule
from torch.distributions import OneHotCategorical
from torchrl.data import OneHot
from torchrl.modules import ProbabilisticActor, QValueActor
from torchrl.objectives import DiscreteCQLLoss, DiscreteIQLLoss

from cuorl_lightning import Policy, from_arrays
from cuorl_lightning.cli import main
from cuorl_lightning.errors import UserError
from cuorl_lightning.networks import Blueprint
from cuorl_lightning.policy.export import export_policy
from cuorl_lightning.sources import load
from cuorl_lightning.spaces import Choices, Spaces
from tests import toy
from tests.test_losses import OBSERVATIONS, ROWS, Plain, Recorder, as_tensordict, built, close, set_targets

ENV = "tests.test_discrete:Switches-v0"
WORDS = {0: "Down", 1: "hold", 3: "UP"}
PUSH = np.float32([-2, 0, np.nan, 2])
METHODS = {"bc": {}, "iql": {}, "cql": {}}
every_method = pytest.mark.parametrize("algorithm", METHODS)


class Switches(toy.Point):
    """The point, with three settings for each axis, numbered 0, 1 and 3."""

    action_space = gym.spaces.MultiDiscrete([4, 4])

    def step(self, action):
        return super().step(PUSH[action])


gym.register("Switches-v0", Switches, max_episode_steps=toy.STEPS)


def best(position):
    return np.where(np.abs(position) < 0.1, 1, np.where(position > 0, 0, 3))


def table(expert=10, random=30):
    rng, env, rows = np.random.default_rng(0), Switches(), []
    for episode in range(expert + random):
        position, _ = env.reset(seed=episode)
        for _ in range(toy.STEPS):
            action = best(position) if episode < expert else rng.choice(list(WORDS), 2)
            following, reward, *_ = env.step(action)
            rows.append((*position, *action, reward, episode))
            position = following
    return pd.DataFrame(rows, columns=["obs_x", "obs_y", "action_x", "action_y", "reward", "episode"])


def dataset(*sizes):
    frame = table(*sizes)
    return from_arrays(frame[["obs_x", "obs_y"]], frame[["action_x", "action_y"]], frame.reward, episode=frame.episode)


def saved(frame, path):
    frame.to_csv(path, index=False) if path.suffix == ".csv" else frame.to_parquet(path)
    return path


def with_choices(algorithm, **settings):
    _, batch = built("bc")
    spaces = Spaces(toy.unit_spaces(OBSERVATIONS, 1).observation, Choices(torch.tensor([[0.0], [2.0], [3.0]])))
    model = toy.make(algorithm, **settings)
    model.build(Blueprint([0], spaces))
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    batch.action[:] = torch.eye(3)[torch.arange(ROWS) % 3]
    return model, batch


def test_discrete_iql_matches_torchrl():
    model, batch = with_choices("iql")
    head = TensorDictModule(Plain(model.actor), ["observation"], ["logits"])
    actor = ProbabilisticActor(head, ["logits"], distribution_class=OneHotCategorical, spec=OneHot(3))

    def twins(critic):
        return [TensorDictModule(Plain(critic, member), ["observation"], ["state_action_value"]) for member in (0, 1)]

    value = TensorDictModule(Plain(model.value), ["observation"], ["state_value"])
    options = {"action_space": "one_hot", "loss_function": "l2", "temperature": 3.0, "expectile": 0.7}
    loss = DiscreteIQLLoss(actor, twins(model.critic), value, **options)
    set_targets(loss.target_qvalue_network_params, twins(model.target_critic))
    reference, losses = loss(as_tensordict(batch)), Recorder(model, batch).losses
    for network, name in ((model.value, "value"), (model.actor, "actor"), (model.critic, "qvalue")):
        close(losses[network].mean(), reference[f"loss_{name}"])


def test_discrete_cql_matches_torchrl():
    """TorchRL has one critic and no double Q-learning, so here all four networks are alike."""
    model, batch = with_choices("cql", conservatism=2.0)
    for own, target in zip(model.critic.parameters(), model.target_critic.parameters(), strict=True):
        own.data[:, 1] = own.data[:, 0]
        target.data.copy_(own.data)
    actor = QValueActor(Plain(model.critic), in_keys=["observation"], action_space="one_hot")
    loss = DiscreteCQLLoss(actor, action_space="one_hot", loss_function="l2", delay_value=False)
    reference = loss(as_tensordict(batch))
    ours = Recorder(model, batch).losses[model.critic].mean() / 2
    close(ours, 2 * reference["loss_qvalue"] + 2.0 * reference["loss_cql"])  # it halves the squared error


def test_discrete_cql_asks_the_lower_target_about_its_own_choice():
    model, batch = with_choices("cql")
    own, target = (
        torch.stack([Plain(critic, member)(batch.next_observation[0]) for member in (0, 1)])
        for critic in (model.critic, model.target_critic)
    )
    close(model.listed_values(batch)[2], target.amin(0)[torch.arange(ROWS), own.mean(0).argmax(1)])


def test_discrete_bc_is_the_cross_entropy():
    model, batch = with_choices("bc")
    reference = torch.nn.functional.cross_entropy(Plain(model.actor)(batch.observation[0]), batch.action[0])
    close(Recorder(model, batch).losses[model.actor].mean(), reference)


@pytest.mark.parametrize(
    ("algorithm", "curriculum", "expert", "settings"),
    [
        ("bc", "cuorl", 60, {"rate": 1e-2}),
        ("iql", None, 0, {"rate": 1e-2, "temperature": 30, "discount": 0.5, "polyak": 0.05}),
        ("cql", None, 0, {"critic_rate": 1e-2, "conservatism": 0.01, "discount": 0.5, "compiled": True}),
    ],
)
def test_it_learns_and_gives_only_logged_values(algorithm, curriculum, expert, settings):
    model = toy.make(algorithm, updates=600, **settings)
    policy = toy.train(model, curriculum, source=dataset(expert, 200), batch_size=128).policy()
    idle, top = toy.mean_return(np.zeros_like), toy.mean_return(lambda position: PUSH[best(position)])
    assert (toy.mean_return(lambda position: PUSH[policy.act(position).astype(int)]) - idle) / (top - idle) > 0.8
    wild = np.random.default_rng(0).normal(0, 30, (200, 2))
    assert set(policy.act(wild).ravel()) <= set(WORDS)
    probabilities = policy.probabilities(wild)
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    np.testing.assert_array_equal(policy.choices[probabilities.argmax(1)], policy.act(wild))


@every_method
@pytest.mark.parametrize("curriculum", toy.CURRICULA)
def test_a_seed_alone_equals_that_seed_in_a_pack(algorithm, curriculum):
    alone, pack = (toy.train(toy.make(algorithm, seeds=each), curriculum, source=dataset()) for each in ((7,), (3, 7)))
    toy.assert_same(alone.snapshot(7)["weights"], pack.snapshot(7)["weights"], 2e-5)


@pytest.mark.parametrize(("algorithm", "history"), [("bc", 0), ("iql", 0), ("cql", 2)])
def test_saved_and_exported_policies_choose_alike_and_carry_the_labels(algorithm, history, tmp_path):
    path = saved(table().replace({"action_y": WORDS}), tmp_path / "log.csv")
    toy.train(toy.make(algorithm), source=path, history=history).policy().save(tmp_path / "policy.pt")
    policy = Policy.load(tmp_path / "policy.pt")
    export_policy(policy, tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    inputs = {"observation": np.random.default_rng(0).normal(0, 3, (50, 2)).astype(np.float32)}
    past = {"last_action": np.float32([[3, 2]] * 50)} if history else {}
    memory = {"memory": np.zeros((50, policy.memory_size), np.float32)} if history else {}
    np.testing.assert_array_equal(session.run(["action"], inputs | past | memory)[0], policy.act(**inputs, **past))
    assert json.loads(session.get_modelmeta().custom_metadata_map["action_labels"]) == [[], ["Down", "hold", "UP"]]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_text_reads_as_its_numbers_whatever_its_case_and_with_a_failed_reading(suffix, tmp_path):
    frame = table().replace({"action_x": WORDS, "action_y": WORDS})
    frame.loc[5, "action_x"], frame.loc[30, "action_y"] = f"\u00a0{frame.action_x[5].swapcase()}", "Bad"
    data = load(saved(frame.astype({"action_y": "category"}), tmp_path / f"log{suffix}"))
    numbers = table().replace({"action_x": {3: 2}, "action_y": {3: 2}}).astype({"action_y": float})
    numbers.loc[30, "action_y"] = np.nan
    np.testing.assert_array_equal(data.actions, load(saved(numbers, tmp_path / "numbers.csv")).actions)
    assert data.discrete and data.action_labels == (("Down", "hold", "UP"),) * 2


def test_a_reward_may_ask_about_a_text_action(tmp_path):
    frame = table().replace({"action_x": WORDS}).drop(columns="reward")
    data = load(saved(frame, tmp_path / "log.csv"), reward="""("action_x" = 'UP')::INT""")
    np.testing.assert_array_equal(data.rewards, data.actions[:, 0] == 2)


@pytest.mark.parametrize("word", ["Bad", "Shutdown"])
def test_amounts_whose_first_readings_failed_stay_amounts(word, tmp_path):
    frame = table(0, 400).drop(columns="action_y").astype({"action_x": object})
    frame["action_x"] = [word] * 1200 + list(np.linspace(0, 1, 3600))
    assert not load(saved(frame.astype({"action_x": str}), tmp_path / "log.parquet")).discrete


def test_a_word_among_numbered_choices_is_one_of_them_and_a_historians_faults_are_not(tmp_path):
    frame = table().replace({"action_x": {0: "OFF"}}).astype({"action_x": str})
    frame.loc[[50, 60, 70, 80], "action_x"] = "#DIV/0!", "Error 17", "Scan Off", "[-11059] No Good Data"
    assert load(saved(frame, tmp_path / "log.csv")).action_labels == (("1", "3", "OFF"), ())
    with pytest.raises(UserError, match="not a plain number"):
        load(saved(frame.assign(action_x=[f"{row} %" for row in frame.index]), tmp_path / "units.csv"))


def test_a_mix_unites_the_texts_of_its_sources(tmp_path):
    frame = table().replace({"action_x": WORDS})
    part = frame.assign(action_x=frame.action_x.replace("Down", "hold"))
    paths = [saved(part, tmp_path / "part.csv"), saved(frame, tmp_path / "all.csv")]
    data, whole = load(paths), load(paths[1])
    assert data.action_labels == whole.action_labels
    np.testing.assert_array_equal(data.actions[: len(whole), 0], whole.actions[:, 0].clip(min=1))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda frame: frame.assign(action_y=frame.obs_x * 2),
            [],
            "amounts in 'action_y' beside choices in 'action_x'",
        ),
        (lambda frame: frame.assign(action_y=frame.obs_x * 2), ["--data.actions=discrete"], "amounts in 'action_y'"),
        (lambda frame: frame, ["--config=td3bc"], "Use --config cql"),
        (lambda frame: frame, ["--data.max_move=1"], "set move_cost"),
        (lambda frame: frame.assign(action_y=frame.action_y + 1), [], "outside"),
        (lambda frame: frame, ["--data.actions=continuous"], "the data has amounts"),
    ],
)
def test_refusals_name_the_cause(change, options, message, tmp_path):
    arguments = toy.fit_arguments(saved(change(table()), tmp_path / "log.csv"), tmp_path / "run", config="bc")
    assert message in toy.refusal(*arguments, f"--data.env={ENV}", *options)


def test_too_many_choices_are_refused():
    with pytest.raises(UserError, match="limit for choices is 1,024"):
        from_arrays(np.arange(9000.0), np.random.default_rng(0).integers(2, size=(9000, 12)), np.ones(9000))


@pytest.mark.parametrize(("config", "env"), [("cuorl_cql", ENV), ("iql", "none")])
def test_presets_train_score_and_report(config, env, tmp_path, capsys):
    path = saved(table(), tmp_path / "log.csv")
    main(["inspect", str(path)])
    assert "action_x: 0, 1, 3" in capsys.readouterr().out
    main(toy.fit_arguments(path, tmp_path / "run", f"--data.env={env}", config=config))
    assert f"{config}: discrete" in capsys.readouterr().out
    main(["evaluate", str(tmp_path / "run"), f"--env={ENV}", "--episodes=2"])
    main(["report", str(tmp_path / "run"), f"--output={tmp_path / 'report'}"])
    assert "seed 0" in capsys.readouterr().out


def test_collect_learns_a_discrete_task_and_its_data_reads_as_discrete(tmp_path):
    small = "--steps=3000", "--checkpoints=2", "--episodes=5", "--hidden=[32]", "--eager"
    main(["collect", "CartPole-v1", f"--output={tmp_path}", *small])
    data = load(tmp_path / "second-half")
    assert data.discrete and data.episode_returns.mean() > 50
    assert load(tmp_path / "second-half").discrete  # from the cache
