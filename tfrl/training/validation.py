"""The episodes by which a call of `fit` compares policies, and the fresh ones that score them."""

import math
from typing import Protocol

from tfrl.envs.collector import Episode
from tfrl.envs.info_keys import InfoKeys
from tfrl.errors import is_from_environment
from tfrl.export.interface import Acts
from tfrl.policies.base import Policy
from tfrl.training import evaluation, health, interrupts
from tfrl.training.logs import Logs
from tfrl.training.provenance import Provenance, fingerprint
from tfrl.training.scoring_envs import ScoringEnvs
from tfrl.training.settings import TrainingSettings
from tfrl.training.streams import SCORING_ENVS, VALIDATION_ENVS
from tfrl.training.updater import Updater


class Scored(Protocol):
    """What validation needs of an agent, beside its acting."""

    policy: Policy
    provenance: Provenance
    updater: Updater
    seed: int

    @property
    def hyperparameters(self) -> TrainingSettings: ...


class Validation:
    """Callbacks find it as `self.params["validation"]`, which is None if `fit` does not validate.

    `score` and `score_afresh` involve no other worker, so rank 0 can call them alone. After `fit`
    has returned, each call opens environments and closes them again.
    """

    def __init__(
        self,
        model: Scored,
        acting: Acts,
        envs: ScoringEnvs,
        episodes: int,
        info_keys: InfoKeys | None = None,
    ) -> None:
        self._model, self._acting, self._envs = model, acting, envs
        self.info_keys = info_keys or {}
        self.episodes, self._epsilon = episodes, model.hyperparameters.scoring_epsilon
        self._replicas = model.updater.replicas
        self.limit = evaluation.EpisodeLimit()
        self._latest: tuple[str, Logs, int] | None = None  # Weights, scores, and episodes played.

    def score(self, policy: Acts | None = None) -> Logs:
        """What `evaluate` returns, on the validation episodes. By default, of the agent."""
        return evaluation.summarize(*self._run(policy, VALIDATION_ENVS), self.info_keys)

    def score_afresh(self, policy: Acts | None = None) -> Logs:
        """The same on as many other episodes, by which nothing may be chosen, and `episodes`.

        The agent's result becomes the `score` of exports of its present weights.
        """
        played, has_success = self._run(policy, SCORING_ENVS)
        scores = evaluation.summarize(played, has_success, self.info_keys)
        if policy is None or policy is self._acting:
            self._record(scores, len(played))
        return scores | {"episodes": len(played)}

    def _run(
        self, policy: Acts | None, stream: int, share: tuple[int, int] | None = None
    ) -> tuple[list[Episode], bool]:
        policy, seed = self._acting if policy is None else policy, (self._model.seed, stream)
        with self._envs.use() as envs:
            return evaluation.run_episodes(
                policy,
                envs,
                self.episodes,
                seed,
                self._epsilon,
                share,
                self.limit,
                info_keys=self.info_keys,
            )

    def _record(self, scores: Logs, episodes: int) -> None:
        model = self._model
        method = {"validation_episodes": episodes, "env_steps": model.updater.counters.env_steps}
        known = {key: x for key, x in scores.items() if math.isfinite(x)}  # JSON has no NaN.
        model.provenance.note_score(model.policy.get_weights(), known | method)

    def after_epoch(self) -> Logs | None:
        """All workers call this, and share the episodes out. None if a signal cut them short."""
        result = self._run_shared(VALIDATION_ENVS)
        self._latest = result and (fingerprint(self._model.policy.get_weights()), *result)
        return result[0] if result else None

    def after_fit(self, was_selected: bool) -> None:
        """Scores the final weights: afresh, if validation may have had a say in which they are."""
        weights, latest = fingerprint(self._model.policy.get_weights()), self._latest
        result = latest[1:] if latest and latest[0] == weights and not was_selected else None
        if self._replicas.any(result is None):
            result = self._run_shared(SCORING_ENVS)
        if result:
            self._record(*result)

    def _run_shared(self, stream: int) -> tuple[Logs, int] | None:
        group, failure = self._replicas, None
        try:
            own, has_success = self._run(None, stream, (group.rank, group.size))
        except Exception as error:
            if not is_from_environment(error):
                raise
            own, has_success, failure = [], False, error
        everyone = group.gather(([vars(one) for one in own], has_success, bool(failure)))
        episodes, successes, failed = zip(*everyone, strict=True)
        health.raise_together(failure, failed)
        if group.any(bool(interrupts.pending())):
            return None
        played = evaluation.pooled(episodes)
        return evaluation.summarize(played, any(successes), self.info_keys), len(played)
