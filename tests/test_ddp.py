"""Two real gloo processes."""

import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import torch

from tests import toy
from tests.test_resume import arguments, assert_same_outcome, wait_for_new_checkpoint

LOOPBACK = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
TWO_RANKS = "--trainer.devices=2", "--trainer.strategy=ddp"


def torchrun(*options):
    return [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", *map(str, options)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"--master-port={server.getsockname()[1]}"


def test_ranks_draw_apart_stay_identical_and_equal_one_process_on_the_joined_batch(tmp_path):
    command = torchrun(free_port(), "--nproc-per-node=2", "-m", "tests.two_ranks", tmp_path)
    subprocess.run(command, cwd=toy.ROOT, env=LOOPBACK, check=True, timeout=500)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert set(first) > set(toy.CASES)
    for (algorithm, curriculum), ours in first.items():
        theirs = second[algorithm, curriculum]
        toy.assert_same(ours["state"], theirs["state"])
        assert torch.equal(ours["uses"], theirs["uses"])
        assert not torch.equal(ours["blocks"][0]["action"], theirs["blocks"][0]["action"])
        if algorithm == "compass-por":  # its goals are the other rows of each rank's own batch
            continue

        pairs = zip(ours["blocks"], theirs["blocks"], strict=True)
        # Interleaved, because GroundedPOR gives each half of a batch to one guide.
        joined = [{name: torch.stack([a[name], b[name]], 3).flatten(2, 3) for name in a} for a, b in pairs]
        model, blocks = toy.make(algorithm, seeds=(0, 1)), iter(joined)
        model.on_before_batch_transfer = lambda *_, blocks=blocks: next(blocks)
        toy.assert_same(toy.train(model, curriculum).state_dict(), ours["state"], 1e-4)
        assert torch.equal(model.data.uses, ours["uses"])


def test_a_dead_rank_ends_the_job_which_resumes_on_two_nodes(point_file, tmp_path):
    """The printed rule stops these seeds early, so the ranks must also agree on stopping."""

    def fit(folder):
        rule = "--config=secretary_printed", "--trainer.callbacks.monitor=loss/critic", "--trainer.callbacks.mode=min"
        return [*arguments(point_file, tmp_path / folder, 40), "--data.curriculum=CUORL", *rule]

    whole = toy.run(*fit("whole"), *TWO_RANKS, env=LOOPBACK)
    assert whole.returncode == 0, whole.stderr
    assert whole.stdout.count("Score") == 1
    assert len(list((tmp_path / "whole/tensorboard").glob("events.*"))) == 1
    rows = json.loads((tmp_path / "whole/results.json").read_text())["seeds"]
    assert all(row["updates"] < 400 and len(row["scores"]) == 4 for row in rows)

    job = subprocess.Popen(toy.command(*fit("broken"), *TWO_RANKS), cwd=toy.ROOT, env=LOOPBACK)
    wait_for_new_checkpoint(job, tmp_path / "broken/checkpoint.ckpt")
    [second_rank] = [child for child in psutil.Process(job.pid).children() if "fit" in child.cmdline()]
    second_rank.send_signal(signal.SIGKILL)
    assert job.wait(timeout=120) != 0

    launch = free_port(), "--nnodes=2", "--nproc-per-node=1"
    program = "-m", "cuorl_lightning", *fit("broken"), "--trainer.num_nodes=2", "--trainer.strategy=ddp"
    nodes = [
        subprocess.Popen(torchrun(*launch, f"--node-rank={node}", *program), cwd=toy.ROOT, env=LOOPBACK)
        for node in (0, 1)
    ]
    assert [node.wait(timeout=300) for node in nodes] == [0, 0]
    assert_same_outcome(tmp_path / "whole", tmp_path / "broken")
