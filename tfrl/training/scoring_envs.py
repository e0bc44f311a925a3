"""Environments for validation and `evaluate`, kept apart from the episodes of training."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence

from tfrl.envs.groups import EnvGroup
from tfrl.envs.opening import EnvLike, Vectorization, open_for_evaluation
from tfrl.envs.randomness import seeded_global_rngs
from tfrl.errors import TfrlError, is_from_environment, warn
from tfrl.runtime import return_freed_memory
from tfrl.training.session import Session


class ScoringEnvs:
    """`session` gives the agent's training environments of the moment, if it has any."""

    def __init__(
        self,
        env: EnvLike,
        episodes: int,
        num_envs: int | None,
        mode: Vectorization,
        seed: Sequence[int],
        session: Callable[[], Session | None],
    ) -> None:
        self._open_new = functools.partial(open_for_evaluation, env, episodes, num_envs, mode)
        self._env, self._seed, self._session = env, seed, session
        self._held: EnvGroup | None = None
        self._lender: Session | None = None

    @contextlib.contextmanager
    def held(self) -> Iterator[EnvGroup]:
        """Keeps the environments open for every `use` within. Only `use` may step them."""
        if self._held is not None:
            yield self._held
            return
        with seeded_global_rngs(self._seed):
            envs = self._open()
        is_own = not self._lender and not self._is_trainings(envs)
        self._held = envs
        try:
            yield envs
        finally:
            self._held = self._lender = None
            if is_own:
                envs.close()

    @contextlib.contextmanager
    def use(self) -> Iterator[EnvGroup]:
        with self.held() as envs, self._lender.lent() if self._lender else contextlib.nullcontext():
            yield envs

    def _open(self) -> EnvGroup:
        return_freed_memory()  # That of closed environments, whose threads have ended.
        try:
            return self._open_new()
        except Exception as error:
            # It may be a rig that can be open only once, which training holds.
            session = self._session()
            if not (is_from_environment(error) and session and session.holds_one_env):
                raise
            if not session.is_training:
                session.close_envs()
                return self._open_new()
            if not session.can_lend(self._env):
                error.add_note("If it can be open only once, pass validation_episodes=0.")
                raise
            warn(
                f"A second environment could not be made ({error!r}), so validation takes turns "
                "with training in the one there is. Each time, the training episode under way is "
                "given up: keep steps_per_epoch well above the length of an episode."
            )
            self._lender = session
            return session.groups[0]

    def _is_trainings(self, envs: EnvGroup) -> bool:
        """Refuses the training instance during `fit`. Between two calls, it is merely reset."""
        session = self._session()
        if not session or not session.shares_an_env_with(envs):
            return False
        if session.is_training:
            raise TfrlError(
                "Validation needs an environment of its own, and got the training one, whose "
                "episode it would cut short. Pass another instance, or let the factory make a new "
                "one each time; or pass validation_episodes=0."
            )
        session.source = None
        return True
