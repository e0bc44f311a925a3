"""Training environments that outlast a call of `fit`, so that the next call carries on."""

import atexit
import collections
import contextlib
import functools
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import gymnasium as gym

from tfrl.distribute.replicas import Replicas
from tfrl.envs.groups import EnvGroup
from tfrl.envs.opening import EnvLike, as_recipe, check_distinct, is_env_instance, open_envs
from tfrl.envs.threads import PinnedGroup
from tfrl.errors import TfrlError, is_from_environment, warn
from tfrl.training.actor_learner import ActorLearner
from tfrl.training.asynchronous import AsynchronousRounds
from tfrl.training.rounds import Rounds
from tfrl.training.settings import TrainingSettings

# The environments of dropped agents, by the thread that must close them.
_unclosed: dict[threading.Thread, list[contextlib.ExitStack]] = collections.defaultdict(list)


class Source(NamedTuple):
    """What a session's environments were made from."""

    env: EnvLike
    num_envs: int


@contextlib.contextmanager
def open_groups(
    env: EnvLike, num_envs: int | None, settings: TrainingSettings, replicas: Replicas
) -> Iterator[list[EnvGroup]]:
    """One group of environments, or one for each asynchronous thread."""
    threads = settings.async_threads
    if threads > 1 and is_env_instance(env):
        warn(
            "One environment instance cannot be shared between threads, so there is one worker "
            f"instead of async_workers={threads}. Pass an id, or a function that makes one."
        )
        threads = 1
    make = functools.partial(open_envs, env, num_envs or settings.num_envs, settings.vectorization)
    with contextlib.ExitStack() as stack:
        groups: list[EnvGroup] = []
        for _ in range(threads or 1):
            groups.append(PinnedGroup(make) if threads > 1 else make())
            stack.callback(groups[-1].close)
            if num_envs not in (None, groups[-1].size):
                raise TfrlError(
                    f"num_envs={num_envs}, but `env` is {groups[-1].size} ready-made. Leave "
                    "num_envs out, or pass an id or a function that makes one environment."
                )
        if len(set(replicas.gather(groups[0].size))) > 1:
            raise TfrlError("Every worker needs the same number of environments.")
        if threads > 1:
            check_distinct([x for group in groups if (x := group.example()) is not None])
        yield groups


class Session:
    """`stack` closes the environments, at the latest when the session is garbage-collected."""

    def __init__(
        self,
        source: Source | None,
        actor_learners: list[ActorLearner],
        replicas: Replicas,
        stack: contextlib.ExitStack,
    ) -> None:
        self.source = self._first_source = source  # None while they cannot be continued.
        self.actor_learners, self._replicas = actor_learners, replicas
        self.groups = [one.collector.group for one in actor_learners]
        threads = [group.thread for group in self.groups if isinstance(group, PinnedGroup)]
        self.rounds: Rounds = (
            AsynchronousRounds(actor_learners, threads) if threads else actor_learners[0]
        )
        self.is_training = False
        self._thread, self._stack = threading.current_thread(), stack
        self._definitions = _definitions(self.groups[0])
        self._finalizer = weakref.finalize(self, _close_on, self._thread, stack)

    def can_continue(self, source: Source | None) -> bool:
        """Whether making environments from `source` now, on this thread, would give the same."""
        if source is None or source != self.source:
            return False
        pairs = zip(self._definitions, _definitions(self.groups[0]), strict=True)
        return self._thread is threading.current_thread() and all(a is b for a, b in pairs)

    @property
    def num_envs(self) -> int:
        return sum(group.size for group in self.groups)

    @property
    def is_open(self) -> bool:
        return self._finalizer.alive

    @property
    def holds_one_env(self) -> bool:
        return self._finalizer.alive and self.num_envs == 1

    def shares_an_env_with(self, envs: EnvGroup) -> bool:
        theirs = envs.wrapper_stack()[-1]
        return self._finalizer.alive and any(
            one.wrapper_stack()[-1] is theirs for one in self.groups
        )

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """Around a call of `fit`. Failed environments are closed, so that new ones can open."""
        self.is_training = True
        try:
            yield
        except Exception as error:
            if is_from_environment(error):
                self.close_envs()
            raise
        finally:
            self.is_training = False

    def can_lend(self, env: EnvLike) -> bool:
        """Ending a round early involves every worker, while rank 0 may validate alone."""
        source = self._first_source
        is_same = source is not None and source.env == (as_recipe(env) or env)
        return is_same and self._replicas.size == 1

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        """Within, validation may step the environments. Training goes on from new episodes."""
        self._send_pending()
        yield
        self._reset_envs()

    def rejoin_episodes(self) -> bool:
        """After restoring a checkpoint: whether all episodes go on. If not, all are reset."""
        if self._replicas.any(
            not all(x.collector.has_reproduced_episodes for x in self.actor_learners)
        ):
            self._reset_envs()
            return False
        return True

    def _send_pending(self) -> None:
        for one in self.actor_learners:
            one.send_pending()

    def _reset_envs(self) -> None:
        for one in self.actor_learners:
            one.reset_envs()

    def end(self) -> None:
        """Closes the environments, once the learners have all that was collected."""
        self._send_pending()
        self.close_envs()

    def discard(self) -> None:
        """Releases the learners too, as a callback or a traceback may still refer to this."""
        self.close_envs()
        self.actor_learners, self.groups = [], []
        del self.rounds

    def close_envs(self) -> None:
        self.source = None
        if self._finalizer.detach():
            self._stack.close()


def _definitions(envs: EnvGroup) -> list[object]:
    """What the environment's id and the names of its classes refer to at present.

    Running a notebook's cell again, or reloading a module, rebinds them.
    """
    found: list[object] = [gym.registry.get(envs.spec.id) if envs.spec else None]
    for kind in map(type, envs.wrapper_stack()):
        found.append(getattr(sys.modules.get(kind.__module__), kind.__qualname__, None))
    return found


def _close_on(thread: threading.Thread, stack: contextlib.ExitStack) -> None:
    """The garbage collector can run on any thread."""
    if thread is threading.current_thread() or not thread.is_alive():
        stack.close()
    else:
        _unclosed[thread].append(stack)


@atexit.register
def close_dropped_envs() -> None:
    for stack in _unclosed.pop(threading.current_thread(), []):
        stack.close()
