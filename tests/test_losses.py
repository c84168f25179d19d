"""Each loss against TorchRL's on the same weights, or against the paper's formula worked in NumPy."""

import math

import numpy as np
import pytest
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.modules import IndependentNormal, ProbabilisticActor, TanhNormal
from torchrl.objectives import CQLLoss, IQLLoss, TD3BCLoss

from cuorl_lightning.engine import Batch
from cuorl_lightning.engine.losses import advantage_weight, huber_loss
from cuorl_lightning.networks import Blueprint
from tests import toy
from tests.toy import make

ROWS, OBSERVATIONS, ACTIONS = 24, 4, 3


def built(algorithm, **settings):
    """A model whose targets and spreads differ from their starting values, and a batch for it."""
    torch.manual_seed(0)
    model = make(algorithm, **settings)
    model.build(Blueprint([0], toy.unit_spaces(OBSERVATIONS, ACTIONS)))
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    batch = Batch(
        observation=torch.randn(1, ROWS, OBSERVATIONS),
        action=torch.rand(1, ROWS, ACTIONS) * 1.8 - 0.9,
        reward=torch.randn(1, ROWS),
        next_observation=torch.randn(1, ROWS, OBSERVATIONS),
        discount=0.99 * (torch.arange(ROWS) % 4 > 0).float()[None],
        has_next=(torch.arange(ROWS) % 8 > 0).float()[None],
        noise=torch.randn(1, ROWS, *model.noise_shape(OBSERVATIONS, ACTIONS)),
    )
    return model, batch


class Recorder:
    """Stands in for the engine through one update, and keeps each network's loss and what was done in which order."""

    def __init__(self, model, batch, progress=1.0, phase=None):
        self.losses, self.calls, self._progress = {}, [], progress
        self.phase = model.period - 1 if phase is None else phase
        self._names = {network: name for name, network in model.named_children()}
        model.update(batch, self)

    def minimise(self, network, loss, rate, cosine=False):
        self.losses[network] = loss
        self.calls.append((self._names[network], rate, *["cosine"] * cosine))

    def track(self, target, network, polyak):
        self.calls.append((self._names[target], self._names[network], polyak))

    def progress(self, network):
        return torch.tensor([[self._progress]])

    def record(self, name, values):
        pass


class Plain(nn.Module):
    """One member of one of our networks, rebuilt from torch's own layers."""

    def __init__(self, network, member=0, then=lambda output: output):
        super().__init__()
        layers, self.then = [], then
        for depth, ours in enumerate([*network.layers, network.head]):
            layer = nn.Linear(*ours.weight.shape[-2:])
            layer.load_state_dict({"weight": ours.weight[0, member].T, "bias": ours.bias[0, member, 0]})
            layers.append(layer)
            if depth < len(network.norms):
                norm = network.norms[depth]
                layers.append(nn.LayerNorm(layer.out_features))
                layers[-1].load_state_dict({"weight": norm.gain[0, member, 0], "bias": norm.bias[0, member, 0]})
            layers.append(nn.ReLU())
        self.layers = nn.Sequential(*layers[:-1])

    def forward(self, *inputs):
        return self.then(self.layers(torch.cat(inputs, -1)))


def array(network, *inputs, member=0):
    output = Plain(network, member)(*(torch.as_tensor(each, dtype=torch.float32) for each in inputs))
    return output.detach().double().numpy().squeeze()


def twins(critic):
    keys = ["observation", "action"], ["state_action_value"]
    return [TensorDictModule(Plain(critic, member), *keys) for member in (0, 1)]


def set_targets(parameters, modules):
    parameters.data.update_(TensorDict.from_modules(*modules).data)


def as_tensordict(batch):
    ended = batch.discount[0, :, None] == 0
    following = {"observation": batch.next_observation[0], "reward": batch.reward[0, :, None]}
    columns = {"observation": batch.observation[0], "action": batch.action[0]}
    return TensorDict(columns | {"next": following | {"done": ended, "terminated": ended}}, [ROWS])


def close(ours, reference):
    np.testing.assert_allclose(ours.detach().squeeze(), torch.as_tensor(reference).detach(), rtol=2e-4, atol=2e-5)


def test_td3bc_matches_torchrl(monkeypatch):
    model, batch = built("td3bc", target_noise=0.4)
    model.target_actor.head.bias.data += 1  # so that some noisy actions leave the range
    actor, target = (
        TensorDictModule(Plain(each, then=torch.tanh), ["observation"], ["action"])
        for each in (model.actor, model.target_actor)
    )
    loss = TD3BCLoss(actor, twins(model.critic), bounds=(-1, 1), policy_noise=0.4, loss_function="l2")
    loss.target_actor_network_params.data.update_(TensorDict.from_module(target).data)
    set_targets(loss.target_qvalue_network_params, twins(model.target_critic))
    monkeypatch.setattr(torch, "randn_like", lambda _: batch.noise[0])
    reference, losses = loss(as_tensordict(batch)), Recorder(model, batch).losses
    close(losses[model.critic].mean(), reference["loss_qvalue"])
    close(losses[model.actor].mean(), reference["loss_actor"])


def test_iql_matches_torchrl():
    model, batch = built("iql")
    scale = model.actor.log_std[0, 0].exp().detach()
    head = Plain(model.actor.mean, then=lambda mean: (mean.tanh(), scale.expand_as(mean)))
    actor = ProbabilisticActor(
        TensorDictModule(head, ["observation"], ["loc", "scale"]),
        ["loc", "scale"],
        distribution_class=IndependentNormal,
    )
    value = TensorDictModule(Plain(model.value), ["observation"], ["state_value"])
    loss = IQLLoss(actor, twins(model.critic), value, loss_function="l2", temperature=3.0, expectile=0.7)
    set_targets(loss.target_qvalue_network_params, twins(model.target_critic))
    reference, losses = loss(as_tensordict(batch)), Recorder(model, batch).losses
    close(losses[model.value].mean(), reference["loss_value"])
    close(losses[model.actor].mean(), reference["loss_actor"])
    close(losses[model.critic].mean(), reference["loss_qvalue"])


def test_tanh_gaussian_matches_torchrl():
    model, batch = built("cql")
    action, log_prob = model.actor.sample(batch.observation, batch.noise[:, :, 0])
    mean, log_std = model.actor(batch.observation)
    close(log_prob, TanhNormal(mean, log_std.exp()).log_prob(action)[0])


@pytest.mark.parametrize("algorithm", ["cql", "cql-antmaze"])
def test_cql_matches_torchrl(algorithm, monkeypatch):
    """TorchRL draws its own actions, so each row gets one noise for every sample, and both sides get it."""
    model, batch = built(algorithm, conservatism=5.0)
    noise = batch.noise[0, :, 0].clone()
    batch.noise[:] = noise[:, None]

    def per_row(like):
        shape = like.shape[:-1]
        return (noise.repeat_interleave(shape.numel() // ROWS, 0)).view(like.shape)

    class FixedNoise(TanhNormal):
        def rsample(self, *_):
            return (self.loc + self.scale * per_row(self.loc)).tanh()

        def rsample_and_log_prob(self, *_):
            return self.rsample(), self.log_prob(self.rsample())

    def split(output):
        mean, log_std = output.chunk(2, -1)
        return mean, log_std.exp()

    head = TensorDictModule(Plain(model.actor.network, then=split), ["observation"], ["loc", "scale"])
    actor = ProbabilisticActor(head, ["loc", "scale"], distribution_class=FixedNoise)
    options = {"num_random": 3, "min_q_weight": 5.0, "max_q_backup": model.max_backup, "deterministic_backup": True}
    weight = model.entropy_weight().item()
    loss = CQLLoss(actor, twins(model.critic), loss_function="l2", target_entropy=-3, alpha_init=weight, **options)
    set_targets(loss.target_qvalue_network_params, twins(model.target_critic))
    monkeypatch.setattr(torch.Tensor, "uniform_", lambda self, *_: torch.erf(per_row(self) / math.sqrt(2)))
    reference = loss(as_tensordict(batch))

    (critic_loss, _, gap), losses = model.critic_loss(batch), Recorder(model, batch).losses
    close((critic_loss - model.penalty(gap).sum(1)).mean(), reference["loss_qvalue"])
    close(5.0 * gap.sum(1).mean(), reference["loss_cql"])
    close(losses[model.actor].mean(), reference["loss_actor"])
    close(losses[model.entropy_weight].mean(), reference["loss_alpha"])


@pytest.mark.parametrize("max_backup", [True, False])
def test_cql_backs_up_clips_and_multiplies_as_corl_does(max_backup):
    """With different noise for each sample, which the comparison with TorchRL cannot have."""
    model, batch = built("cql-antmaze", conservatism=5.0, max_backup=max_backup)
    model.target_critic.layers[0].weight.data[:, :, OBSERVATIONS:] *= 20  # so that the critics disagree on actions
    s, a, r, following, discount, _ = columns(batch)
    noise = batch.noise[0].double().numpy().transpose(1, 0, 2)

    def drawn(states, draws):
        mean, log_std = np.split(array(model.actor.network, states), 2, -1)
        actions = np.tanh(mean + np.exp(log_std) * draws)
        return actions, (-0.5 * draws**2 - log_std - 0.5 * np.log(2 * np.pi) - np.log(1 - actions**2)).sum(-1)

    uniform = np.vectorize(math.erf)(noise[:3] / 2**0.5), np.full((3, ROWS), np.log(0.5**ACTIONS))
    proposals = uniform, drawn(s, noise[3:6]), drawn(following, noise[6:9])
    candidates = proposals[2][0][: 3 if max_backup else 1]
    target = r + discount * np.max([lower_value(model.target_critic, np.c_[following, b]) for b in candidates], 0)
    multiplier, errors, gaps = model.multiplier.log.exp().item(), [], []
    for member in (0, 1):
        logged = array(model.critic, s, a, member=member)
        pairs = [pair for proposal in proposals for pair in zip(*proposal, strict=True)]
        mass = sum(np.exp(array(model.critic, s, b, member=member) - log_density) for b, log_density in pairs)
        errors.append((logged - target) ** 2)
        gaps.append(np.log(mass) - logged)
    model.lowest_gap = np.median(gaps)
    penalties = multiplier * 5 * (np.maximum(gaps, model.lowest_gap) - 0.8)
    losses = Recorder(model, batch).losses
    close(losses[model.critic], np.sum(errors + penalties, 0))
    close(losses[model.multiplier], -penalties.mean(0))
    close(model.act(batch.observation), mode := drawn(s, 0 * noise[0])[0])
    close(model.state_value(batch.observation), lower_value(model.critic, np.c_[s, mode]))


RATES = {"actor_rate": 1, "critic_rate": 2, "polyak": 0.5}
GUIDE_RATES = {"value_rate": 1, "policy_rate": 2, "behaviour_rate": 3, "polyak": 0.5}
CRITIC, TRACK_CRITIC = ("critic", 2), ("target_critic", "critic", 0.5)
TRACK_VALUE, POLICIES = ("target_value", "value", 0.5), [("guide", 2, "cosine"), ("execute", 2, "cosine")]


@pytest.mark.parametrize(
    ("algorithm", "settings", "phase", "calls"),
    [
        ("td3bc", RATES, 0, [CRITIC]),
        ("td3bc", RATES, 1, [CRITIC, ("actor", 1), ("target_actor", "actor", 0.5), TRACK_CRITIC]),
        ("iql", {"rate": 2, "polyak": 0.5}, 0, [("value", 2), ("actor", 2, "cosine"), CRITIC, TRACK_CRITIC]),
        ("cql", RATES, 0, [CRITIC, ("actor", 1), ("entropy_weight", 1), TRACK_CRITIC]),
        ("cql-antmaze", RATES, 0, [CRITIC, ("multiplier", 2), ("actor", 1), ("entropy_weight", 1), TRACK_CRITIC]),
        ("dual-por", GUIDE_RATES, 0, [("value", 1), TRACK_VALUE, *POLICIES]),
        ("por-value", GUIDE_RATES, 0, [("value", 1), TRACK_VALUE, ("behaviour", 3), *POLICIES]),
        ("waypoint-por", GUIDE_RATES, 0, [("value", 1, "cosine"), TRACK_VALUE, *POLICIES]),
    ],
)
def test_networks_step_in_order_each_at_its_own_rate(algorithm, settings, phase, calls):
    assert Recorder(*built(algorithm, **settings), phase=phase).calls == calls


def test_outlying_errors_count_as_in_hubers_loss():
    errors = torch.linspace(-2, 2, 11)
    close(huber_loss(errors, 0.5), 2 * nn.functional.huber_loss(errors, 0 * errors, reduction="none", delta=0.5))
    model, batch = built("td3bc", outlier_error=0.01)
    assert Recorder(model, batch).losses[model.critic].max() < 0.2


def test_weights_are_capped_and_pass_no_gradient():
    weight = advantage_weight(torch.tensor([-1.0, 1.0, 9.0], requires_grad=True), 2)
    close(weight, [math.exp(-2), math.exp(2), 100])
    assert not weight.requires_grad


@pytest.mark.parametrize(("algorithm", "network"), [("iql", "value"), ("td3bc", "actor"), ("cql", "actor")])
def test_a_critics_target_passes_no_gradient(algorithm, network):
    model, batch = built(algorithm)
    Recorder(model, batch).losses[model.critic].sum().backward()
    assert all(parameter.grad is None for parameter in getattr(model, network).parameters())


def columns(batch):
    names = "observation", "action", "reward", "next_observation", "discount", "has_next"
    return (getattr(batch, name)[0].double().numpy() for name in names)


def density(value, mean, log_std):
    std = np.exp(log_std.detach().numpy())
    return np.prod(np.exp(-0.5 * ((value - mean) / std) ** 2) / (std * np.sqrt(2 * np.pi)), -1)


def lower_value(network, states):
    return np.minimum(array(network, states, member=0), array(network, states, member=1))


@pytest.mark.parametrize(("algorithm", "guides", "alpha"), [("por", 1, 10), ("dual-por", 2, 1)])
def test_por_losses_follow_equation_1(algorithm, guides, alpha):
    model, batch = built(algorithm)
    step = Recorder(model, batch)
    s, a, r, following, discount, has_next = columns(batch)
    target = r + discount * lower_value(model.target_value, following)
    errors = [target - array(model.value, s, member=member) for member in (0, 1)]
    close(step.losses[model.value], sum(np.abs(0.9 - (error < 0)) * error**2 for error in errors) / 2)

    weight = np.minimum(np.exp(alpha * (target - lower_value(model.value, s))), 100)
    means, log_stds = [array(model.guide.mean, s, member=i) for i in range(guides)], model.guide.log_std[0]
    likelihood = sum(np.log(density(following, mean, log_std)) for mean, log_std in zip(means, log_stds, strict=True))
    close(step.losses[model.guide], -weight * likelihood * has_next)

    likelihood = np.log(density(a, array(model.execute.mean, s, following), model.execute.log_std[0, 0]))
    close(step.losses[model.execute], -(weight if algorithm == "dual-por" else 1) * likelihood * has_next)


def test_the_value_maximising_guide_starts_after_pretraining():
    model, batch = built("por-value", value_weight=5.0)
    s, _, _, following, _, has_next = columns(batch)
    behaviour = array(model.behaviour.mean, s), model.behaviour.log_std[0, 0]
    early = Recorder(model, batch, progress=0.1)
    close(early.losses[model.behaviour], -np.log(density(following, *behaviour)) * has_next)
    close(
        early.losses[model.guide],
        -np.log(density(following, array(model.guide.mean, s), model.guide.log_std[0, 0])) * has_next,
    )

    late = Recorder(model, batch, progress=0.5)
    goal = array(model.guide.mean, s) + (model.guide.log_std[0, 0].exp() * batch.noise[0, :, 0]).detach().numpy()
    value = lower_value(model.value, goal)
    close(late.losses[model.guide], -5 * value / np.abs(value).mean() - np.log(density(goal, *behaviour)))
    assert not late.losses[model.behaviour].any()


@pytest.mark.parametrize("eta", [0.5, 0.7, 1.0])
def test_dual_por_follows_equation_2(eta):
    model, batch = built("dual-por", eta=eta)
    s = next(columns(batch))
    goals = [array(model.guide.mean, s, member=member) for member in (0, 1)]
    assert not np.allclose(*goals)
    ranked = [sorted(pair, key=lambda goal: lower_value(model.value, goal)) for pair in zip(*goals, strict=True)]
    refined = np.array([eta * better + (1 - eta) * worse for worse, better in ranked])
    close(model.act(batch.observation), array(model.execute.mean, s, refined))


def test_the_maze_form_plans_on_positions_with_offsets_and_a_mixture():
    model, batch = built("waypoint-por", horizon=5, alpha=2.0, position=(3, 1), jitter=0.0, wavelengths=())
    step = Recorder(model, batch)
    s, a, r, following, discount, has_next = columns(batch)
    body, place, later = s[:, [0, 2]], s[:, [3, 1]], following[:, [3, 1]]
    residual = r + discount * lower_value(model.target_value, later) - lower_value(model.value, place)
    offsets = [array(model.guide.mean, place, member=member) for member in (0, 1)]
    mixture = sum(density(later - place, *guide) for guide in zip(offsets, model.guide.log_std[0], strict=True))
    close(step.losses[model.guide], -np.exp(2 * residual / 5) * np.log(mixture) * has_next)

    likelihood = density(a, array(model.execute.mean, body, later - place), model.execute.log_std[0, 0])
    close(step.losses[model.execute], -np.log(likelihood) * has_next)
    first_wins = lower_value(model.value, place + offsets[0]) >= lower_value(model.value, place + offsets[1])
    close(model.act(batch.observation), array(model.execute.mean, body, np.where(first_wins[:, None], *offsets)))


def test_jitter_moves_where_a_guide_starts_and_not_where_it_aims():
    model, batch = built("waypoint-por", position=(3, 1), jitter=0.5, guides=1, alpha=0.0, wavelengths=())
    s, _, _, following, _, has_next = columns(batch)
    start = s[:, [3, 1]] + 0.5 * batch.noise[0, :, 0].numpy()
    likelihood = density(following[:, [3, 1]] - start, array(model.guide.mean, start), model.guide.log_std[0, 0])
    close(Recorder(model, batch).losses[model.guide], -np.log(likelihood) * has_next)


def test_values_and_guides_see_a_sine_and_a_cosine_per_wavelength():
    model, batch = built("waypoint-por", position=(3, 1), wavelengths=(8.0, 3.0), guides=1)
    place = next(columns(batch))[:, [3, 1]]
    waves = np.hstack([wave(2 * np.pi * place / length) for length in (8, 3) for wave in (np.sin, np.cos)])
    close(model.state_value(batch.observation), lower_value(model.value, waves))
    close(model.goal(model.place(batch.observation)), place + array(model.guide.mean, waves))


def test_a_waypoint_is_in_reaches_and_no_farther_than_a_stride():
    model, batch = built("waypoint-por", position=(3, 1), wavelengths=(), guides=1, reach=(2.0, 0.5), stride=0.3)
    s = next(columns(batch))
    offset = array(model.guide.mean, s[:, [3, 1]] / (2, 0.5))
    offset *= np.minimum(1, 0.3 / np.linalg.norm(offset, axis=1, keepdims=True))
    close(model.act(batch.observation), array(model.execute.mean, s[:, [0, 2]], offset))


def test_grounded_guides_answer_for_the_action_that_their_goal_leads_to():
    model, batch = built("grounded-por", state_weight=0.3, blur=0.2, alpha=1.5)
    model.usual_step.fill_(0.5)
    batch.extra.update(following=torch.randn_like(batch.observation), has_following=batch.has_next)
    step, (s, a, r, later, discount, known) = Recorder(model, batch), columns(batch)
    change = (batch.extra["following"][0].numpy() - s) / 0.5
    value = np.mean([array(model.value, s, member=member) for member in (0, 1)], 0)
    residual = r / 3 + discount * lower_value(model.target_value, later) - value
    residual -= residual.mean()
    weight = np.exp(1.5 * residual / np.abs(residual).mean()).clip(max=30)
    proposed = [array(model.guide.mean, s, member=member) for member in (0, 1)]
    action = array(model.execute.mean, s, np.where(np.arange(ROWS)[:, None] < ROWS // 2, *proposed))
    miss = sum(np.square(each - change).mean(1) for each in proposed)
    close(step.losses[model.guide], weight / weight.mean() * (np.square(action - a).mean(1) + 0.3 * miss) * known)
    blurred = array(model.execute.mean, s, change + 0.2 * batch.noise[0].numpy())
    close(step.losses[model.execute], np.square(blurred - a).mean(1) * known)


def test_rebrac_penalises_both_actor_and_target():
    model, batch = built("rebrac", actor_penalty=0.3, critic_penalty=0.2)
    logged_next = torch.rand(1, ROWS, ACTIONS)
    batch.extra.update(next_action=logged_next, has_next_action=(torch.arange(ROWS) % 3 > 0)[None])
    (s, a, r, following, discount, _), known = columns(batch), np.arange(ROWS) % 3 > 0
    noise = np.clip(0.2 * batch.noise[0].numpy(), -0.5, 0.5)
    next_action = np.clip(np.tanh(array(model.target_actor, following)) + noise, -1, 1)
    next_value = lower_value(model.target_critic, np.hstack([following, next_action]))
    target = r + discount * (next_value - 0.2 * known * ((next_action - logged_next[0].numpy()) ** 2).sum(1))
    losses = Recorder(model, batch).losses
    close(losses[model.critic], sum((array(model.critic, s, a, member=i) - target) ** 2 for i in (0, 1)))

    action = np.tanh(array(model.actor, s))
    value = lower_value(model.critic, np.hstack([s, action]))
    close(losses[model.actor], 0.3 * ((action - a) ** 2).sum(1) - value / np.abs(value).mean())


@pytest.mark.parametrize("algorithm", ["bc", "rvs-return"])
def test_imitation_is_a_mean_squared_error(algorithm):
    model, batch = built(algorithm)
    batch.extra["outcome"] = torch.rand(1, ROWS, 1)
    inputs = [batch.observation[0], *([batch.extra["outcome"][0]] if algorithm != "bc" else [])]
    close(
        Recorder(model, batch).losses[model.actor],
        ((np.tanh(array(model.actor, *inputs)) - batch.action[0].numpy()) ** 2).mean(1),
    )
