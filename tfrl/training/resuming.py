"""Saving a run's checkpoints, and resuming from the newest that is whole."""

import contextlib
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from tfrl.checkpoints.archive import CorruptCheckpoint
from tfrl.checkpoints.folders import Anchor
from tfrl.checkpoints.layout import RunState
from tfrl.checkpoints.state import capture, restore
from tfrl.checkpoints.store import Store, worker_store
from tfrl.checkpoints.terms import refuse_changes, warn_of_other_choices
from tfrl.distribute.replicas import Replicas
from tfrl.envs.credentials import without_secrets
from tfrl.envs.making import EnvRecipe
from tfrl.errors import TfrlError, warn
from tfrl.files import lock_directory
from tfrl.memory.ring import Ring
from tfrl.settings import merge
from tfrl.training import interrupts
from tfrl.training.callback_state import capture_callbacks, restore_callbacks
from tfrl.training.counters import Counters
from tfrl.training.keras_callbacks import Callbacks
from tfrl.training.plan import Epochs
from tfrl.training.settings import TrainingSettings

# For each agent, the directory of its last call of `fit` with a checkpoint, and its steps after it.
_last_calls: weakref.WeakKeyDictionary[Counters, tuple[Path, int]] = weakref.WeakKeyDictionary()


class Construction(NamedTuple):
    """How an agent was made, beside its hyperparameters."""

    has_given_seed: bool
    overrides: list[str] | None  # The settings that were passed to `for_env`, if that made it.
    choices: dict[str, object]  # What was chosen for speed, which depends on the machine.
    acting: str | None  # Where the policy runs as it collects, once it does.


class Resumable(Protocol):
    seed: int

    @property
    def hyperparameters(self) -> TrainingSettings: ...

    def construction(self) -> Construction: ...

    def state_parts(self) -> dict[str, object]:
        """What training changes in it, beside weights, optimizers and counters."""


def _steps_of(state: RunState, clock: str) -> int:
    stored = Counters()
    restore({"counters": stored}, state["parts"]["agent"])
    return stored.read(clock)


class Resumption:
    """The checkpoints of one call of `fit`. `terms` are what must not change between restarts."""

    def __init__(
        self,
        directory: Path,
        model: Resumable,
        terms: Mapping[str, object],
        epochs: Epochs,
        replicas: Replicas,
    ) -> None:
        self._directory, self._model, self._terms = directory, model, dict(terms)
        self._total_steps, self._replicas = epochs.total_steps, replicas
        self._store = worker_store(directory, replicas.rank)
        self._has_warned = False

    @contextlib.contextmanager
    def claimed(self, counters: Counters, clock: str = "env_steps") -> Iterator[bool]:
        """Locks the directory, and defers signals. Yields whether there is a run to resume."""
        with lock_directory(self._store.folder):
            self._anchor = Anchor(self._store.folder, self._directory)
            self._saved = self._find()
            if self._saved:
                self._refuse_rewinding(counters, clock, _steps_of(self._saved, clock))
                self._check_terms(self._saved)
                warn_of_other_choices(self._saved["choices"], self._model.construction().choices)
            self._terms["seed"], self._counters = self._model.seed, counters
            self._store.drop_newer()
            directory = self._directory.resolve()
            try:
                with interrupts.deferred():
                    yield bool(self._saved)
            finally:
                _last_calls[counters] = directory, counters.read(clock)

    def _refuse_rewinding(self, counters: Counters, clock: str, stored_steps: int) -> None:
        """Going back is right only over steps of this very run, which a failure left unsaved."""
        steps = counters.read(clock)
        is_own = _last_calls.get(counters) == (self._directory.resolve(), steps)
        if self._replicas.any(steps > stored_steps and not is_own):
            raise TfrlError(
                f"This agent has trained for {steps:,} steps, and the checkpoint in "
                f"{self._directory} would take it back to {stored_steps:,}. To train on, name a "
                "new directory. To go back to that run, make a new agent."
            )

    def _find(self) -> RunState | None:
        """The newest state that is whole on every worker."""
        replicas, problems = self._replicas, list[str]()
        held = replicas.gather(self._store.numbers())
        for number in sorted(set(held[0]).intersection(*held), reverse=True):
            saved, problem = None, None
            try:
                saved = self._store.choose(number)
            except CorruptCheckpoint as error:
                problem = str(error)
            if not any(found := replicas.gather(problem)):
                if problems:
                    warn(f"{problems[0]} The run goes on from the checkpoint before.")
                return saved
            problems += filter(None, found)
        # A crash can come between two workers' first checkpoints.
        if not problems and max(max(numbers, default=0) for numbers in held) <= 1:
            for number in held[replicas.rank]:
                stored = Store(self._store.folder).choose(number)["terms"]
                refuse_changes(stored, self._terms, self._directory)
            return None
        reason = " ".join(dict.fromkeys(problems)) or "The workers have none in common."
        raise TfrlError(
            f"No checkpoint in {self._directory} can be used. {reason} Restore it from a backup, "
            "use as many workers as wrote it, or remove that directory to start afresh."
        )

    def _check_terms(self, state: RunState) -> None:
        stored, model = state["terms"], self._model
        if not model.construction().has_given_seed:  # Then each start draws another.
            model.seed = stored["seed"]
        if stored["agent"] == self._terms["agent"]:  # What it predates had the class's default.
            settings = model.hyperparameters.of(state["settings"])
            stored = merge(settings.model_dump(mode="json"), stored)
        refuse_changes(stored, self._terms | {"seed": model.seed}, self._directory)

    def track(
        self,
        parts: Mapping[str, object],
        ring: Ring | None,
        env: EnvRecipe | None,
        rejoin_episodes: Callable[[], bool],
    ) -> None:
        """Takes the live objects that checkpoints hold, and restores them if there is one."""
        self._parts, self._ring, self._env = dict(parts), ring, env
        if not self._saved:
            return
        if ring is not None:
            self._store.fill(ring)
        for name, part in parts.items():
            restore(part, self._saved["parts"][name])
        if not rejoin_episodes():
            warn(
                "The environment did not repeat its episode when given the same seed and actions, "
                "or is a VectorEnv, or the episode is very long. The run goes on from fresh "
                "episodes, and so will differ from one that was never interrupted."
            )

    @property
    def is_restoring(self) -> bool:
        """Whether a stored run has been found, and its loop is yet to be restored."""
        return bool(self._saved)

    def restore_loop(self, position: object, callbacks: Callbacks) -> None:
        if self._saved:
            restore(position, self._saved["position"])
            callbacks.rows[:] = self._saved["epochs"]
            restore_callbacks(callbacks.all.callbacks, self._saved["callbacks"], callbacks.rows)
        self._saved = None

    def save(self, position: object, callbacks: Callbacks) -> None:
        construction = self._model.construction()
        state = RunState(
            terms=self._terms,
            settings=self._model.hyperparameters.model_dump(mode="json"),
            overrides=construction.overrides,
            choices=construction.choices,
            env_args=without_secrets(self._env.args) if self._env else None,
            total_steps=self._total_steps,
            env_steps=self._counters.env_steps,
            parts={name: capture(part) for name, part in self._parts.items()},
            position=capture(position),
            epochs=callbacks.rows,
            callbacks=capture_callbacks(callbacks.all.callbacks),
        )
        try:
            with self._anchor.writing():
                dropped = self._store.write(state, self._ring)
        except OSError as error:
            raise TfrlError(
                f"A checkpoint could not be written to {self._directory}: {error.strerror}. Any "
                "earlier one is intact. Free some space there, and start again to carry on from it."
            ) from error
        if dropped and not self._has_warned:
            self._has_warned = True
            warn(
                f"Checkpoints hold None in place of objects of type {', '.join(sorted(dropped))}, "
                "from an `info` or a callback. Use numbers, text and arrays for what is needed."
            )
        self._replicas.gather(None)  # Barrier: delete old ones only after all have saved.
        self._store.prune()
