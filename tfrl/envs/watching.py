"""Calling an environment's own code, which may raise anything, or never return."""

import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from tfrl.distribute.place import rank
from tfrl.errors import TfrlError, TfrlWarning, blame_environment, warn

P = ParamSpec("P")
T = TypeVar("T")

PATIENCE_SECONDS = 60
_FRAMES_SHOWN = 4

_calls: dict[int, list[str]] = {}  # By thread. Each call has a new list, which tells them apart.
_has_watchdog = False


def watched(what: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls `function`. `what` names it in a note on its error, and in the warning of a hang."""
    if not _has_watchdog:
        _start_watchdog()
    thread = threading.get_ident()
    _calls[thread] = [what]
    try:
        return function(*args, **kwargs)
    except Exception as error:
        if not isinstance(error, TfrlError):
            blame_environment(error, f"Raised in {what}.")
        raise
    finally:
        _calls.pop(thread, None)


def close_quietly(what: str, close: Callable[[], object]) -> None:
    """An environment that has failed often fails to close too, which must not hide the cause."""
    try:
        watched(what, close)
    except Exception as error:
        warn(f"{what} raised {error!r}. What it held may not have been freed.")


def _start_watchdog() -> None:
    global _has_watchdog
    _has_watchdog = True
    threading.Thread(target=_watch, name="tfrl-watchdog", daemon=True).start()


def _watch() -> None:
    """The clock is read here, so that a step pays for no more than an entry in `_calls`."""
    waiting: dict[int, tuple[list[str], float]] = {}
    while True:
        time.sleep(1)
        before, waiting, now = waiting, {}, time.monotonic()
        for thread, call in _calls.copy().items():
            is_same = thread in before and before[thread][0] is call
            due = before[thread][1] if is_same else now + PATIENCE_SECONDS
            if now >= due:
                _report(call[0], thread)
                due = float("inf")
            waiting[thread] = call, due


def _report(what: str, thread: int) -> None:
    stack = traceback.extract_stack(sys._current_frames().get(thread))
    text = (
        f"{what} has not returned after {PATIENCE_SECONDS} seconds. If it hangs, Ctrl-C, pressed "
        "twice, ends the run. It is at:\n"
    ) + "".join(traceback.format_list(stack[-_FRAMES_SHOWN:])).rstrip()
    if rank():  # Warnings are off in these workers, but no other can tell of this.
        print(f"tfrl: warning: worker {rank()}: {text}", file=sys.stderr, flush=True)
        return
    try:
        warn(text)
    except TfrlWarning as error:  # Made an error by a filter; on this thread nobody would get it.
        warnings.showwarning(error, TfrlWarning, __file__, 0)
