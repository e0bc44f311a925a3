"""The episodes by which a call of `fit` compares policies, and the fresh ones that score them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Protocol

from tfrl.distribute import replicas
from tfrl.envs.groups import EnvGroup
from tfrl.policies.base import Policy
from tfrl.serving.interface import Acts
from tfrl.training import evaluation, interrupts
from tfrl.training.provenance import Provenance, fingerprint
from tfrl.training.streams import SCORING_ENVS, VALIDATION_ENVS
from tfrl.training.updates import Logs


class Scored(Protocol):
    """What validation needs of an agent, beside its acting."""

    policy: Policy
    provenance: Provenance
    seed: int

    @property
    def env_steps(self) -> int: ...


class Validation:
    """Callbacks find it as `self.params["validation"]`, which is None if `fit` does not validate.

    `score` and `score_afresh` involve no other worker, so rank 0 can call them alone. After `fit`
    has returned, each call opens environments and closes them again.
    """

    def __init__(
        self,
        agent: Scored,
        acting: Acts,
        open_envs: Callable[[], contextlib.AbstractContextManager[EnvGroup]],
        episodes: int,
        epsilon: float,
    ) -> None:
        self._agent, self._acting, self._open_envs = agent, acting, open_envs
        self.episodes, self._epsilon = episodes, epsilon
        self._envs: EnvGroup | None = None
        self._latest: tuple[str, Logs] | None = None  # An epoch's weights, and their scores.

    @contextlib.contextmanager
    def opened(self) -> Iterator[EnvGroup]:
        """Keeps one set of environments for all calls within."""
        if self._envs is not None:
            yield self._envs
            return
        with self._open_envs() as self._envs:
            try:
                yield self._envs
            finally:
                self._envs = None

    def score(self, policy: Acts | None = None) -> Logs:
        """What `evaluate` returns, on the validation episodes. By default, of the agent."""
        return self._alone(policy or self._acting, VALIDATION_ENVS)

    def score_afresh(self, policy: Acts | None = None) -> Logs:
        """The same on as many other episodes, by which nothing may be chosen.

        The agent's result becomes the `score` of exports of its present weights.
        """
        scores = self._alone(policy or self._acting, SCORING_ENVS)
        if policy is None or policy is self._acting:
            self._record(scores)
        return scores

    def _alone(self, policy: Acts, stream: int) -> Logs:
        with self.opened() as envs:
            seed = self._agent.seed, stream
            return evaluation.evaluate(policy, envs, self.episodes, seed, self._epsilon)

    def _record(self, scores: Logs) -> None:
        agent = self._agent
        method = {"validation_episodes": self.episodes, "env_steps": agent.env_steps}
        agent.provenance.note_score(agent.policy.get_weights(), scores | method)

    def after_epoch(self) -> Logs | None:
        """All workers call this, and share the episodes out. None if a signal cut them short."""
        group, seed = replicas.current(), (self._agent.seed, VALIDATION_ENVS)
        with self.opened() as envs:
            own, has_success = evaluation.play(
                self._acting, envs, self.episodes, seed, self._epsilon, (group.rank, group.size)
            )
        played = evaluation.pooled(group.gather([vars(episode) for episode in own]))
        if group.any(bool(interrupts.pending())):
            return None
        scores = evaluation.summarize(played, group.any(has_success))
        self._latest = fingerprint(self._agent.policy.get_weights()), scores
        return scores

    def after_fit(self, was_selected: bool) -> None:
        """Scores the final weights: afresh, if validation may have had a say in which they are."""
        weights = fingerprint(self._agent.policy.get_weights())
        if self._latest and self._latest[0] == weights and not was_selected:
            self._record(self._latest[1])
        elif replicas.current().rank == 0 and not interrupts.pending():
            self.score_afresh()
