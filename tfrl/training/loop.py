"""Epochs, validation and Keras callbacks around the rounds of training."""

import concurrent.futures
import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import keras

from tfrl.checkpoints.state import capture, restore
from tfrl.distribute import replicas
from tfrl.envs.collector import Episode
from tfrl.errors import is_from_environment, warn
from tfrl.training import health, interrupts, monitors
from tfrl.training.agreement import follow_first_worker
from tfrl.training.asynchronous import AsynchronousRounds
from tfrl.training.evaluation import EpisodeLimit, pooled, summarize
from tfrl.training.resuming import Checkpoint
from tfrl.training.rounds import Report, Rounds
from tfrl.training.updates import Logs
from tfrl.training.validation import Validation


@dataclasses.dataclass
class Position:
    """How far a call of `fit` has come."""

    origin: int  # The agent's steps when the call began.
    epoch: int
    limit: EpisodeLimit
    whole_epochs: int = 0  # Fewer than those that ended, if `steps` cut one short.
    has_stopped: bool = False
    rows: list[tuple[int, Logs]] = dataclasses.field(default_factory=list)
    keys: list[str] = dataclasses.field(default_factory=list)
    batch: int = 0  # This and the rest are of the epoch under way.
    updates: list[Logs] = dataclasses.field(default_factory=list)
    episodes: list[Episode] = dataclasses.field(default_factory=list)

    def get_state(self) -> dict[str, Any]:
        return vars(self) | {"limit": vars(self.limit)}

    def set_state(self, state: dict[str, Any]) -> None:
        vars(self.limit).update(state.get("limit", {}))  # The first checkpoints had none.
        vars(self).update(state, limit=self.limit)


class Loop:
    """One call of `fit`. To callbacks, a batch is one round."""

    def __init__(
        self,
        agent: Any,
        rounds: Rounds | AsynchronousRounds,
        validation: Validation | None,
        callbacks: Sequence[keras.callbacks.Callback],
        params: dict[str, Any],
        checkpoint: Checkpoint | None,
    ) -> None:
        self._agent, self._rounds, self._validation = agent, rounds, validation
        self._params, self._checkpoint = params, checkpoint
        self._position: Position
        monitors.prepare_monitors(callbacks, validates=validation is not None)
        self._given = monitors.for_this_worker(callbacks)
        keeper = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda epoch, logs: self._position.rows.append((epoch, dict(logs)))
        )
        self._callbacks = keras.callbacks.CallbackList(
            [*self._given, keeper], add_history=True, model=agent, **params
        )

    def run(self, initial_epoch: int) -> bool:
        """Returns whether the environments are fit to be continued."""
        agent, callbacks = self._agent, self._callbacks
        agent.stop_training, agent._initial_epoch = False, None
        callbacks.on_train_begin()
        follow_first_worker(agent)
        # BackupAndRestore sets `_initial_epoch`.
        first = replicas.current().gather(agent._initial_epoch or initial_epoch)[0]
        limit = self._validation.limit if self._validation else EpisodeLimit()
        position = self._position = Position(agent.env_steps, first, limit)
        if self._checkpoint:
            self._checkpoint.restore_loop(position, callbacks.callbacks)
        length = self._params["steps_per_epoch"]
        total = self._params["total_steps"] - (first - initial_epoch) * length
        left = position.origin + total - agent.env_steps
        was_cut_short = position.epoch - first > position.whole_epochs
        is_done = position.has_stopped or (was_cut_short and left <= 0 and not position.batch)
        due = range(0) if is_done else range(position.whole_epochs, math.ceil(total / length))
        callbacks.set_params(
            self._params | {"epochs": position.epoch + len(due), "total_steps": max(left, 0)}
        )
        start = agent.env_steps, agent.updates
        logs, is_sound = position.rows[-1][1] if position.rows else {}, True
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
            self._end_quietly_if_asked(error)
            is_sound = False
        callbacks.on_train_end(logs)
        if is_sound and agent.env_steps > start[0] and agent.updates == start[1]:
            health.warn_of_no_update(agent.env_steps - start[0])
        if self._validation and is_sound and position.rows:
            keeps_best = any(
                getattr(one, "restore_best_weights", False) or getattr(one, "save_best_only", False)
                for one in self._given
            )
            self._validation.after_fit(was_selected=position.has_stopped or keeps_best)
        return is_sound

    def _end_quietly_if_asked(self, error: health.NotFinite) -> None:
        """With TerminateOnNaN, `fit` returns. No callback gets the broken epoch to store."""
        enders = [one for one in self._given if isinstance(one, keras.callbacks.TerminateOnNaN)]
        if not enders or replicas.current().size > 1:
            raise error
        warn(str(error))
        enders[0].on_train_batch_end(self._position.batch, {"loss": math.nan})

    def _save(self) -> None:
        if self._checkpoint:
            self._checkpoint.save(self._position, self._callbacks.callbacks)

    def _heed_signal(self) -> None:
        """If any worker was told to end, all save and do so."""
        if self._checkpoint and (number := max(replicas.current().gather(interrupts.pending()))):
            self._record(self._rounds.settle())
            health.check_weights(self._agent)
            self._save()
            raise interrupts.exception_for(number)

    @contextlib.contextmanager
    def _keeping_steps(self) -> Iterator[None]:
        """If an environment fails, saves what was learnt up to then, and says so on its error."""
        try:
            yield
        except Exception as error:
            if is_from_environment(error) or isinstance(error, health.OthersEnvironmentFailed):
                error.add_note(f"Training was at step {self._agent.env_steps:,}.")
                if self._agent.env_steps > self._position.origin and self._rounds.stop():
                    error.add_note(self._save_after_failure())
            raise

    def _save_after_failure(self) -> str:
        if not self._checkpoint:
            return "The agent keeps what it has learnt: `fit` carries on in new environments."
        self._record(self._rounds.settle())
        health.check_weights(self._agent)
        self._position.batch = max(1, self._position.batch)  # It marks an epoch as under way.
        self._save()
        return "A checkpoint holds every step up to there. Start the run again to resume from it."

    def _epoch(self, until_step: int, helper: concurrent.futures.Executor) -> Logs:
        agent, callbacks, position = self._agent, self._callbacks, self._position
        # A resumed epoch begins a second time, and a scheduler must not cut the rate again.
        optimizers = capture(agent.optimizer.variables) if position.batch else None
        callbacks.on_epoch_begin(position.epoch)
        if optimizers:
            restore(agent.optimizer.variables, optimizers)
        started, first_step = time.perf_counter(), agent.env_steps
        with self._keeping_steps():
            self._train(until_step, helper)
        speed = (agent.env_steps - first_step) / (time.perf_counter() - started)
        speed = replicas.current().gather(speed)[0]
        health.check_weights(agent)
        if follow_first_worker(agent):
            warn(
                "The workers' weights had drifted apart, and were set to rank 0's. Give them "
                "processors of one kind, and let any code of yours change all of them alike."
            )
        scores: Logs | None = {}
        if self._validation:
            callbacks.on_test_begin()
            with self._keeping_steps():
                scores = self._validation.after_epoch()
            if scores is None:
                self._heed_signal()
            callbacks.on_test_end(scores)
        logs = self._logs(scores or {}, speed)
        callbacks.on_epoch_end(position.epoch, logs)
        monitors.forget_nan_records(callbacks.callbacks)
        agent.symptoms.note_coarse_inputs(agent.policy.encoder.coarse_inputs())
        agent.symptoms.look(logs, agent.hyperparameters.gamma, agent.saturation_remedy)
        position.has_stopped = agent.stop_training = replicas.current().any(agent.stop_training)
        position.epoch, position.batch = position.epoch + 1, 0
        position.updates, position.episodes = [], []
        return logs

    def _train(self, until_step: int, helper: concurrent.futures.Executor) -> None:
        agent, rounds, position = self._agent, self._rounds, self._position
        # Keras's list would search the logs for tensors, which takes as long as a small update.
        callbacks = self._callbacks.callbacks
        try:
            while agent.env_steps < until_step and not replicas.current().any(agent.stop_training):
                if position.batch:
                    self._heed_signal()
                for callback in callbacks:
                    callback.on_train_batch_begin(position.batch, logs={})
                updates, episodes = self._record(rounds.play(until_step, helper))
                logs = _mean(updates) | {"env_steps": agent.env_steps}
                if episodes:
                    logs |= summarize(episodes, rounds.reports_success)
                for callback in callbacks:
                    callback.on_train_batch_end(position.batch, logs=logs)
                position.batch += 1
        finally:
            rounds.stop()
        self._record(rounds.settle())

    def _record(self, report: Report) -> Report:
        """Pools what the workers report, and files it under this epoch."""
        updates, episodes = report
        if replicas.current().size > 1:
            everyone = replicas.current().gather([updates, [vars(one) for one in episodes]])
            updates = [_mean(logs) for logs in zip(*(one[0] for one in everyone), strict=True)]
            episodes = pooled(one[1] for one in everyone)
        health.check_updates(updates, self._agent.env_steps)
        self._position.updates += updates
        self._position.episodes += episodes
        return updates, episodes

    def _logs(self, scores: Logs, speed: float) -> Logs:
        agent, position = self._agent, self._position
        has_success = replicas.current().any(self._rounds.reports_success)
        logs = dict.fromkeys(agent.log_keys, math.nan) | _mean(position.updates)
        logs |= summarize(position.episodes, has_success or "success_rate" in scores)
        logs |= {"env_steps": agent.env_steps, "updates": agent.updates, "steps_per_second": speed}
        logs |= {f"val_{key}": value for key, value in scores.items()}
        position.keys = position.keys or list(logs)  # CSVLogger fixes its columns at the first.
        return {key: logs.get(key, math.nan) for key in position.keys}


def _mean(logs: Sequence[Logs]) -> Logs:
    return {key: sum(one[key] for one in logs) / len(logs) for key in logs[0]} if logs else {}
