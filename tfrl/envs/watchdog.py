"""Calling an environment's code: attributing its errors, and a watchdog that reports hangs."""

import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable

from tfrl.distribute.place import rank
from tfrl.errors import TfrlError, TfrlWarning, mark_as_environment_error, warn

HANG_SECONDS = 60
_FRAMES_SHOWN = 4

_calls: dict[int, list[str]] = {}  # By thread. Each call has a new list, which tells them apart.
_has_watchdog = False


def call_with_watchdog[**P, T](
    what: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    """Calls `function`. `what` names the call in a note on its exception, or if it hangs."""
    if not _has_watchdog:
        _start_watchdog()
    thread = threading.get_ident()
    _calls[thread] = [what]
    try:
        return function(*args, **kwargs)
    except Exception as error:
        if not isinstance(error, TfrlError):
            mark_as_environment_error(error, f"Raised in {what}.")
        raise
    finally:
        _calls.pop(thread, None)


def close_quietly(what: str, close: Callable[[], object]) -> None:
    """Turns an error in `close` into a warning, so that it cannot mask an earlier error."""
    try:
        call_with_watchdog(what, close)
    except Exception as error:
        warn(f"{what} raised {error!r}. Its resources may not have been freed.")


def _start_watchdog() -> None:
    global _has_watchdog
    _has_watchdog = True
    threading.Thread(target=_watch, name="tfrl-watchdog", daemon=True).start()


def _watch() -> None:
    """The watchdog reads the clock, so that a step costs only one entry in `_calls`."""
    waiting: dict[int, tuple[list[str], float]] = {}
    while True:
        time.sleep(1)
        before, waiting, now = waiting, {}, time.monotonic()
        for thread, call in _calls.copy().items():
            is_same = thread in before and before[thread][0] is call
            due = before[thread][1] if is_same else now + HANG_SECONDS
            if now >= due:
                _report(call[0], thread)
                due = float("inf")
            waiting[thread] = call, due


def _report(what: str, thread: int) -> None:
    stack = traceback.extract_stack(sys._current_frames().get(thread))
    text = (
        f"{what} has not returned after {HANG_SECONDS} seconds. If it hangs, Ctrl-C, pressed "
        "twice, ends the run. It is at:\n"
    ) + "".join(traceback.format_list(stack[-_FRAMES_SHOWN:])).rstrip()
    if rank():  # Warnings are off above rank 0, but no other worker can report this hang.
        print(f"tfrl: warning: worker {rank()}: {text}", file=sys.stderr, flush=True)
        return
    try:
        warn(text)
    except TfrlWarning as error:  # A filter made it an error, which nobody catches on this thread.
        warnings.showwarning(error, TfrlWarning, __file__, 0)
