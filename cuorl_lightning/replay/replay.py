"""From episodes and their weights to the blocks of batches that the engine trains on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from cuorl_lightning.engine.batch import Block
from cuorl_lightning.replay.episodes import Episodes, Sampler
from cuorl_lightning.replay.transforms import Draw, Transform
from cuorl_lightning.replay.transitions import Transitions, take
from cuorl_lightning.system.streams import stream


@dataclass(frozen=True)
class Replay:
    """Each seed has random streams of its own, so it gets the same batches alone as among others."""

    episodes: Episodes
    seeds: Sequence[int]
    batch_size: int
    transforms: Sequence[Transform] = ()
    noise_shape: tuple[int, ...] = (0,)

    def blocks(self, sizes: Iterable[int], weights: Tensor | None = None, *position: int) -> Iterator[Block]:
        """Blocks of so many updates, by the episodes' weights [seeds, episodes]. `position` picks the streams."""
        device = self.episodes.transitions.device
        if weights is None:
            weights = torch.ones(len(self.seeds), len(self.episodes), device=device)
        sampler = Sampler(self.episodes, weights)
        row_streams, noise_streams = (
            [stream(seed, purpose, *position, device=device) for seed in self.seeds] for purpose in ("rows", "noise")
        )
        for size in sizes:
            shape = (size, self.batch_size, *self.noise_shape)
            noise = torch.stack([torch.randn(shape, generator=each, device=device) for each in noise_streams], 1)
            yield self.block(sampler.draw(size, self.batch_size, row_streams), noise)

    def block(self, rows: Tensor, noise: Tensor, other: Transitions | None = None) -> Block:
        """Of these rows of the episodes' transitions, or of others."""
        transitions = other or self.episodes.transitions
        draw = Draw(transitions, rows, noise, last=rows)
        for transform in self.transforms:
            transform(draw)
        standard: dict[str, Callable[[], Tensor]] = {
            "observation": lambda: transitions.observations(rows),
            "action": lambda: transitions.actions(rows),
            "reward": lambda: transitions.rewards(rows),
            # A last row with no next observation points at its own, so a longer span still ends at a known state.
            "next_observation": lambda: transitions.next_observations(draw.last),
            "has_next": lambda: (take(transitions.has_next, draw.last) | (draw.last > rows)).float(),
            "discount": lambda: (~take(transitions.terminated, rows)).float(),
            "noise": lambda: noise,
        }
        return {name: make() for name, make in standard.items() if name not in draw.columns} | draw.columns


def block_sizes(updates: int, most: int) -> list[int]:
    return [min(most, updates - done) for done in range(0, updates, most)]
