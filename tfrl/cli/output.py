"""Standard output and error that survive a broken pipe, with secrets redacted from errors."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import TextIO

from tfrl.envs.credentials import redact


class _Stream:
    """After the pipe's reader exits, as `head` does, output is dropped and the work continues."""

    def __init__(self, stream: TextIO, edit: Callable[[str], str] = str) -> None:
        self._stream, self._edit = stream, edit

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._ignoring_broken_pipe():
            self._stream.write(self._edit(text))
        return len(text)

    def flush(self) -> None:
        with self._ignoring_broken_pipe():
            self._stream.flush()

    @contextlib.contextmanager
    def _ignoring_broken_pipe(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextlib.contextmanager
def guarded_streams() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if sys.stdout is not None:
            stack.callback(
                stack.enter_context(contextlib.redirect_stdout(_Stream(sys.stdout))).flush
            )
        if sys.stderr is not None:
            stack.enter_context(contextlib.redirect_stderr(_Stream(sys.stderr, redact)))
        yield
