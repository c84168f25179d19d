"""TorchRL's losses under torch.compile, in a bare loop with the data on the device."""

import time
from collections.abc import Callable
from functools import cache

import torch
from tensordict import TensorDict
from tensordict.nn import NormalParamExtractor, TensorDictModule
from torch import nn
from torchrl.modules import MLP, ProbabilisticActor, TanhNormal, ValueOperator
from torchrl.objectives import CQLLoss, IQLLoss, SoftUpdate, TD3BCLoss

from speed.workload import ACTIONS, HIDDEN, OBSERVATIONS, arrays

ALGORITHMS = ("td3bc", "iql", "cql")


def rate(algorithm: str, batch_size: int, updates: int, device: str) -> float:
    update = _updater(algorithm, batch_size, device)
    started = time.perf_counter()
    for index in range(updates):
        update(index)
    if device == "cuda":
        torch.cuda.synchronize()
    return updates / (time.perf_counter() - started)


def _loss(algorithm: str) -> nn.Module:
    def network(inputs: int, outputs: int) -> nn.Module:
        return MLP(inputs, outputs, num_cells=HIDDEN, activation_class=nn.ReLU)

    critic = ValueOperator(network(OBSERVATIONS + ACTIONS, 1), in_keys=["observation", "action"])
    if algorithm == "td3bc":
        actor = TensorDictModule(nn.Sequential(network(OBSERVATIONS, ACTIONS), nn.Tanh()), ["observation"], ["action"])
        return TD3BCLoss(actor, critic, bounds=(-1, 1), loss_function="l2")
    head = nn.Sequential(network(OBSERVATIONS, 2 * ACTIONS), NormalParamExtractor())
    module = TensorDictModule(head, ["observation"], ["loc", "scale"])
    actor = ProbabilisticActor(module, ["loc", "scale"], distribution_class=TanhNormal)
    if algorithm == "iql":
        return IQLLoss(actor, critic, ValueOperator(network(OBSERVATIONS, 1)), loss_function="l2")
    return CQLLoss(actor, critic, loss_function="l2", target_entropy=-ACTIONS)


@cache
def _updater(algorithm: str, batch_size: int, device: str) -> Callable[[int], None]:
    data = {key: torch.tensor(column, device=device) for key, column in arrays(100_000).items()}
    ended = data["terminals"][:, None]
    following = {"observation": data["next_observations"], "reward": data["rewards"][:, None]}
    columns = {"observation": data["observations"], "action": data["actions"]}
    table = TensorDict(columns | {"next": following | {"done": ended, "terminated": ended}}, [len(ended)])
    loss = _loss(algorithm).to(device)
    loss.make_value_estimator(gamma=0.99)
    targets, adam = SoftUpdate(loss, tau=0.005), torch.optim.Adam(loss.parameters(), 3e-4, fused=True)

    torch.compiler.reset()  # every updater shares this code, and past eight variants it would run uncompiled

    @torch.compile
    def total(batch: TensorDict, with_actor: bool) -> torch.Tensor:
        if algorithm == "td3bc":
            return loss.qvalue_loss(batch)[0] + (loss.actor_loss(batch)[0] if with_actor else 0)
        return sum(value for name, value in loss(batch).items() if name.startswith("loss_"))

    def update(index: int) -> None:
        with_actor = algorithm != "td3bc" or index % 2 == 1
        total(table[torch.randint(len(table), (batch_size,), device=device)], with_actor).backward()
        adam.step()
        adam.zero_grad()
        if with_actor:
            targets.step()

    for index in range(6):
        update(index)
    return update
