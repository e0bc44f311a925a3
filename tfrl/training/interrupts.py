"""Deferring Ctrl-C and SIGTERM until training has reached a point at which it can be saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator, Sequence
from types import FrameType

_received: list[int] = []


def pending() -> int:
    """The signal that is being deferred, or 0."""
    return _received[0] if _received else 0


def exception_for(number: int) -> BaseException:
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)


def _hold(number: int, frame: FrameType | None) -> None:
    if _received and number == signal.SIGINT:  # A second Ctrl-C does not wait.
        raise KeyboardInterrupt
    _received.append(number)


@contextlib.contextmanager
def deferred(numbers: Sequence[int] = (signal.SIGINT, signal.SIGTERM)) -> Iterator[None]:
    """Python lets only its main thread do this. A signal that was being ignored still is."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, _hold)
        for number in numbers
        if is_main and signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield
        if pending():
            raise exception_for(pending())
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        _received.clear()


def deferred_ctrl_c() -> contextlib.AbstractContextManager[None]:
    """For a run with nothing to save, which must still not be left in the middle of an update.

    A handler of the user's own stays, and so does SIGTERM's.
    """
    is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    return deferred([signal.SIGINT]) if is_default else contextlib.nullcontext()
