"""The callback with which a run survives being interrupted."""

import contextlib
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from tfrl.checkpoints.archive import Damaged
from tfrl.checkpoints.folders import Anchor
from tfrl.checkpoints.state import capture, restore
from tfrl.checkpoints.store import Store, worker_store
from tfrl.checkpoints.terms import refuse_changes, stored_settings, warn_of_other_choices
from tfrl.distribute import replicas
from tfrl.distribute.place import rank
from tfrl.envs.credentials import without_secrets
from tfrl.errors import TfrlError, warn
from tfrl.files import PathLike, sole_writer
from tfrl.runtime import device
from tfrl.settings import merge
from tfrl.training import interrupts
from tfrl.training.callback_state import capture_callbacks, restore_callbacks

# For each agent, the directory of its last call of `fit` with a checkpoint, and its steps after it.
_last_calls: weakref.WeakKeyDictionary[keras.Model, tuple[Path, int]] = weakref.WeakKeyDictionary()


class Checkpoint(keras.callbacks.Callback):
    """Saves the whole run after each epoch, and on Ctrl-C or SIGTERM.

    If `directory` holds a checkpoint, `fit` carries on from it, exactly as if it had never
    stopped. The directory belongs to one call of `fit`, whose `epochs` or `steps` are the total.
    """

    def __init__(self, directory: PathLike) -> None:
        super().__init__()
        self._directory = Path(directory)
        if self._directory.is_file():
            raise TfrlError(f"{directory} is a file. Name a directory for the checkpoints.")

    def stored(self) -> dict[str, Any] | None:
        """The newest state in the directory. It is only read, so that needs no lock."""
        return worker_store(self._directory, rank()).newest_state()

    @contextlib.contextmanager
    def opened(self, agent: Any, terms: Mapping[str, Any]) -> Iterator[bool]:
        """Claims the directory for a run on these terms. Gives whether there is one to resume."""
        self._agent, self._terms = agent, dict(terms)
        self._terms["env_args"] = terms["env_args"] and without_secrets(terms["env_args"])
        self._store = worker_store(self._directory, replicas.current().rank)
        self._has_warned = False
        with sole_writer(self._store.folder):
            self._anchor = Anchor(self._store.folder, self._directory)
            self._saved = self._find()
            if self._saved:
                self._refuse_rewinding(self._saved["agent"]["counters"]["env_steps"])
                self._check_terms(self._saved)
                warn_of_other_choices(self._saved.get("choices", {}), choices(agent))
            self._terms["seed"] = agent.seed
            self._store.drop_newer()
            directory = self._directory.resolve()
            try:
                with interrupts.held_back():
                    yield bool(self._saved)
            finally:
                _last_calls[agent] = directory, agent.env_steps

    def on_train_begin(self, logs: Any = None) -> None:
        self._steps = self.params["total_steps"]  # From here on, `params` has those that are left.

    def _refuse_rewinding(self, stored_steps: int) -> None:
        """Going back is right only over steps of this very run, which a failure left unsaved."""
        steps = self._agent.env_steps
        is_own = _last_calls.get(self._agent) == (self._directory.resolve(), steps)
        if replicas.current().any(steps > stored_steps and not is_own):
            raise TfrlError(
                f"This agent has trained for {steps:,} steps, and the checkpoint in "
                f"{self._directory} would take it back to {stored_steps:,}. To train on, name a "
                "new directory. To go back to that run, make a new agent."
            )

    def _find(self) -> Any:
        """The newest state that is whole on every worker."""
        group, problems = replicas.current(), list[str]()
        held = group.gather(self._store.numbers())
        for number in sorted(set(held[0]).intersection(*held), reverse=True):
            saved, problem = None, None
            try:
                saved = self._store.choose(number)
            except Damaged as error:
                problem = str(error)
            if not any(found := group.gather(problem)):
                if problems:
                    warn(f"{problems[0]} The run goes on from the checkpoint before.")
                return saved
            problems += filter(None, found)
        # A crash can come between two workers' first checkpoints.
        if not problems and max(max(numbers, default=0) for numbers in held) <= 1:
            for number in held[group.rank]:
                stored = Store(self._store.folder).choose(number)["terms"]
                refuse_changes(stored, self._terms, self._directory)
            return None
        reason = " ".join(dict.fromkeys(problems)) or "The workers have none in common."
        raise TfrlError(
            f"No checkpoint in {self._directory} can be used. {reason} Restore it from a backup, "
            "use as many workers as wrote it, or remove that directory to start afresh."
        )

    def _check_terms(self, state: Mapping[str, Any]) -> None:
        stored = state["terms"]
        if self._agent.given.seed is None:  # It was drawn, so each start draws another.
            self._agent.seed = stored["seed"]
        if stored["agent"] == self._terms["agent"]:  # What it predates had the class's default.
            settings = self._agent.Hyperparameters(**stored_settings(state))
            stored = merge(settings.model_dump(mode="json"), stored)
        refuse_changes(stored, self._terms | {"seed": self._agent.seed}, self._directory)

    def restore_session(self, session: Any) -> None:
        self._session = session
        if not self._saved:
            return
        if session.ring is not None:
            self._store.fill(session.ring)
        restore(self._agent.state_parts(), self._saved["agent"])
        restore(session.workers, self._saved["workers"])
        if not session.rejoin_episodes():
            warn(
                "The environment did not repeat its episode when given the same seed and actions, "
                "or is a VectorEnv, or the episode is very long. The run goes on from fresh "
                "episodes, and so will differ from one that was never interrupted."
            )

    def restore_loop(self, position: Any, callbacks: Sequence[Any]) -> None:
        if self._saved:
            restore(position, self._saved["position"])
            restore_callbacks(callbacks, self._saved["callbacks"], position.rows)
        self._saved = None

    def save(self, position: Any, callbacks: Sequence[Any]) -> None:
        made, recipe = getattr(self._agent.given, "for_env", None), self._agent.provenance.env
        state = {
            "terms": self._terms,
            "steps": self._steps,
            "settings": self._agent.hyperparameters.model_dump(mode="json"),
            "env_args": recipe and without_secrets(recipe.args),  # The terms' have been JSON.
            "overrides": made and list(made.overrides),
            "choices": choices(self._agent),
            "agent": capture(self._agent.state_parts()),
            "workers": capture(self._session.workers),
            "position": capture(position),
            "callbacks": capture_callbacks(callbacks),
        }
        try:
            with self._anchor.writing():
                dropped = self._store.write(state, self._session.ring)
        except OSError as error:
            raise TfrlError(
                f"A checkpoint could not be written to {self._directory}: {error.strerror}. Any "
                "earlier one is intact. Make room there, and start again to carry on from it."
            ) from error
        if dropped and not self._has_warned:
            self._has_warned = True
            warn(
                f"Checkpoints hold None in place of objects of type {', '.join(sorted(dropped))}, "
                "from an `info` or a callback. Use numbers, text and arrays for what is needed."
            )
        replicas.current().gather(None)  # Barrier: delete old ones only after all have saved.
        self._store.tidy()


def choices(agent: Any) -> dict[str, Any]:
    """What was chosen from the machine, and not from the settings."""
    return {**agent._automatic_choices(), "device": device()}


def sole_checkpoint(callbacks: Sequence[keras.callbacks.Callback]) -> Checkpoint | None:
    found = [one for one in callbacks if isinstance(one, Checkpoint)]
    if len(found) > 1:
        raise TfrlError(
            f"`fit` got {len(found)} Checkpoint callbacks, and a run can resume from only one. "
            "Keep one, and copy its directory for a backup."
        )
    return found[0] if found else None
