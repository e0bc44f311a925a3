"""The callback that writes a run's progress.csv."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from tfrl.files import replacing
from tfrl.training.logs import Logs

_COUNTS = ("env_steps", "updates")  # Keras hands every log to callbacks as a float.


class ProgressLog(keras.callbacks.Callback):
    """The columns are those of Keras's CSVLogger: `epoch`, and then the log keys in order."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._keys: list[str] = []

    def restore_rows(self, rows: Sequence[tuple[int, Logs]]) -> None:
        """Makes the file agree with the checkpoint. Lines that already do are left as they are."""
        lines = [line for epoch, logs in rows for line in self._lines(epoch, logs)]
        old = self._path.read_bytes().splitlines(keepends=True) if self._path.is_file() else []
        for number, (found, due) in enumerate(zip(old, lines, strict=False)):
            if _values(found) == _values(due):
                lines[number] = found
        if lines != old:
            with replacing(self._path) as scratch:
                scratch.write_bytes(b"".join(lines))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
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
    return line.replace(b".0,", b",").replace(b".0\r", b"\r")
