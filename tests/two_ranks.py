"""Run by test_ddp.py under torchrun: trains every case, and saves what each rank saw and ended with."""

import sys

import torch
from lightning import Callback

from tests.toy import CASES, make, train


class KeepBlocks(Callback):
    def __init__(self):
        self.blocks = []

    def on_train_batch_start(self, trainer, model, block, index):
        self.blocks.append(block)


if __name__ == "__main__":
    seen = {}
    for algorithm, curriculum, compiled in [*((*case, False) for case in CASES), ("iql", "weighting", True)]:
        keep, model = KeepBlocks(), make(algorithm, seeds=(0, 1), compiled=compiled)
        train(model, curriculum, callbacks=[keep], trainer={"strategy": "ddp", "devices": 2})
        seen[algorithm, curriculum] = {"state": model.state_dict(), "uses": model.data.uses, "blocks": keep.blocks}
    torch.save(seen, f"{sys.argv[1]}/{model.global_rank}.pt")
