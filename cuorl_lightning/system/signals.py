"""Ending at once on SIGTERM and Ctrl-C, which a run can afford because it survives a kill at any moment."""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import NoReturn

ENDING = signal.SIGTERM, signal.SIGINT
_relays: list[Callable[[int], None]] = []


def exit_on_signals() -> None:
    """An exception raised from a handler can be swallowed or leave a lock held, so the handlers raise none."""
    for each in ENDING:
        signal.signal(each, lambda number, _: _exit(number))


def relay_signals(send: Callable[[int], None]) -> None:
    """Has `send` pass an ending signal on, before this process exits."""
    _relays.append(send)


@cache
def watch_for_signals() -> None:
    """Python runs a handler only when the main thread is free, and one that waits for a dead rank never is."""

    def watch(reader: socket.socket, writer: socket.socket) -> None:  # holds the writer, to keep it open
        while (number := reader.recv(1)[0]) not in ENDING:
            pass
        _exit(number)

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    threading.Thread(target=watch, args=(reader, writer), daemon=True).start()


def exit_with_parent(parent: int) -> None:
    """A killed parent cannot end its children."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _exit(number: int) -> NoReturn:
    try:
        for send in _relays:
            send(number)
    finally:
        os._exit(128 + number)
