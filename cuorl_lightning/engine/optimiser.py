"""Adam for packed seeds. All of its state is in tensors, so schedules advance inside a compiled or captured graph."""

import math

import torch
from torch import Tensor, nn

from cuorl_lightning.engine.batch import Batch
from cuorl_lightning.engine.ranks import mean_over_ranks, ranks

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def trainable(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


class Adam(nn.Module):
    steps: Tensor
    loss_sum: Tensor
    loss_count: Tensor

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        super().__init__()
        for index, parameter in enumerate(parameters):
            self.register_buffer(f"mean_{index}", torch.zeros_like(parameter))
            self.register_buffer(f"square_{index}", torch.zeros_like(parameter))
        seeds = len(parameters[0])
        self.register_buffer("steps", torch.zeros(seeds, dtype=torch.int64))
        self.register_buffer("loss_sum", torch.zeros(seeds))
        self.register_buffer("loss_count", torch.zeros(seeds))

    @torch.no_grad()
    def step(self, parameters: list[nn.Parameter], gradients: list[Tensor], rate: float | Tensor, loss: Tensor) -> None:
        self.loss_sum += loss
        self.loss_count += 1
        self.steps += 1
        unbias1, unbias2 = (-(self.steps * math.log(beta)).expm1() for beta in (BETA1, BETA2))
        # Stacking makes the compiler work these out once, not once per weight.
        factors = torch.stack([rate * unbias2.sqrt() / unbias1, EPSILON * unbias2.sqrt()])
        for index, (parameter, gradient) in enumerate(zip(parameters, gradients, strict=True)):
            size, epsilon = factors.view(2, -1, *[1] * (parameter.ndim - 1))
            mean = self.get_buffer(f"mean_{index}").mul_(BETA1).add_(gradient * (1 - BETA1))
            square = self.get_buffer(f"square_{index}").mul_(BETA2).add_(gradient.square() * (1 - BETA2))
            parameter.sub_(size * mean / (square.sqrt() + epsilon))


class Optimisers(nn.Module):
    """One Adam for each child network of a learner that has trainable parameters."""

    planned_updates: Tensor  # a tensor, so that one compiled graph serves every budget

    def __init__(self, learner: nn.Module, planned_updates: int) -> None:
        super().__init__()
        networks = {name: trainable(network) for name, network in learner.named_children() if trainable(network)}
        self.adams = nn.ModuleDict({name: Adam(parameters) for name, parameters in networks.items()})
        seeds = len(trainable(learner)[0])
        self.register_buffer("planned_updates", torch.full((seeds,), float(planned_updates)))

    def __getitem__(self, name: str) -> Adam:
        adam = self.adams[name]
        assert isinstance(adam, Adam)
        return adam

    def take_mean_losses(self) -> dict[str, Tensor]:
        """Each network's mean loss per seed since the last call."""
        losses = {}
        for name in self.adams:
            adam = self[name]
            if adam.loss_count.any():
                losses[name] = adam.loss_sum / adam.loss_count.clamp(min=1)
            adam.loss_sum.zero_()
            adam.loss_count.zero_()
        return losses


class Step:
    """What an algorithm's `update` may do to its networks."""

    def __init__(self, learner: nn.Module, optimisers: Optimisers, batch: Batch, phase: int) -> None:
        self._names = {network: name for name, network in learner.named_children()}
        self._optimisers, self._batch = optimisers, batch
        self.phase = phase  # the update's place in the learner's period, from 0

    def minimise(self, network: nn.Module, loss: Tensor, rate: float, cosine: bool = False) -> None:
        """One Adam step on a per-sample loss [seeds, batch]. `cosine` lowers the rate to 0 over the run."""
        adam, parameters = self._optimisers[self._names[network]], trainable(network)
        per_seed = self._batch.local_mean(loss).squeeze(-1)
        gradients = torch.autograd.grad(per_seed.sum(), parameters, retain_graph=True, materialize_grads=True)
        *gradients_over_ranks, mean_loss = _joined_mean_over_ranks([*gradients, per_seed.detach()])
        decay = (1 + torch.cos(math.pi * self.progress(network)[:, 0])) / 2 if cosine else 1.0
        adam.step(parameters, gradients_over_ranks, rate * decay, mean_loss)

    def progress(self, network: nn.Module) -> Tensor:
        """The network's steps so far, as a share of the planned updates: [seeds, 1]."""
        return (self._optimisers[self._names[network]].steps / self._optimisers.planned_updates).unsqueeze(-1)

    @torch.no_grad()
    def track(self, target: nn.Module, network: nn.Module, polyak: float) -> None:
        for slow, fast in zip(target.parameters(), network.parameters(), strict=True):
            slow.add_(polyak * (fast - slow))


def _joined_mean_over_ranks(tensors: list[Tensor]) -> list[Tensor]:
    if ranks() == 1:
        return tensors
    joined = mean_over_ranks(torch.cat([tensor.flatten() for tensor in tensors]))
    parts = joined.split([tensor.numel() for tensor in tensors])
    return [part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True)]
