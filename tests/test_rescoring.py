"""Policies kept during a run, and the script that scores them afterwards."""

import json
import runpy

import pytest

from cuorl_lightning import Policy
from cuorl_lightning.cli import main
from tests import toy


def test_kept_policies_replay_a_real_stop(point_file, tmp_path):
    options = "--seeds=[0,1]", "--data.stages=10", "--evaluation.count=5"
    for name in ("keep_policies", "secretary_printed"):
        main(toy.fit_arguments(point_file, tmp_path / "toy" / name, *options, f"--config={name}", config="bc"))
    kept = tmp_path / "toy" / "keep_policies"
    assert len(list(kept.glob("policies/seed_1_at_*.pt"))) == 5
    assert Policy.load(kept / "policies" / "seed_1_at_8.pt").act([0.5, 0.5]).shape == (2,)

    runpy.run_path(toy.ROOT / "experiments" / "rescore.py")["main"]("stopping", tmp_path / "stopping.json", kept)
    replayed = json.loads((tmp_path / "stopping.json").read_text())["toy / keep_policies"]["printed"]
    stopped = json.loads((tmp_path / "toy" / "secretary_printed" / "results.json").read_text())["seeds"]
    assert max(replayed["saved"]) > 0
    assert replayed["saved"] == pytest.approx([100 - row["updates"] / 0.4 for row in stopped])
    assert replayed["fresh"] == pytest.approx([row["score"] for row in stopped], abs=0.05)
