"""What an agent does as `fit` begins, trains and ends: the first of its callbacks."""

from collections.abc import Mapping, Sequence

import keras

from tfrl.policies.base import Policy
from tfrl.training.actor import Actor
from tfrl.training.provenance import fingerprint
from tfrl.training.updater import Updater


class FitHooks(keras.callbacks.Callback):
    """Notices what the user changed since training last paused, and finalises moving averages.

    A lagged actor is one round behind the updates, and must still be in the next epoch or `fit`.
    But it must not lag behind weights that were loaded or set in between.
    """

    def __init__(self, policy: Policy, updater: Updater, actors: Sequence[Actor]) -> None:
        super().__init__()
        self._policy, self._updater, self._actors = policy, updater, actors
        self._paused_at: str | None = None  # The weights' fingerprint, while training pauses.
        self._is_paused = True
        self.is_beginning = False  # Whether the other callbacks are in `on_train_begin`.

    def _fingerprint(self) -> str | None:
        lags = any(actor.lagged for actor in self._actors)
        return fingerprint(self._policy.get_weights()) if lags else None

    def on_train_begin(self, logs: object = None) -> None:
        self.is_beginning = self._is_paused = True
        self._paused_at = self._paused_at or self._fingerprint()

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self.is_beginning = False

    def on_train_batch_begin(self, batch: int, logs: object = None) -> None:
        if not self._is_paused:
            return
        if self._paused_at not in (None, self._fingerprint()):
            for actor in self._actors:
                actor.sync_weights()
        self._paused_at, self._is_paused = None, False
        self._updater.retrace_if_stale()

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        self._paused_at, self._is_paused = self._fingerprint(), True

    def on_train_end(self, logs: object = None) -> None:
        self.is_beginning = False
        self._updater.optimizer.finalize_averages()

    def get_state(self) -> dict[str, str | None]:
        return {"paused_at": self._paused_at}

    def set_state(self, state: Mapping[str, str | None]) -> None:
        self._paused_at = state["paused_at"]
