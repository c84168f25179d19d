"""One pool of single-threaded processes for simulation."""

import importlib
import os
import signal
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from typing import Any

import loky

from cuorl_lightning.system.signals import exit_with_parent

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def cores() -> int:
    """The cores that this process may use: OMP_NUM_THREADS if set, else all that the container allows."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()  # OpenMP allows one number per level
    return (int(outermost) if outermost.isdecimal() else 0) or loky.cpu_count()


def submit[T](function: Callable[..., T], *args: Any) -> Future[T]:
    """Runs `function` in the pool, or here and now if there is only one core."""
    if cores() == 1:
        done: Future[T] = Future()
        done.set_result(function(*args))
        return done
    return _pool().run(function, *args)


def preload(module: str, jobs: int | None = None) -> None:
    """Has workers for `jobs` jobs at once, by default one per core, start and import a module. Does not wait."""
    if cores() > 1:
        for _ in range(_pool().grow(cores() if jobs is None else jobs)):
            _pool().submit(_import, module)


def shut_down() -> None:
    """Drops unfinished jobs, which Python would otherwise wait for before it exits."""
    if _pool.cache_info().currsize:
        _pool().shutdown(kill_workers=True)
        _pool.cache_clear()


class _Pool(loky.ProcessPoolExecutor):
    """Has as many workers as there have been jobs at once, up to one per core. Each costs hundreds of megabytes."""

    def __init__(self) -> None:
        super().__init__(cores(), initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD)
        self._jobs: list[Future[Any]] = []
        self._max_workers = 0  # loky starts this many at each `submit`; its public resizing waits for all jobs

    def grow(self, jobs: int) -> int:
        self._max_workers = max(self._max_workers, min(jobs, cores()))
        return self._max_workers

    def run[T](self, function: Callable[..., T], *args: Any) -> Future[T]:
        if self._max_workers >= cores():
            return self.submit(function, *args)
        self._jobs = [job for job in self._jobs if not job.done()]
        self.grow(len(self._jobs) + 1)
        self._jobs.append(self.submit(function, *args))
        return self._jobs[-1]


_pool = cache(_Pool)


def _import(module: str) -> None:
    importlib.import_module(module)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    warnings.simplefilter("ignore")  # the parent has already built the same environment and shown them
    exit_with_parent(parent)
