"""Ways to look at drawn rows. A transform reads the transitions and sets columns; it copies no data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from cuorl_lightning.replay.transitions import Transitions, take


@dataclass
class Draw:
    """Rows on their way to a block. A standard column that no transform has set is filled in at the end."""

    transitions: Transitions
    rows: Tensor  # [updates, seeds, batch]
    noise: Tensor  # standard normal, [updates, seeds, batch, ...]: a transform's only random numbers
    last: Tensor  # the last row that each transition spans
    columns: dict[str, Tensor] = field(default_factory=dict)
    steps_to: dict[str, Tensor] = field(default_factory=dict)  # how far along the path each hindsight goal lies


Transform = Callable[[Draw], None]


@dataclass(frozen=True)
class Steps:
    """Makes each row one transition of up to `count` steps of its episode, with their discounted reward."""

    count: int
    discount: float

    def __call__(self, draw: Draw) -> None:
        transitions, rows = draw.transitions, draw.rows
        if self.count == 1:
            draw.columns["reward"] = transitions.rewards_to_the_end(rows, self.discount)
            draw.columns["discount"] = self.discount * ~take(transitions.terminated, rows)
            return
        offsets = torch.arange(self.count, device=rows.device)
        last = draw.last = torch.minimum(rows + self.count, transitions.episode_bounds(rows)[1]) - 1
        spanned = torch.minimum(rows.unsqueeze(-1) + offsets, last.unsqueeze(-1))
        ended = take(transitions.terminated, spanned)
        endings = ended.cumsum(-1)
        counts = (offsets <= (last - rows).unsqueeze(-1)) & (endings == ended)
        rewards = transitions.rewards_to_the_end(spanned, self.discount)
        draw.columns["reward"] = (rewards * counts * self.discount**offsets).sum(-1)
        draw.columns["discount"] = self.discount * ((endings[..., -1] == 0) * self.discount ** (last - rows))


def next_logged_action(draw: Draw) -> None:
    """The action logged at the next observation, and a mask that is 0 at the end of an episode, where there is none."""
    continues = draw.last + 1 < draw.transitions.episode_bounds(draw.last)[1]
    draw.columns["next_action"] = draw.transitions.actions(draw.last + continues)
    draw.columns["has_next_action"] = continues.float()


def following_observation(draw: Draw) -> None:
    """`following` is the observation one step on, however many steps the transition spans."""
    draw.columns["following"] = draw.transitions.next_observations(draw.rows)
    draw.columns["has_following"] = take(draw.transitions.has_next, draw.rows).float()


@dataclass(frozen=True)
class Doubts:
    """Each column is a curriculum's figure for the stretch of the log that a row is in, and 1 for any other data."""

    log: Transitions
    starts: Tensor
    figures: dict[str, Tensor]

    def __call__(self, draw: Draw) -> None:
        stretch = (torch.searchsorted(self.starts, draw.rows, right=True) - 1).clamp(min=0)
        for name, values in self.figures.items():
            own = take(values, stretch)
            draw.columns[name] = own if draw.transitions is self.log else torch.ones_like(own)


@dataclass(frozen=True)
class Return:
    """`return` is the discounted reward that followed in the episode."""

    discount: float

    def __call__(self, draw: Draw) -> None:
        draw.columns["return"] = take(draw.transitions.returns(self.discount), draw.rows)


@dataclass(frozen=True)
class LaterPlace:
    """`outcome` is some columns of a later observation of the episode, chosen evenly by one noise value."""

    columns: Sequence[int]

    def __call__(self, draw: Draw) -> None:
        rows, (_, end) = draw.rows, draw.transitions.episode_bounds(draw.rows)
        later = torch.minimum(rows + (torch.special.ndtr(draw.noise) * (end - rows)).long(), end - 1)
        draw.columns["outcome"] = draw.transitions.next_observations(later)[..., list(self.columns)]


@dataclass(frozen=True)
class RewardToGo:
    """`outcome` is the mean reward to come, up to step `length`, so an early fall earns none for the steps it lost."""

    length: int
    unit: float

    def __call__(self, draw: Draw) -> None:
        (start, end), before = draw.transitions.episode_bounds(draw.rows), draw.transitions.gain_before
        to_go = take(before, end) - take(before, draw.rows)
        draw.columns["outcome"] = (to_go / (self.length - (draw.rows - start)) / self.unit).float().unsqueeze(-1)
