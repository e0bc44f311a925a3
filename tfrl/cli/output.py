"""Standard output and error that outlast their reader, and errors that quote no secret."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from tfrl.envs.credentials import redact


class _Stream:
    """Once its reader has gone, as `head` does, what is written is dropped and the work goes on."""

    def __init__(self, stream: TextIO, edit: Callable[[str], str] = str) -> None:
        self._stream, self._edit = stream, edit

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._outlasting_the_reader():
            self._stream.write(self._edit(text))
        return len(text)

    def flush(self) -> None:
        with self._outlasting_the_reader():
            self._stream.flush()

    @contextlib.contextmanager
    def _outlasting_the_reader(self) -> Iterator[None]:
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


def note(message: str) -> None:
    """Beside the results, so that it spoils no output that a program reads."""
    print(f"tfrl: note: {message}", file=sys.stderr)
