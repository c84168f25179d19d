"""An ensemble for the next state, the reward and the end of an episode: a linear fit, and networks for the rest."""

import torch
from torch import Tensor
from torch.nn import functional

from cuorl_lightning.engine import Batch, Engine, Learner, Optimisers, Step
from cuorl_lightning.engine.batch import Block
from cuorl_lightning.engine.ranks import rank
from cuorl_lightning.networks import MLP, Blueprint
from cuorl_lightning.replay.replay import block_sizes
from cuorl_lightning.replay.transitions import take
from cuorl_lightning.simulator.record import Record
from cuorl_lightning.system.streams import stream

MEMBERS, HIDDEN, RATE, BATCH_SIZE, BLOCK = 4, (128, 128, 128), 2e-3, 256, 25
RIDGE = 1e-4
RARE = -7.0  # the logit of an end before any training
WORTH_COMPILING = 3000  # updates


def least_squares(inputs: Tensor, targets: Tensor) -> Tensor:
    """The weights, for inputs of about unit size."""
    inputs = inputs.double()
    gram = inputs.T @ inputs / len(inputs) + RIDGE * torch.eye(inputs.shape[1])
    return torch.linalg.solve(gram, inputs.T @ targets.double() / len(inputs)).float()


class Dynamics(Learner):
    """Members take the place of seeds, so every tensor starts with [members, batch]."""

    def __init__(self, record: Record, updates: int) -> None:
        super().__init__()
        blueprint = Blueprint(range(MEMBERS), record.transitions.spaces)
        causes, effects = record.causes(*record.pasts(record.sample[:1])).shape[1], record.size + 1
        shapes = (1, causes), (1, causes), (1, effects), (1, effects), (causes, effects)
        self.centre, self.spread, self.offset, self.unit, self.linear = (
            blueprint.fixed(torch.ones(each)) for each in shapes
        )
        self.rest = MLP(blueprint, causes, HIDDEN, 2 * effects)
        self.ending = MLP(blueprint, record.size, (64, 64), 1) if record.data.terminated.any() else None
        self.optimisers = Optimisers(self, MEMBERS, updates)

    @torch.no_grad()
    def fit_linear(self, record: Record) -> None:
        rows = record.sample[take(record.transitions.has_next, record.sample)]
        rows = rows if len(rows) else record.sample
        causes, effects = record.causes(*record.pasts(rows)), record.effects(rows)
        centre, spread = causes.mean(0), causes.std(0, correction=0)
        spread = spread.where(spread > 1e-6, 1.0)
        causes, offset = (causes - centre) / spread, effects.mean(0)
        # Each member fits without other stretches of time, so that their spread shows what the log leaves open.
        part = torch.arange(len(rows)) * 10 * MEMBERS // len(rows) % MEMBERS
        kept = [(part != member) | (len(rows) < 10 * MEMBERS) for member in range(MEMBERS)]
        self.linear.copy_(torch.stack([least_squares(causes[each], effects[each] - offset) for each in kept]))
        unit = (effects - offset - causes @ self.linear[0]).abs().mean(0).clamp(min=1e-6)
        for fixed, values in zip(
            (self.centre, self.spread, self.offset, self.unit), (centre, spread, offset, unit), strict=True
        ):
            fixed.copy_(values)

    def forward(self, causes: Tensor) -> tuple[Tensor, Tensor]:
        """Each effect, and the mean size of its error."""
        causes = (causes - self.centre) / self.spread
        rest, log_size = self.rest(causes).chunk(2, -1)
        return self.offset + causes @ self.linear + self.unit * rest, self.unit * log_size.clamp(-6, 4).exp()

    def end_logit(self, following: Tensor) -> Tensor:
        assert self.ending is not None
        return 10 * self.ending(following).squeeze(-1) + RARE

    def update(self, batch: Batch, step: Step) -> None:
        effects, state = batch.extra["effects"], batch.extra["state"]
        median, size = self(batch.observation)
        error = (effects - median).abs()
        relative = error / self.unit
        loss = torch.cat([relative[..., :-1], relative[..., -1:].square()], -1)  # a rare reward counts by its mean
        loss = loss + 0.1 * (error.detach() / size + size.log())  # Laplace's likelihood
        known = torch.cat([batch.has_next[..., None].expand_as(state), torch.ones_like(state[..., :1])], -1)
        step.minimise(self.rest, (loss * known).mean(-1), RATE, cosine=True)
        if self.ending is not None:
            following = state + effects.where(known > 0, median.detach())[..., :-1]
            loss = functional.binary_cross_entropy_with_logits(
                self.end_logit(following), 1 - batch.discount, reduction="none"
            )
            step.minimise(self.ending, loss, RATE, cosine=True)


def fit(dynamics: Dynamics, record: Record, updates: int, device: torch.device, compiled: bool) -> None:
    dynamics.fit_linear(record)
    engine = Engine(dynamics.to(device), compile=compiled and updates >= WORTH_COMPILING)
    generator = stream(0, "simulator", rank())
    for size in block_sizes(updates, BLOCK):
        rows = record.training[torch.randint(len(record.training), (size, MEMBERS, BATCH_SIZE), generator=generator)]
        engine.run({name: column.to(device) for name, column in _block(record, rows).items()}, 0)
    dynamics.cpu()


def _block(record: Record, rows: Tensor) -> Block:
    states, actions = record.pasts(rows)
    return {name: torch.zeros(rows.shape) for name in ("action", "reward", "next_observation", "noise")} | {
        "observation": record.causes(states, actions),
        "state": states[..., 0, :],
        "effects": record.effects(rows),
        "has_next": take(record.transitions.has_next, rows).float(),
        "discount": (~take(record.transitions.terminated, rows)).float(),
    }
