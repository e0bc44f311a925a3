"""What Keras's own callbacks need, to work with an agent and with several workers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import callbacks as stock

from tfrl.distribute import replicas
from tfrl.errors import TfrlError

_SCORES = ("episode_return", "episode_return_std", "episode_length", "success_rate")
_WRITERS = (
    *(stock.ModelCheckpoint, stock.CSVLogger, stock.TensorBoard, stock.BackupAndRestore),
    *(stock.ProgbarLogger, stock.RemoteMonitor),
)


def for_this_worker(callbacks: Sequence[Any]) -> list[Any]:
    """Beyond rank 0, those that write are left out, and the others are silent."""
    if replicas.current().rank == 0:
        return list(callbacks)
    kept = [x for x in callbacks if not getattr(x, "rank_zero_only", isinstance(x, _WRITERS))]
    for callback in kept:
        if getattr(callback, "verbose", 0):
            callback.verbose = 0
    return kept


def prepare_monitors(callbacks: Sequence[Any], validates: bool) -> None:
    """Refuses a `val_` key that will never be logged, and tells Keras which scores should rise."""
    could_add_keys = any(
        not type(one).__module__.startswith(("keras", "tfrl")) for one in callbacks
    )
    available = [f"val_{key}" for key in _SCORES] if validates else []
    for callback in callbacks:
        monitor = getattr(callback, "monitor", None)
        if not isinstance(monitor, str) or not getattr(callback, "save_best_only", True):
            continue
        if monitor.startswith("val_") and monitor not in available and not could_add_keys:
            remedy = (
                f"Monitor one of {', '.join(available)}."
                if validates
                else "This call does not validate: pass `validation_env`, or an id as `env`."
            )
            name = type(callback).__name__
            raise TfrlError(f"{name} monitors {monitor!r}, which is not logged. {remedy}")
        if getattr(callback, "mode", None) == "auto":
            if monitor.endswith(("episode_return", "success_rate")):
                callback.mode = "max"
            elif monitor.endswith("loss"):
                callback.mode = "min"


def forget_nan_records(callbacks: Sequence[Any]) -> None:
    """An epoch without updates or episodes logs NaN, which a Keras monitor could never beat."""
    for callback in callbacks:
        best = getattr(callback, "best", None)
        if isinstance(best, float) and np.isnan(best):
            callback.best = None
