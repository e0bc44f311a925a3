"""Training environments that outlast a call of `fit`, so that the next call carries on."""

import contextlib
import weakref
from typing import Any

from tfrl.distribute import replicas
from tfrl.envs.collector import Collector
from tfrl.envs.opening import EnvLike, as_recipe, check_distinct, is_live, open_envs
from tfrl.errors import TfrlError, warn
from tfrl.memory.ring import Ring
from tfrl.settings import whole_number
from tfrl.training.asynchronous import AsynchronousRounds
from tfrl.training.replay_learner import ReplayLearner
from tfrl.training.rounds import Rounds
from tfrl.training.streams import TRAINING_ENVS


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
        if old and source and old.source == source:
            return old
        workers = getattr(agent.hyperparameters, "async_workers", 0)
        if workers > 1 and is_live(env):
            warn(
                "One environment instance cannot be shared out, so there is one worker instead "
                f"of async_workers={workers}. Pass an id, or a function that makes one."
            )
            workers = 1
        with contextlib.ExitStack() as stack:
            collectors, group = [], replicas.current()
            for worker in range(workers or 1):
                envs = open_envs(env, count, agent.hyperparameters.vectorization)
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
            return cls(source, rounds, bool(workers), stack.pop_all())

    def __init__(
        self, source: Any, workers: list[Rounds], is_async: bool, stack: contextlib.ExitStack
    ) -> None:
        self.source = source  # What the environments were made from; None if they cannot go on.
        self.workers = workers
        self.rounds = AsynchronousRounds(workers) if is_async else workers[0]
        self._close = weakref.finalize(self, stack.close)

    @property
    def ring(self) -> Ring | None:
        """The replay's rows, if there is a replay."""
        learner = self.workers[0].learner
        return learner.memory.ring if isinstance(learner, ReplayLearner) else None

    def rejoin_episodes(self) -> bool:
        """After restoring: whether all episodes go on. If not, all are begun anew."""
        if not replicas.current().any(not all(x.collector.has_rejoined for x in self.workers)):
            return True
        for worker in self.workers:
            worker.hand_over()
            worker.collector.start_afresh()
            worker.learner.attach(worker.collector.group.size)
        return False

    def end(self) -> None:
        self.source = None
        for worker in self.workers:
            worker.hand_over()
        self._close()
