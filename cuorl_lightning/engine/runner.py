"""Runs blocks of updates the fastest way that the hardware allows."""

import logging
import math
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import product

import torch
from torch import Tensor

from cuorl_lightning.engine import compiler, hardware
from cuorl_lightning.engine.batch import Block
from cuorl_lightning.engine.learner import Learner, Precision, Update
from cuorl_lightning.engine.ranks import ranks
from cuorl_lightning.system.messages import say


class Engine:
    """Updates a learner in place. Build it once the learner is on its device.

    On a GPU all seeds share each kernel. On a CPU that would overflow the cache, so each seed is a lane of its own:
    the same one-seed kernel, on one thread, over that seed's slice of the weights.
    """

    def __init__(self, learner: Learner, precision: Precision = "auto", compile: bool = True) -> None:
        device = learner.optimisers.planned_updates.device
        self._precision = hardware.resolved(precision, device)
        self._update = Update(learner, hardware.DTYPES[self._precision])
        self._period = learner.period
        if compile and (reason := compiler.missing_compiler(device)):
            say(f"Training without compilation, which is slower: {reason}.")
            compile = False
        self.compiled = compile
        self._captures = device.type == "cuda" and ranks() == 1
        self._cuda_graphs: dict[tuple[int, int], Callable[..., object]] = {}
        self._kernels: list[compiler.Kernel] = []

        seeds, threads = len(learner.optimisers.planned_updates), torch.get_num_threads()
        in_lanes = compile and device.type == "cpu" and ranks() == 1 and seeds > 1
        self._lanes = [slice(seed, seed + 1) for seed in range(seeds)] if in_lanes else [slice(None)]
        self._states: list[dict[str, Tensor]] = []
        self._lane_threads = max(1, threads // len(self._lanes))
        self._workers = workers = min(len(self._lanes), threads)
        self._pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(self._lane_threads,))
        hardware.keep_freed_memory()

    def prepare(self, block: Block) -> None:
        """Checks and compiles the update for blocks like this one. `run` does so itself if need be."""
        if self._states:
            return
        block = _in_order(block)
        self._update.rehearse({name: column[0] for name, column in block.items()})
        state = dict(self._update.named_parameters()) | dict(self._update.named_buffers())
        self._states = [{name: tensor.detach()[lane] for name, tensor in state.items()} for lane in self._lanes]
        if self.compiled:
            state = self._states[0]
            columns = {name: column[0, self._lanes[0]] for name, column in block.items()}
            graphs = [compiler.trace(self._update, state, columns, phase) for phase in range(self._period)]
            inputs = [*state.values(), *columns.values()]
            with hardware.fast_float32(self._precision):
                self._kernels = [compiler.compile_graph(graph, inputs, self._lane_threads) for graph in graphs]

    def run(self, block: Block, first_update: int, resting: Collection[int] = ()) -> None:
        """One update per entry of the block. Seeds at the `resting` positions may be skipped."""
        self.prepare(block)
        block, phase = _in_order(block), first_update % self._period
        lanes = [lane for lane in range(len(self._lanes)) if len(self._lanes) == 1 or lane not in resting]
        with hardware.fast_float32(self._precision):
            if self._captures:
                self._replay(block, phase)
            elif self._workers > 1:
                self._run_in_turns(block, phase, lanes)
            else:
                for lane in lanes:
                    self._run_lane(block, phase, lane)

    def _run_in_turns(self, block: Block, phase: int, lanes: list[int]) -> None:
        """Cuts the block into as many parts as it takes to keep each core busy, as for three seeds on two cores."""

        def run_after(earlier: Future[None] | None, part: slice, lane: int) -> None:
            if earlier:
                earlier.result()
            self._run_lane({name: column[part] for name, column in block.items()}, phase + part.start, lane)

        updates, latest = len(block["reward"]), dict[int, Future[None]]()
        size = math.ceil(updates * math.gcd(len(lanes), self._workers) / self._workers)
        for start, lane in product(range(0, updates, size), lanes):
            latest[lane] = self._pool.submit(run_after, latest.get(lane), slice(start, start + size), lane)
        for future in latest.values():
            future.result()

    @torch.no_grad()
    def _run_lane(self, block: Block, first_phase: int, lane: int) -> None:
        state = list(self._states[lane].values())
        batches = zip(*(column[:, self._lanes[lane]].unbind() for column in block.values()), strict=True)
        for update, columns in enumerate(batches, start=first_phase):
            if self.compiled:
                self._kernels[update % self._period](*state, *columns)
            else:
                self._update(dict(zip(block, columns, strict=True)), update % self._period)

    def _replay(self, block: Block, phase: int) -> None:
        """A whole block is one CUDA graph. Data and noise are its inputs, so a new stage needs no new capture."""
        key, names = (phase, len(block["reward"])), list(block)
        if key not in self._cuda_graphs:
            from tensordict.nn import CudaGraphModule

            logging.getLogger("tensordict").setLevel(logging.WARNING)

            def run_block(*columns: Tensor) -> None:
                self._run_lane(dict(zip(names, columns, strict=True)), phase, 0)

            device = block["reward"].device
            self._cuda_graphs[key] = CudaGraphModule(run_block, warmup=2, device=device)  # type: ignore[arg-type]
        with hardware.no_collection():
            self._cuda_graphs[key](*block.values())


def _in_order(block: Block) -> Block:
    """A compiled kernel takes its columns by position, and checks neither their order nor their strides."""
    return {name: block[name].contiguous() for name in sorted(block)}
