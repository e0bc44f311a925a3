"""The state of callbacks, which Keras's own forget in `on_train_begin`."""

import collections
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from keras import callbacks as stock

from tfrl.checkpoints.layout import CallbackState
from tfrl.training.logs import Logs

_ATTRIBUTES = {
    stock.EarlyStopping: ("best", "wait", "stopped_epoch", "best_epoch", "best_weights"),
    stock.ReduceLROnPlateau: ("best", "wait", "cooldown_counter"),
    stock.ModelCheckpoint: ("best", "_batches_seen_since_last_saving", "_last_batch_seen"),
}


def _named(callbacks: Sequence[stock.Callback]) -> Iterator[tuple[str, stock.Callback]]:
    """By class and by order within it, so that callbacks of other classes may come and go."""
    counts: collections.Counter[str] = collections.Counter()
    for callback in callbacks:
        name = type(callback).__name__
        counts[name] += 1
        yield f"{name} {counts[name]}", callback


def capture_callbacks(callbacks: Sequence[stock.Callback]) -> dict[str, CallbackState]:
    states: dict[str, CallbackState] = {}
    for name, callback in _named(callbacks):
        attributes = [
            a for kind, own in _ATTRIBUTES.items() if isinstance(callback, kind) for a in own
        ]
        states[name] = {"attributes": {a: getattr(callback, a) for a in attributes}}
        if hasattr(callback, "get_state"):
            states[name]["own"] = callback.get_state()
    return states


def restore_callbacks(
    callbacks: Sequence[stock.Callback],
    states: dict[str, CallbackState],
    rows: Sequence[tuple[int, Logs]],
) -> None:
    """`rows` are the epochs that have ended, with their logs."""
    for name, callback in _named(callbacks):
        state = states.get(name, CallbackState(attributes={}))
        for attribute, value in state["attributes"].items():
            if any(attribute in own for own in _ATTRIBUTES.values()):
                setattr(callback, attribute, value)
        if "own" in state and hasattr(callback, "set_state"):
            callback.set_state(state["own"])
        if hasattr(callback, "restore_rows"):
            callback.restore_rows(rows)
        elif isinstance(callback, stock.CSVLogger) and callback.append:
            _drop_row(callback, rows[-1][0] + 1 if rows else None)
        elif isinstance(callback, stock.CSVLogger | stock.History):
            for epoch, logs in rows:
                callback.on_epoch_end(epoch, logs)


def _drop_row(logger: stock.CSVLogger, epoch: int | None) -> None:
    """A crash can come between an epoch's row and its checkpoint, and the row will come again."""
    path = Path(logger.filename)
    lines = path.read_bytes().splitlines(keepends=True) if path.is_file() else []
    if lines and lines[-1].startswith(f"{epoch}{logger.sep}".encode()):
        os.truncate(path, sum(map(len, lines[:-1])))
