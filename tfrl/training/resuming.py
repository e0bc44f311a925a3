"""The callback with which a run survives being interrupted."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from tfrl.checkpoints.archive import Damaged
from tfrl.checkpoints.state import capture, restore
from tfrl.checkpoints.store import Store
from tfrl.distribute import replicas
from tfrl.errors import TfrlError, warn
from tfrl.files import PathLike, sole_writer
from tfrl.settings import refuse_changes
from tfrl.training import interrupts
from tfrl.training.callback_state import capture_callbacks, restore_callbacks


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

    @contextlib.contextmanager
    def opened(self, agent: Any, terms: Mapping[str, Any]) -> Iterator[bool]:
        """Claims the directory for a run on these terms. Gives whether there is one to resume."""
        self._agent, self._terms = agent, dict(terms)
        self._store = Store(self._directory / f"worker-{replicas.current().rank}")
        self._has_warned = False
        with sole_writer(self._store.folder):
            self._saved = self._find()
            if self._saved:
                self._check_terms(self._saved["terms"])
            self._terms["seed"] = agent.seed
            self._store.drop_newer()
            with interrupts.held_back():
                yield bool(self._saved)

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

    def _check_terms(self, stored: Mapping[str, Any]) -> None:
        if self._agent.given.seed is None:  # It was drawn, so each start draws another.
            self._agent.seed = stored["seed"]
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
        state = {
            "terms": self._terms,
            "agent": capture(self._agent.state_parts()),
            "workers": capture(self._session.workers),
            "position": capture(position),
            "callbacks": capture_callbacks(callbacks),
        }
        try:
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
        replicas.current().gather(None)  # None lets go of an old one until all have the new.
        self._store.tidy()
