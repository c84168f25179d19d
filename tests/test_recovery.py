"""A missing or damaged file is rebuilt, or the error says how to go on."""

import shlex
import shutil

import pytest
import torch

from cuorl_lightning.cli import main
from cuorl_lightning.training.run_folder import RunFolder
from tests.test_contract import SaveAfterTwoStages
from tests.toy import assert_same, fit_arguments, make, refusal, train


@pytest.fixture(scope="module")
def whole(point_file, tmp_path_factory):
    folder = RunFolder(tmp_path_factory.mktemp("whole") / "run")
    main(fit_arguments(point_file, folder.path))
    return folder


@pytest.fixture
def folder(whole, tmp_path):
    return RunFolder(shutil.copytree(whole.path, tmp_path / "my run"))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("policies/seed_0.pt", None),
        ("policies/seed_0.pt", b"PK"),
        ("results.json", b'{"se'),
        ("results.json", b'{"format_version": 1}'),
    ],
)
def test_the_named_command_rebuilds_what_was_delivered(file, content, folder, whole):
    (folder.path / file).unlink() if content is None else (folder.path / file).write_bytes(content)
    remedy = refusal("evaluate", folder.path).partition("To rebuild it: ")[2]
    main(shlex.split(remedy)[1:])
    assert folder.seed_rows() == whole.seed_rows()
    assert_same(*(torch.load(each.policy(0))["weights"] for each in (folder, whole)))


def test_a_damaged_identity_is_rebuilt_only_from_the_runs_own_config(folder, whole, point_file):
    folder.identity.write_text("")
    main(shlex.split(refusal(*fit_arguments(point_file, folder.path)).partition("To rebuild it: ")[2])[1:])
    assert folder.read_identity() == whole.read_identity()


def test_a_damaged_checkpoint_is_left_in_place_and_deleting_it_starts_again(folder, whole, point_file):
    folder.results.unlink()
    folder.checkpoint.write_bytes(folder.checkpoint.read_bytes()[:999])
    assert "delete it to train again" in refusal(*fit_arguments(point_file, folder.path))
    folder.checkpoint.unlink()
    main(fit_arguments(point_file, folder.path))
    assert folder.seed_rows() == whole.seed_rows()


def test_a_corrected_command_may_reuse_the_folder_of_a_refused_one(point_file, tmp_path):
    assert "max_move needs a number above 0" in refusal(*fit_arguments(point_file, tmp_path, "--data.max_move=0"))
    main(fit_arguments(point_file, tmp_path, "--data.max_move=1"))
    assert RunFolder(tmp_path).read_identity()["data.max_move"] == 1


def test_a_run_records_its_machine_and_resumes_in_its_precision(whole, tmp_path, monkeypatch):
    machine = whole.read_results()["machine"]
    assert machine["precision"] in ("bf16", "fp32") and machine["versions"]["torch"].startswith("2.")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    first = train(make("bc", precision="auto"), callbacks=[SaveAfterTwoStages(tmp_path / "half.ckpt")])
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    resumed = train(make("bc", precision="auto"), ckpt_path=tmp_path / "half.ckpt")
    assert resumed.used_precision == "bf16"
    assert_same(first.state_dict(), resumed.state_dict(), 1e-6)
