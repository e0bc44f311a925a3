"""Training environments that outlast a call of `fit`, so that the next call carries on."""

import atexit
import collections
import contextlib
import functools
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from tfrl.distribute import replicas
from tfrl.envs.collector import Collector
from tfrl.envs.groups import EnvGroup
from tfrl.envs.opening import EnvLike, as_recipe, check_distinct, is_live, open_envs
from tfrl.envs.threads import EnvThread, PinnedGroup
from tfrl.errors import TfrlError, is_from_environment, warn
from tfrl.memory.ring import Ring
from tfrl.settings import whole_number
from tfrl.training.asynchronous import AsynchronousRounds
from tfrl.training.replay_learner import ReplayLearner
from tfrl.training.rounds import Rounds
from tfrl.training.streams import TRAINING_ENVS

# The environments of dropped agents, by the thread that must close them.
_unclosed: dict[threading.Thread, list[contextlib.ExitStack]] = collections.defaultdict(list)


class Session:
    @classmethod
    def open(
        cls, agent: Any, env: EnvLike, num_envs: int | None, old: "Session | None"
    ) -> "Session":
        """`old` if it can be continued; else a new session, which closes it."""
        count = agent.hyperparameters.num_envs
        count = count if num_envs is None else whole_number("num_envs", num_envs, 1)
        # The caller may step its own instance between two calls, so that one is always reset.
        source = None if is_live(env) else (as_recipe(env) or env, count)
        if old and source and old.source == source and old.is_current():
            return old
        _close_dropped()
        if old and (old.source is None or old.holds_one_env):  # It may be a rig that opens once.
            old.end()
        workers = getattr(agent.hyperparameters, "async_workers", 0)
        if workers > 1 and is_live(env):
            warn(
                "One environment instance cannot be shared out, so there is one worker instead "
                f"of async_workers={workers}. Pass an id, or a function that makes one."
            )
            workers = 1
        with contextlib.ExitStack() as stack:
            collectors, threads, group = [], [], replicas.current()
            opener = functools.partial(open_envs, env, count, agent.hyperparameters.vectorization)
            for worker in range(workers or 1):
                envs: EnvGroup = PinnedGroup(opener) if workers > 1 else opener()
                threads += [envs.thread] if isinstance(envs, PinnedGroup) else []
                stack.callback(envs.close)
                if num_envs is not None and envs.size != num_envs:
                    raise TfrlError(
                        f"num_envs={num_envs}, but `env` is {envs.size} ready-made. Leave "
                        "num_envs out, or pass an id or a function that makes one environment."
                    )
                root = (agent.seed, TRAINING_ENVS, agent.env_steps, *([worker] if worker else []))
                layouts = agent.policy.observations, agent.policy.actions
                collectors.append(Collector(envs, *layouts, root, (group.rank, group.size)))
            if len(set(group.gather(envs.size))) > 1:
                raise TfrlError("Every worker needs the same number of environments.")
            if workers > 1:
                check_distinct([x for one in collectors if (x := one.group.example()) is not None])
            if old:
                old.end()
            agent.advance_schedules()
            rounds = [Rounds(agent.learner_for(c.group, i), c) for i, c in enumerate(collectors)]
            return cls(source, rounds, threads, stack.pop_all())

    def __init__(
        self,
        source: Any,
        workers: list[Rounds],
        threads: list[EnvThread],
        stack: contextlib.ExitStack,
    ) -> None:
        self.source = source  # What the environments were made from; None if they cannot go on.
        self.workers = workers
        self.groups = [worker.collector.group for worker in workers]
        self.rounds = AsynchronousRounds(workers, threads) if threads else workers[0]
        self.is_training = False
        self._made_from = source and source[0]
        self._thread, self._stack = threading.current_thread(), stack
        self._definitions = _definitions(self.groups[0])
        self._finalizer = weakref.finalize(self, _close_on, self._thread, stack)

    def is_current(self) -> bool:
        """Whether making the environments now, on this thread, would give the same kind."""
        pairs = zip(self._definitions, _definitions(self.groups[0]), strict=True)
        return self._thread is threading.current_thread() and all(a is b for a, b in pairs)

    @property
    def num_envs(self) -> int:
        return sum(group.size for group in self.groups)

    @property
    def holds_one_env(self) -> bool:
        return self._finalizer.alive and self.num_envs == 1

    def shares_an_env_with(self, envs: EnvGroup) -> bool:
        theirs = envs.layers()[-1]
        return self._finalizer.alive and any(one.layers()[-1] is theirs for one in self.groups)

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
        """Handing a round over involves every worker, while rank 0 may validate alone."""
        return replicas.current().size == 1 and self._made_from == (as_recipe(env) or env)

    @contextlib.contextmanager
    def lent(self) -> Iterator[None]:
        """Within, the environments are another's to play. Training goes on from new episodes."""
        for worker in self.workers:
            worker.hand_over()
        yield
        self._start_afresh()

    @property
    def ring(self) -> Ring | None:
        """The replay's rows, if there is a replay."""
        learner = self.workers[0].learner
        return learner.memory.ring if isinstance(learner, ReplayLearner) else None

    def rejoin_episodes(self) -> bool:
        """After restoring: whether all episodes go on. If not, all are begun anew."""
        if not replicas.current().any(not all(x.collector.has_rejoined for x in self.workers)):
            return True
        self._start_afresh()
        return False

    def _start_afresh(self) -> None:
        for worker in self.workers:
            worker.hand_over()
            worker.collector.start_afresh()
            worker.learner.attach(worker.collector.group.size)

    def end(self) -> None:
        for worker in self.workers:
            worker.hand_over()
        self.close_envs()

    def discard(self) -> None:
        """Lets go of the learners too, as a callback or a traceback may still refer to this."""
        self.close_envs()
        self.workers, self.groups = [], []
        del self.rounds

    def close_envs(self) -> None:
        self.source = None
        if self._finalizer.detach():
            self._stack.close()


def _definitions(envs: EnvGroup) -> list[object]:
    """What the environment's id and the names of its classes stand for at present.

    Running a notebook's cell again, or reloading a module, gives them new meanings.
    """
    found: list[object] = [gym.registry.get(envs.spec.id) if envs.spec else None]
    for kind in map(type, envs.layers()):
        found.append(getattr(sys.modules.get(kind.__module__), kind.__qualname__, None))
    return found


def _close_on(thread: threading.Thread, stack: contextlib.ExitStack) -> None:
    """The garbage collector can run on any thread."""
    if thread is threading.current_thread() or not thread.is_alive():
        stack.close()
    else:
        _unclosed[thread].append(stack)


@atexit.register
def _close_dropped() -> None:
    for stack in _unclosed.pop(threading.current_thread(), []):
        stack.close()
