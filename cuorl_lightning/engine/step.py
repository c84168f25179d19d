"""What an algorithm's `update` may do."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cuorl_lightning.engine.batch import Batch
from cuorl_lightning.engine.optimiser import Optimisers, trainable
from cuorl_lightning.engine.ranks import mean_over_ranks, ranks
from cuorl_lightning.errors import UserError

Networks = nn.Module | Sequence[nn.Module]


class Step:
    def __init__(self, learner: nn.Module, optimisers: Optimisers, batch: Batch, phase: int) -> None:
        self._names = {network: name for name, network in learner.named_children() if name in optimisers.adams}
        self._optimisers, self._batch = optimisers, batch
        self.phase = phase  # the update's place in the learner's period, from 0

    def minimise(self, networks: Networks, loss: Tensor, rate: float, cosine: bool = False) -> None:
        """One Adam step of a network, or of several, on a loss [seeds, batch]. `cosine` lowers the rate to 0."""
        groups = {network: trainable(network) for network in _listed(networks)}
        per_seed = self._batch.local_mean(loss).squeeze(-1)
        parameters = [parameter for group in groups.values() for parameter in group]
        gradients = torch.autograd.grad(per_seed.sum(), parameters, retain_graph=True, materialize_grads=True)
        *shared, mean_loss = _joined_mean_over_ranks([*gradients, per_seed.detach()])
        for network, group in groups.items():
            own, shared = shared[: len(group)], shared[len(group) :]
            decay = (1 + torch.cos(math.pi * self.progress(network)[:, 0])) / 2 if cosine else 1.0
            self._optimisers[self._names[network]].step(group, own, rate * decay, mean_loss)

    def record(self, name: str, values: Tensor) -> None:
        """Logs the mean and the largest of values [seeds, ...] for each stage, without waiting for the device."""
        self._optimisers.record(name).add(values)

    def progress(self, network: nn.Module) -> Tensor:
        """The network's steps so far, as a share of the planned updates: [seeds, 1]."""
        adam = self._optimisers[self._names[network]]
        return ((adam.steps - adam.first_step) / self._optimisers.planned_updates).unsqueeze(-1)

    @torch.no_grad()
    def track(self, target: nn.Module, network: nn.Module, polyak: float) -> None:
        for slow, fast in zip(target.parameters(), network.parameters(), strict=True):
            slow.add_(polyak * (fast - slow))


class Rehearsal(Step):
    """A step that changes nothing. It finds an update's mistakes, and makes room for its records before tracing."""

    def __init__(self, learner: nn.Module, optimisers: Optimisers, batch: Batch, phase: int) -> None:
        super().__init__(learner, optimisers, batch, phase)
        self.stepped: set[str] = set()

    def minimise(self, networks: Networks, loss: Tensor, rate: float, cosine: bool = False) -> None:
        for network in _listed(networks):
            if network not in self._names:
                raise UserError(
                    f"step.minimise takes trainable attributes of the algorithm: {[*self._names.values()]}."
                )
            if loss.shape != self._batch.reward.shape:
                raise UserError(f"The loss of {self._names[network]} must be [seeds, batch], not {[*loss.shape]}.")
            self.stepped.add(self._names[network])

    def record(self, name: str, values: Tensor) -> None:
        if "." in name or values.ndim < 2 or len(values) != len(self._batch.reward):
            raise UserError(f"step.record takes a name without dots and [seeds, ...], not {name} {[*values.shape]}.")
        self._optimisers.record(name)

    def track(self, target: nn.Module, network: nn.Module, polyak: float) -> None:
        pass


def _listed(networks: Networks) -> Sequence[nn.Module]:
    return [networks] if isinstance(networks, nn.Module) else networks


def _joined_mean_over_ranks(tensors: list[Tensor]) -> list[Tensor]:
    if ranks() == 1:
        return tensors
    joined = mean_over_ranks(torch.cat([tensor.flatten() for tensor in tensors]))
    parts = joined.split([tensor.numel() for tensor in tensors])
    return [part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True)]
