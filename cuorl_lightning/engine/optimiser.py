"""Adam for packed seeds. All of its state is in tensors, so schedules advance inside a compiled or captured graph."""

import math

import torch
from torch import Tensor, nn

from cuorl_lightning.errors import UserError

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
NEGLIGIBLE = 1e-32


def trainable(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


class Adam(nn.Module):
    steps: Tensor
    first_step: Tensor  # of the present schedule
    loss_sum: Tensor
    loss_count: Tensor

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        super().__init__()
        for index, parameter in enumerate(parameters):
            self.register_buffer(f"mean_{index}", torch.zeros_like(parameter))
            self.register_buffer(f"square_{index}", torch.zeros_like(parameter))
        seeds = len(parameters[0])
        self.register_buffer("steps", torch.zeros(seeds, dtype=torch.int64))
        self.register_buffer("first_step", torch.zeros(seeds, dtype=torch.int64))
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
            mean = _follow(self.get_buffer(f"mean_{index}"), gradient, BETA1)
            square = _follow(self.get_buffer(f"square_{index}"), gradient.square(), BETA2)
            parameter.sub_(size * mean / (square.sqrt() + epsilon))


def _follow(moment: Tensor, value: Tensor, beta: float) -> Tensor:
    """A dead unit's moments would decay into subnormal numbers and stay there, and CPUs are slow with those."""
    moved = moment * beta + value * (1 - beta)
    return moment.copy_(moved.masked_fill(moved.abs() < NEGLIGIBLE, 0))


class Record(nn.Module):
    """Each seed's mean and largest value of one quantity. Each stage empties it, so checkpoints leave it out."""

    total: Tensor
    count: Tensor
    largest: Tensor

    def __init__(self, like: Tensor) -> None:
        super().__init__()
        for name, start in (("total", 0.0), ("count", 0.0), ("largest", -math.inf)):
            self.register_buffer(name, torch.full_like(like, start), persistent=False)

    @torch.no_grad()
    def add(self, values: Tensor) -> None:
        self.total += values.flatten(1).mean(1)
        self.count += 1
        self.largest.copy_(self.largest.maximum(values.flatten(1).amax(1)))

    def take(self) -> dict[str, Tensor]:
        readings = {"mean": self.total / self.count, "max": self.largest.clone()} if self.count.any() else {}
        self.total.zero_()
        self.count.zero_()
        self.largest.fill_(-math.inf)
        return readings


class Optimisers(nn.Module):
    """One Adam for each child network of a learner that has trainable parameters, and what its updates record."""

    planned_updates: Tensor  # a tensor, so that one compiled graph serves every budget

    def __init__(self, learner: nn.Module, seeds: int, planned_updates: int) -> None:
        super().__init__()
        _require_seed_axis(learner, seeds)
        networks = {name: trainable(network) for name, network in learner.named_children() if trainable(network)}
        self.adams = nn.ModuleDict({name: Adam(parameters) for name, parameters in networks.items()})
        self.records = nn.ModuleDict()
        self.register_buffer("planned_updates", torch.full((seeds,), float(planned_updates)))

    def __getitem__(self, name: str) -> Adam:
        adam = self.adams[name]
        assert isinstance(adam, Adam)
        return adam

    def restart_schedules(self, updates: int) -> None:
        """Schedules begin again, to end after so many more updates. Adam's moments stay."""
        self.planned_updates.fill_(updates)
        for name in self.adams:
            self[name].first_step.copy_(self[name].steps)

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

    def record(self, name: str) -> Record:
        """The quantity of that name, which starts empty on first use."""
        key = f"of_{name}"  # a bare name could be one of a module's own attributes
        if key not in self.records:
            self.records[key] = Record(self.planned_updates)
        record = self.records[key]
        assert isinstance(record, Record)
        return record

    def take_records(self) -> dict[str, Tensor]:
        """The mean and the largest value per seed of each recorded quantity, since the last call."""
        names = [key.removeprefix("of_") for key in self.records]
        return {f"{name}/{kind}": value for name in names for kind, value in self.record(name).take().items()}


def _require_seed_axis(learner: nn.Module, seeds: int) -> None:
    for name, parameter in learner.named_parameters():
        path = name.rpartition(".")[0]
        owner = learner.get_submodule(path)
        is_torch_layer = type(owner).__module__.startswith("torch.nn.") and "container" not in type(owner).__module__
        if is_torch_layer or parameter.shape[:1] != (seeds,):
            raise UserError(
                f"{type(learner).__name__}.{name} has no seed axis, so all seeds would share it. "
                "Use the layers of cuorl_lightning.networks, or make weights with blueprint.uniform."
            )
        if parameter.requires_grad and not path:
            raise UserError(f"{type(learner).__name__}.{name} is in no network, so nothing can step it.")
