"""Policies and guides as distributions, and the learned weights that go with them."""

import math
from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from cuorl_lightning.networks.blueprint import Blueprint
from cuorl_lightning.networks.layers import ALL, MLP, Ensemble

LOG_STD_RANGE = (-5, 2)


class Gaussians(nn.Module):
    """Ensemble means with a learned spread that does not depend on the input."""

    def __init__(
        self,
        blueprint: Blueprint,
        inputs: int,
        hidden: Sequence[int],
        outputs: int,
        members: int = 1,
        wavelengths: Sequence[float] = (),
    ) -> None:
        super().__init__()
        self.mean = Ensemble(blueprint, inputs, hidden, outputs, members, wavelengths=wavelengths)
        self.log_std = blueprint.constant(members, 1, outputs)

    def log_prob(self, mean: Tensor, value: Tensor) -> Tensor:
        """The density of value [seeds, batch, outputs] around each member's mean: [seeds, members, batch]."""
        log_std = self.log_std.clamp(*LOG_STD_RANGE)
        return normal_log_prob((value.unsqueeze(1) - mean) * (-log_std).exp(), log_std)

    def sample(self, mean: Tensor, noise: Tensor) -> Tensor:
        return mean + self.log_std.clamp(*LOG_STD_RANGE).exp() * noise


class TanhGaussian(nn.Module):
    """SAC's policy: a Gaussian whose spread depends on the state, squashed into [-1, 1]."""

    def __init__(self, blueprint: Blueprint, hidden: Sequence[int]) -> None:
        super().__init__()
        self.network = MLP(blueprint, blueprint.observation_size, hidden, 2 * blueprint.action_size)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.network(observation).chunk(2, -1)
        return mean, log_std.clamp(-20, 2)

    def mode(self, observation: Tensor) -> Tensor:
        return self(observation)[0].tanh()

    def sample(self, observation: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Actions and log-densities from normal noise, [seeds, batch, actions] or [seeds, batch, n, actions]."""
        mean, log_std = (part.unsqueeze(2) if noise.ndim == 4 else part for part in self(observation))
        unsquashed = mean + log_std.exp() * noise
        return unsquashed.tanh(), normal_log_prob(noise, log_std) - _log_slope(unsquashed)

    def log_prob(self, observation: Tensor, action: Tensor) -> Tensor:
        """An action at a limit counts as just inside it, where the density is finite."""
        (mean, log_std), unsquashed = self(observation), action.clamp(-0.999, 0.999).atanh()
        return normal_log_prob((unsquashed - mean) / log_std.exp(), log_std) - _log_slope(unsquashed)


def _log_slope(unsquashed: Tensor) -> Tensor:
    return (2 * (math.log(2) - unsquashed - functional.softplus(-2 * unsquashed))).sum(-1)


class Categorical(MLP):
    """A policy for discrete actions: a probability for each choice."""

    def __init__(self, blueprint: Blueprint, hidden: Sequence[int]) -> None:
        super().__init__(blueprint, blueprint.observation_size, hidden, blueprint.action_size)

    def forward(self, *inputs: Tensor, members: slice = ALL) -> Tensor:
        return super().forward(*inputs, members=members).softmax(-1)


class LogScalar(nn.Module):
    """One positive learned number per seed, such as a Lagrange multiplier: [seeds, 1]."""

    def __init__(self, blueprint: Blueprint, initial: float = 1.0) -> None:
        super().__init__()
        self.log = blueprint.constant(1, value=math.log(initial))

    def forward(self) -> Tensor:
        return self.log.exp()

    def entropy_loss(self, log_prob: Tensor, target: float) -> Tensor:
        """SAC's rule for an entropy weight: it rises while the entropy is under the target."""
        return -self.log * (log_prob.detach() + target)


def normal_log_prob(standardised: Tensor, log_std: Tensor) -> Tensor:
    return (-0.5 * standardised.square() - log_std - 0.5 * math.log(2 * math.pi)).sum(-1)
