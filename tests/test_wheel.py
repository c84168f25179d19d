import os
import subprocess
import sys

from tests import toy


def test_the_installed_wheel_runs_a_preset_outside_the_checkout(point_file, tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*install, f"--target={site}", toy.ROOT], check=True)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "cuorl_lightning"}
    assert (site / "cuorl_lightning/collect/policies/ant.npz").exists()

    marked = site / "cuorl_lightning/packaged/conf/dualpor_antmaze.yaml"  # to tell it from the checkout's copy
    marked.write_text(marked.read_text() + "name: from the wheel\n")
    arguments = toy.fit_arguments(point_file, "run", "--config=secretary_printed", config="dualpor_antmaze")
    arguments += ["--data.env=none"]
    subprocess.run(
        [site / "bin/cuorl", *arguments], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True
    )
    assert "from the wheel" in (tmp_path / "run/results.json").read_text()
