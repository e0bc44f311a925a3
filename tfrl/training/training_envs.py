"""`agent.envs`: the training environments, as callbacks reach them."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from tfrl.envs.attributes import Access
from tfrl.errors import TfrlError
from tfrl.training.actor_learner import ActorLearner
from tfrl.training.rounds import Rounds

_LIFE_CYCLE = ("reset", "step", "close")
_is_repeating = contextvars.ContextVar("is_repeating", default=False)


@contextlib.contextmanager
def repeating(is_repeating: bool) -> Iterator[None]:
    """Around callbacks that a resumed run calls again, whose changes its checkpoint has made."""
    token = _is_repeating.set(is_repeating)
    try:
        yield
    finally:
        _is_repeating.reset(token)


class _Session(Protocol):
    actor_learners: list[ActorLearner]
    rounds: Rounds

    @property
    def is_open(self) -> bool: ...


class TrainingEnvs:
    """The environments that an agent trains in, with the methods of Gymnasium's `SyncVectorEnv`.

    They are there from `on_train_begin` until the agent is closed. An attribute may belong to the
    environment or to any of its wrappers. Validation has environments of its own, which stay as
    they were made. With several workers, each reaches its own.
    """

    def __init__(self, session: Callable[[], _Session | None]) -> None:
        self._session = session

    @property
    def num_envs(self) -> int:
        """How many there are in this process, over all asynchronous workers."""
        return sum(one.collector.group.size for one in self._open().actor_learners)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Reads an attribute of each environment.

        Args:
            name: The attribute. As in Gymnasium, a method is called without arguments.

        Returns:
            A value for each environment.

        Raises:
            TfrlError: If there is no such attribute, or no environments are open.
        """
        return self._access(Access("get_attr", name))

    def set_attr(self, name: str, values: object) -> None:
        """Sets an attribute of each environment. A resumed run repeats this.

        Args:
            name: An attribute that the environment or one of its wrappers already has.
            values: A list or tuple with a value for each environment, or else one value for all.

        Raises:
            TfrlError: If there is no such attribute, or a list's length is not `num_envs`.
        """
        count = self.num_envs
        each = tuple(values) if isinstance(values, list | tuple) else (values,) * count
        if len(each) != count:
            raise TfrlError(
                f"set_attr got {len(each)} values for {count} environments. To give all the same "
                "list, pass [value] * agent.envs.num_envs."
            )
        self._access(Access("set_attr", name, each))

    def call(self, name: str, /, *args: object, **kwargs: object) -> tuple[Any, ...]:
        """Calls a method of each environment. A resumed run repeats this.

        Args:
            name: The method. It may not be `reset`, `step` or `close`.
            *args: Passed to the method.
            **kwargs: Passed to the method.

        Returns:
            What it returned in each environment.

        Raises:
            TfrlError: If there is no such method, or no environments are open.
        """
        return self._access(Access("call", name, args, kwargs))

    def _open(self) -> _Session:
        session = self._session()
        if session is None or not session.is_open:
            raise TfrlError(
                "The agent has no training environments at present. Use agent.envs in a callback "
                "of `fit`, as self.model.envs, or after `fit` and before `close`."
            )
        return session

    def _access(self, access: Access) -> tuple[object, ...]:
        if access.name in _LIFE_CYCLE:
            raise TfrlError(
                f"agent.envs does not reach `{access.name}`, which would break the episodes under "
                "way. Set an attribute that the next `reset` reads."
            )
        session = self._open()
        session.rounds.stop()  # Asynchronous workers finish their rounds, and start again later.
        results: list[object] = []
        for collector in (one.collector for one in session.actor_learners):
            size = collector.group.size
            if _is_repeating.get() and collector.changes.holds_command(access):
                results += [None] * size
            else:
                results += collector.access(
                    access.for_rows(slice(len(results), len(results) + size))
                )
        return tuple(results)
