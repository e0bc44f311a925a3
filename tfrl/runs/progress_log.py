"""The callback that writes a run's progress.csv."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import keras

from tfrl.files import atomic_write
from tfrl.training.logs import Logs

_COUNTS = ("env_steps", "updates")  # Keras hands every log to callbacks as a float.


class ProgressLog(keras.callbacks.Callback):
    """The columns are those of Keras's CSVLogger: `epoch`, and then the log keys in order."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._keys: list[str] = []

    def restore_rows(self, rows: Sequence[tuple[int, Logs]]) -> None:
        """Rewrites the file to match the checkpoint. Lines that already match are kept."""
        lines = [line for epoch, logs in rows for line in self._lines(epoch, logs)]
        old = self._path.read_bytes().splitlines(keepends=True) if self._path.is_file() else []
        for number, (found, expected) in enumerate(zip(old, lines, strict=False)):
            if _values(found) == _values(expected):
                lines[number] = found
        if lines != old:
            with atomic_write(self._path) as scratch:
                scratch.write_bytes(b"".join(lines))

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        with self._path.open("ab" if self._keys else "wb") as file:
            file.write(b"".join(self._lines(epoch, logs)))

    def _lines(self, epoch: int, logs: Logs) -> list[bytes]:
        """An epoch's row, after the header if it is the first."""
        rows: list[list[object]] = [] if self._keys else [["epoch", *sorted(logs)]]
        self._keys = self._keys or sorted(logs)
        rows.append([epoch, *(int(logs[k]) if k in _COUNTS else logs[k] for k in self._keys)])
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        return text.getvalue().encode().splitlines(keepends=True)


def _values(line: bytes) -> bytes:
    """A line, with `32.0` as `32`: stored logs have their counts in either form."""
    return line.replace(b".0,", b",").replace(b".0\r", b"\r")
