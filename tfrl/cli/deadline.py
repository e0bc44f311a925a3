"""Exiting within a deadline after SIGINT or SIGTERM, before a scheduler sends SIGKILL."""

import contextlib
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from types import FrameType

_GRACE_SECONDS = 9


def _exit(number: int, frame: FrameType | None) -> None:
    raise SystemExit(128 + number)


def _watch(signals: socket.socket) -> None:
    """Runs in a thread, as Python's handlers cannot run while the main one is in TensorFlow."""
    with signals:
        while number := signals.recv(1):
            if number[0] in (signal.SIGINT, signal.SIGTERM):
                time.sleep(_GRACE_SECONDS)
                os.write(2, b"tfrl: out of time. --resume continues from the last checkpoint.\n")
                os._exit(128 + number[0])


@contextlib.contextmanager
def exit_deadline() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signals, sender = socket.socketpair()
    sender.setblocking(False)
    threading.Thread(target=_watch, args=(signals,), daemon=True).start()
    with sender, contextlib.ExitStack() as stack:
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _exit))
        yield
