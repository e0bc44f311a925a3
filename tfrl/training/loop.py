"""Epochs, validation, callbacks and checkpoints around any source of rounds."""

import concurrent.futures
import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator

from tfrl.checkpoints.state import capture, restore
from tfrl.envs.collector import Episode
from tfrl.envs.info_keys import InfoKeys
from tfrl.errors import is_from_environment, warn
from tfrl.training import health, interrupts
from tfrl.training.evaluation import EpisodeLimit, pooled, summarize
from tfrl.training.keras_callbacks import Callbacks
from tfrl.training.logs import Logs, mean_logs
from tfrl.training.plan import Epochs
from tfrl.training.resuming import Resumption
from tfrl.training.rounds import Report, Rounds
from tfrl.training.training_envs import repeating
from tfrl.training.updater import Updater
from tfrl.training.validation import Validation


@dataclasses.dataclass
class Position:
    """How far a call of `fit` has come."""

    stateful = (
        *("origin", "epoch", "limit", "whole_epochs", "has_stopped"),
        *("keys", "batch", "updates", "episodes"),
    )

    origin: int  # The clock when the call began.
    epoch: int
    limit: EpisodeLimit
    whole_epochs: int = 0  # Fewer than those that ended, if `steps` cut one short.
    has_stopped: bool = False
    keys: list[str] = dataclasses.field(default_factory=list)
    batch: int = 0  # This and the rest are of the epoch under way.
    updates: list[Logs] = dataclasses.field(default_factory=list)
    episodes: list[Episode] = dataclasses.field(default_factory=list)


class Loop:
    """One call of `fit`. To callbacks, a batch is one round."""

    def __init__(
        self,
        rounds: Rounds,
        updater: Updater,
        callbacks: Callbacks,
        validation: Validation | None,
        resumption: Resumption | None,
        diagnostics: health.Diagnostics,
        info_keys: InfoKeys | None = None,
    ) -> None:
        self._info_keys = info_keys or {}
        self._rounds, self._updater, self._callbacks = rounds, updater, callbacks
        self._validation, self._resumption, self._diagnostics = validation, resumption, diagnostics
        self._counters, self._replicas = updater.counters, updater.replicas
        self._has_env = rounds.clock == "env_steps"

    @property
    def _step(self) -> int:
        return self._counters.read(self._rounds.clock)

    def run(self, epochs: Epochs, held_out: Callable[[], Logs] | None = None) -> bool:
        """Returns False if TerminateOnNaN ended it, perhaps in the middle of a step.

        `held_out` gives each epoch's losses on data that is not trained on.
        """
        self._held_out = held_out
        callbacks, length = self._callbacks, epochs.steps_per_epoch
        total, due = self._begin(epochs)
        position, first_step, first_update = self._position, self._step, self._updates
        logs, is_finite = callbacks.rows[-1][1] if callbacks.rows else {}, True
        try:
            with concurrent.futures.ThreadPoolExecutor(1, "tfrl-updates") as helper:
                for count in due:
                    steps = min((count + 1) * length, total)
                    logs = self._epoch(position.origin + steps, helper)
                    position.whole_epochs = steps // length
                    self._save()
                    if position.has_stopped:
                        break
        except health.NotFinite as error:
            if not callbacks.terminates_on_nan or self._replicas.size > 1:
                raise
            warn(str(error))
            callbacks.report_nan(position.batch)
            is_finite = False
        callbacks.all.on_train_end(logs)
        if is_finite and self._step > first_step and self._updates == first_update:
            health.warn_of_no_update(self._step - first_step)
        if self._validation and is_finite and callbacks.rows:
            self._validation.after_fit(was_selected=position.has_stopped or callbacks.select_best)
        return is_finite

    @property
    def _updates(self) -> int:
        return self._counters.read_updates()

    def _begin(self, epochs: Epochs) -> tuple[int, range]:
        """The steps from the call's origin to its end, and the epochs that are still to run."""
        with repeating(bool(self._resumption and self._resumption.is_restoring)):
            restored_epoch = self._callbacks.begin()
        self._updater.synchronize()
        first = self._replicas.gather(restored_epoch or epochs.initial_epoch)[0]
        limit = self._validation.limit if self._validation else EpisodeLimit()
        position = self._position = Position(self._step, first, limit)
        if self._resumption:
            self._resumption.restore_loop(position, self._callbacks)
        if position.keys and any(f"info_{key}" not in position.keys for key in self._info_keys):
            warn("This run began without info_keys, and its logs keep the columns that they have.")
        length = epochs.steps_per_epoch
        total = epochs.total_steps - (first - epochs.initial_epoch) * length
        left = position.origin + total - self._step
        was_cut_short = position.epoch - first > position.whole_epochs
        is_done = position.has_stopped or (was_cut_short and left <= 0 and not position.batch)
        due = range(0) if is_done else range(position.whole_epochs, math.ceil(total / length))
        self._callbacks.set_remaining(position.epoch + len(due), max(left, 0))
        return total, due

    def _epoch(self, until_step: int, helper: concurrent.futures.Executor) -> Logs:
        callbacks, position, optimizer = self._callbacks, self._position, self._updater.optimizer
        # A resumed epoch begins a second time, and a scheduler must not cut the rate again.
        optimizer_state = capture(optimizer.variables) if position.batch else None
        with repeating(position.batch > 0):
            callbacks.all.on_epoch_begin(position.epoch)
        if optimizer_state:
            restore(optimizer.variables, optimizer_state)
        started, first_step = time.perf_counter(), self._step
        with self._saving_on_env_error():
            self._train(until_step, helper)
        speed = self._replicas.gather((self._step - first_step) / (time.perf_counter() - started))
        self._check_weights()
        if self._updater.synchronize():
            warn(
                "The workers' weights had diverged, and were set to rank 0's. Give them "
                "processors of one kind, and let any code of yours change all of them alike."
            )
        logs = self._logs(self._validate(), speed[0])
        callbacks.end_epoch(position.epoch, logs)
        self._diagnostics.after_epoch(logs)
        position.has_stopped = callbacks.stop_training = self._should_stop()
        position.epoch, position.batch = position.epoch + 1, 0
        position.updates, position.episodes = [], []
        return logs

    def _train(self, until_step: int, helper: concurrent.futures.Executor) -> None:
        rounds, position = self._rounds, self._position
        try:
            while self._step < until_step and not self._should_stop():
                if position.batch:
                    self._exit_if_signalled()
                self._callbacks.begin_batch(position.batch)
                updates, episodes = self._record(rounds.run_round(until_step, helper))
                logs = mean_logs(updates) | {rounds.clock: self._step}
                if episodes:
                    logs |= summarize(episodes, rounds.reports_success, self._info_keys)
                self._callbacks.end_batch(position.batch, logs)
                position.batch += 1
        finally:
            rounds.stop()
        self._record(rounds.flush())

    def _should_stop(self) -> bool:
        return self._replicas.any(self._callbacks.stop_training)

    def _validate(self) -> Logs:
        if not (self._validation or self._held_out):
            return {}
        self._callbacks.all.on_test_begin()
        with self._saving_on_env_error():
            scores = self._validation.after_epoch() if self._validation else {}
        if scores is None:
            self._exit_if_signalled()
        scores = scores or {}
        if self._held_out:  # Each worker draws its own noise, and all must decide alike.
            scores = scores | self._replicas.gather(self._held_out())[0]
        self._callbacks.all.on_test_end(scores)
        return scores

    def _record(self, report: Report) -> Report:
        """Pools the workers' reports, and adds them to this epoch's."""
        updates, episodes = report
        if self._replicas.size > 1:
            everyone = self._replicas.gather((updates, [vars(one) for one in episodes]))
            updates = list(map(mean_logs, zip(*(one[0] for one in everyone), strict=True)))
            episodes = pooled(one[1] for one in everyone)
        health.check_updates(updates, self._step)
        self._position.updates += updates
        self._position.episodes += episodes
        return Report(updates, episodes)

    def _logs(self, scores: Logs, speed: float) -> Logs:
        position = self._position
        logs = dict.fromkeys(self._updater.log_keys, math.nan) | mean_logs(position.updates)
        if self._has_env:
            has_success = self._replicas.any(self._rounds.reports_success)
            has_success = has_success or "success_rate" in scores
            logs |= summarize(position.episodes, has_success, self._info_keys)
            logs["env_steps"] = self._step
        logs |= {"updates": self._updates, "steps_per_second": speed}
        logs |= {f"val_{key}": value for key, value in scores.items()}
        position.keys = position.keys or list(logs)  # CSVLogger fixes its columns at the first.
        return {key: logs.get(key, math.nan) for key in position.keys}

    def _check_weights(self) -> None:
        weights = self._updater.networks.weights
        health.check_weights(((weight.path, weight.numpy()) for weight in weights), self._step)

    def _save(self) -> None:
        if self._resumption:
            self._resumption.save(self._position, self._callbacks)

    def _exit_if_signalled(self) -> None:
        """If any worker got SIGINT or SIGTERM, all save any checkpoint and exit."""
        is_deferred = self._resumption or self._replicas.size == 1
        if is_deferred and (number := max(self._replicas.gather(interrupts.pending()))):
            self._record(self._rounds.flush())
            self._check_weights()
            self._save()
            raise interrupts.exception_for(number)

    @contextlib.contextmanager
    def _saving_on_env_error(self) -> Iterator[None]:
        """If an environment fails, saves what was learned up to then, and says so on its error."""
        try:
            yield
        except Exception as error:
            if is_from_environment(error) or isinstance(error, health.OthersEnvironmentFailed):
                error.add_note(f"Training was at step {self._step:,}.")
                if self._step > self._position.origin and self._rounds.stop():
                    error.add_note(self._save_after_failure())
            raise

    def _save_after_failure(self) -> str:
        if not self._resumption:
            return "The agent keeps what it has learnt: `fit` carries on in new environments."
        self._record(self._rounds.flush())
        self._check_weights()
        self._position.batch = max(1, self._position.batch)  # It marks an epoch as under way.
        self._save()
        return "A checkpoint holds every step up to there. Start the run again to resume from it."
