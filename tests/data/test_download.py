import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from cuorl_lightning.errors import UserError
from cuorl_lightning.sources import load
from cuorl_lightning.system.storage import cache_dir
from tests.data.test_ogbench_files import write_ogbench


@pytest.fixture(autouse=True)
def server(log, write_hdf5, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            content = server.content
            if server.fault == "missing" or (server.fault == "flat" and self.path.count("/") > 1):
                return self.send_error(404)
            self.send_response(200)
            if server.fault in (None, "cut", "slow"):
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            time.sleep(0.5 * (server.fault == "slow"))
            bodies = {"cut": content[:2000], "cut without length": content[:2000], "login page": b"<html>"}
            self.wfile.write(bodies.get(server.fault, content))

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fault, server.content = [], None, write_hdf5(log).read_bytes()
        for mirror in ("CUORL_D4RL_URL", "CUORL_OGBENCH_URL"):
            monkeypatch.setenv(mirror, f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "remote", "env"),
    [
        ("walker2d-medium-replay-v2", "/gym_mujoco_v2/walker2d_medium_replay-v2.hdf5", "cuorl/Walker2d-v2"),
        ("hopper_expert", "/gym_mujoco_v2/hopper_expert-v2.hdf5", "cuorl/Hopper-v2"),
        (
            "antmaze-large-play-v2",
            "/ant_maze_v2/Ant_maze_hardest-maze_noisy_multistart_True_multigoal_False_sparse_fixed.hdf5",
            "cuorl/AntMaze-Large-v2",
        ),
    ],
)
def test_a_name_is_downloaded_once(server, name, remote, env):
    assert load(f"d4rl:{name}").env == load(f"d4rl:{name}").env == env
    assert server.requests == [remote]


def test_d4rls_own_copy_is_used(server, log, write_hdf5):
    write_hdf5(log, Path(os.environ["D4RL_DATASET_DIR"], "hopper_medium-v2.hdf5"))
    assert load("d4rl:hopper-medium-v2").sources == ("hopper-medium-v2",)
    assert not server.requests


def test_an_unknown_name_gets_suggestions():
    with pytest.raises(UserError, match="nearest are hopper-medium-v2"):
        load("d4rl:hoper-medium-v2")


@pytest.mark.parametrize("fault", ["cut", "cut without length", "login page", "missing"])
def test_a_failed_download_leaves_nothing_and_can_be_repeated(server, fault):
    server.fault = fault
    with pytest.raises(UserError, match=r"Could not download.*CUORL_D4RL_URL"):
        load("d4rl:hopper-medium-v2")
    assert not list(cache_dir().rglob("*.hdf5"))
    server.fault = None
    assert len(load("d4rl:hopper-medium-v2")) == 11


def test_a_flat_mirror(server):
    server.fault = "flat"
    assert len(load("d4rl:hopper-medium-v2")) == 11 and server.requests[-1] == "/hopper_medium-v2.hdf5"


def test_a_damaged_download_is_fetched_again_but_not_lost(server):
    load("d4rl:hopper-medium-v2")
    [file] = cache_dir().rglob("*.hdf5")
    file.write_bytes(b"damaged")
    with pytest.raises(UserError, match="cannot be read"):
        load(file)
    server.fault = "missing"
    with pytest.raises(UserError, match="Could not download"):
        load("d4rl:hopper-medium-v2")
    assert file.read_bytes() == b"damaged"
    server.fault = None
    assert len(load("d4rl:hopper-medium-v2")) == 11


def test_two_processes_share_one_download(server):
    server.fault = "slow"
    code = "from cuorl_lightning.sources import load; assert len(load('d4rl:hopper-medium-v2')) == 11"
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(server.requests) == 1


def test_an_ogbench_set_is_downloaded_once_and_again_if_damaged(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    server.content, server.fault = write_ogbench(tmp_path / "served.npz").read_bytes(), "login page"
    with pytest.raises(UserError, match=r"not an NPZ file.*CUORL_OGBENCH_URL"):
        load("ogbench:cube-single-play")
    server.requests, server.fault = [], None
    assert load("ogbench:cube-single-play").env == load("ogbench:cube-single-play-v0").env == "cube-single-v0"
    assert server.requests == ["/cube-single-play-v0.npz"]
    (cache_dir() / "ogbench" / "cube-single-play-v0.npz").write_bytes(b"damaged")
    assert len(load("ogbench:cube-single-play")) == 2000


@pytest.mark.parametrize("name", ["", "../cube-single-play", "visual-cube-single-play", "pointmaze-large"])
def test_what_is_no_ogbench_set_is_not_asked_for(server, name):
    with pytest.raises(UserError, match="is not one of OGBench's"):
        load(f"ogbench:{name}")
    assert not server.requests
