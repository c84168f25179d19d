"""One pool of single-threaded processes for simulation."""

import importlib
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

import loky

T = TypeVar("T")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def cores() -> int:
    """The cores that this job may use: OMP_NUM_THREADS if set, else all that the container allows."""
    return int(os.environ.get("OMP_NUM_THREADS") or loky.cpu_count())


def submit(function: Callable[..., T], *args: Any) -> Future[T]:
    """Runs `function` in the pool, or here and now if there is only one core."""
    if cores() == 1:
        done: Future[T] = Future()
        done.set_result(function(*args))
        return done
    return _pool().submit(function, *args)


def shut_down() -> None:
    """Drops unfinished jobs, which Python would otherwise wait for before it exits."""
    if _pool.cache_info().currsize:
        _pool().shutdown(kill_workers=True)
        _pool.cache_clear()


@cache
def _pool() -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(cores(), initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD)


def preload(module: str) -> None:
    """Has the workers start and import a module, without waiting for them."""
    for _ in range(cores()):
        submit(_import, module)


def _import(module: str) -> None:
    importlib.import_module(module)


def _start_worker(parent: int) -> None:
    def exit_with_parent() -> None:  # a killed parent cannot shut its pool down
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    warnings.simplefilter("ignore")  # the parent has already built the same environment and shown them
    threading.Thread(target=exit_with_parent, daemon=True).start()
