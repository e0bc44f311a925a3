"""Running Keras's callbacks on an agent, whose batches are rounds and who may have peers."""

import math
from collections.abc import Mapping, Sequence

import keras
import numpy as np
from keras import callbacks as stock

from tfrl.distribute.replicas import Replicas
from tfrl.errors import TfrlError
from tfrl.ops import internals
from tfrl.training.logs import Logs
from tfrl.training.plan import Epochs
from tfrl.training.validation import Validation

type Callback = keras.callbacks.Callback

_SCORES = ("episode_return", "episode_return_std", "episode_length", "success_rate")
_WRITERS = (
    *(stock.ModelCheckpoint, stock.CSVLogger, stock.TensorBoard, stock.BackupAndRestore),
    *(stock.ProgbarLogger, stock.RemoteMonitor),
)


class Callbacks:
    """The callbacks of one call of `fit`. `model` is only what they find as `self.model`.

    Beside Keras's keys, their `params` have "total_steps", "clock", "validation" and "replicas".
    """

    def __init__(self, model: keras.Model, given: Sequence[Callback], verbose: int | str) -> None:
        self._model, self.given, self._verbose = model, list(given), verbose
        self.rows: list[tuple[int, Logs]] = []  # Each epoch's logs, as all callbacks left them.

    def prepare(
        self,
        epochs: Epochs,
        clock: str,
        validation: Validation | None,
        replicas: Replicas,
        holds_out_data: bool = False,
    ) -> None:
        _prepare_monitors(self.given, validation, holds_out_data)
        self._params: dict[str, object] = {
            "verbose": self._verbose,
            "clock": clock,
            **epochs.params(),
        }
        self._params |= {"validation": validation, "replicas": replicas}
        keeper = stock.LambdaCallback(
            on_epoch_end=lambda i, logs: self.rows.append((i, dict(logs)))
        )
        active = _without_output(self.given) if replicas.rank else self.given
        self.all = stock.CallbackList(
            [*active, keeper], add_history=True, model=self._model, **self._params
        )

    def begin(self) -> int | None:
        """Calls `on_train_begin`, and returns the epoch that BackupAndRestore has gone back to."""
        self.stop_training = False
        internals.take_restored_epoch(self._model)
        self.all.on_train_begin()
        return internals.take_restored_epoch(self._model)

    def set_remaining(self, last_epoch: int, steps: int) -> None:
        self.all.set_params(self._params | {"epochs": last_epoch, "total_steps": steps})

    @property
    def stop_training(self) -> bool:
        return bool(self._model.stop_training)

    @stop_training.setter
    def stop_training(self, value: bool) -> None:
        self._model.stop_training = value

    # CallbackList would search the logs for tensors, which takes as long as a small update.
    def begin_batch(self, batch: int) -> None:
        for callback in self.all.callbacks:
            callback.on_train_batch_begin(batch, logs={})

    def end_batch(self, batch: int, logs: Mapping[str, float]) -> None:
        for callback in self.all.callbacks:
            callback.on_train_batch_end(batch, logs=logs)

    def end_epoch(self, epoch: int, logs: Logs) -> None:
        self.all.on_epoch_end(epoch, logs)
        # An epoch without updates or episodes logs NaN, which a monitor could never beat.
        for callback in self.all.callbacks:
            best = getattr(callback, "best", None)
            if isinstance(best, float) and np.isnan(best):
                callback.best = None

    @property
    def select_best(self) -> bool:
        """Whether any keeps or restores the weights of the best epoch."""
        flags = ("restore_best_weights", "save_best_only")
        return any(getattr(one, flag, False) for one in self.all.callbacks for flag in flags)

    @property
    def terminates_on_nan(self) -> bool:
        return any(isinstance(one, stock.TerminateOnNaN) for one in self.given)

    def report_nan(self, batch: int) -> None:
        """Only to TerminateOnNaN, so that no other callback stores the broken weights."""
        first = next(one for one in self.given if isinstance(one, stock.TerminateOnNaN))
        first.on_train_batch_end(batch, {"loss": math.nan})


def _without_output(callbacks: Sequence[Callback]) -> list[Callback]:
    """For ranks beyond 0: those that write files are left out, and the others are silent."""
    kept = [x for x in callbacks if not getattr(x, "rank_zero_only", isinstance(x, _WRITERS))]
    for callback in kept:
        if getattr(callback, "verbose", 0):
            callback.verbose = 0
    return kept


def _prepare_monitors(
    callbacks: Sequence[Callback], validation: Validation | None, holds_out_data: bool
) -> None:
    """Refuses a `val_` key that will never be logged, and tells Keras which scores should rise."""
    could_add_keys = any(
        not type(one).__module__.startswith(("keras", "tfrl")) for one in callbacks
    )
    measures = [f"info_{key}" for key in validation.info_keys] if validation else []
    available = [f"val_{key}" for key in (*_SCORES, *measures)] if validation else []
    available += ["val_loss", "val_action_error"] * holds_out_data
    for callback in callbacks:
        monitor = getattr(callback, "monitor", None)
        if not isinstance(monitor, str) or not getattr(callback, "save_best_only", True):
            continue
        if monitor.startswith("val_") and monitor not in available and not could_add_keys:
            remedy = (
                f"Monitor one of {', '.join(available)}."
                if available
                else "This call does not validate: pass `validation_env`, or an id as `env`."
            )
            name = type(callback).__name__
            raise TfrlError(f"{name} monitors {monitor!r}, which is not logged. {remedy}")
        if getattr(callback, "mode", None) == "auto":
            if monitor.removeprefix("val_").startswith("info_"):
                raise TfrlError(
                    f"{type(callback).__name__} cannot know whether {monitor!r} should rise or "
                    'fall. Give it mode="max" or mode="min".'
                )
            if monitor.endswith(("episode_return", "success_rate")):
                callback.mode = "max"
            elif monitor.endswith(("loss", "action_error")):
                callback.mode = "min"
