"""What lasts from one call of `fit` to the next, and the order in which a call sets up."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from tfrl.distribute.replicas import Replicas
from tfrl.envs.collector import Collector
from tfrl.envs.credentials import without_secrets
from tfrl.envs.groups import EnvGroup
from tfrl.envs.info_keys import InfoKeys
from tfrl.envs.opening import EnvLike, as_recipe, is_env_instance
from tfrl.envs.pitfalls import warn_of_pitfalls
from tfrl.envs.wrappers import shared_wrappers
from tfrl.errors import TfrlError
from tfrl.export.interface import Acts
from tfrl.policies.base import Policy
from tfrl.settings import check_integer
from tfrl.training import interrupts
from tfrl.training.actor import Actor
from tfrl.training.actor_learner import ActorLearner
from tfrl.training.agreement import check_same_terms
from tfrl.training.checkpoint import sole_checkpoint
from tfrl.training.data_rounds import DataRounds, HeldOutLosses
from tfrl.training.fit_hooks import FitHooks
from tfrl.training.health import Diagnostics
from tfrl.training.keras_callbacks import Callbacks
from tfrl.training.learners.base import Learner
from tfrl.training.logs import Logs
from tfrl.training.loop import Loop
from tfrl.training.measures import probe_info_keys
from tfrl.training.plan import Epochs, ValidationPlan
from tfrl.training.provenance import Provenance
from tfrl.training.resuming import Resumable, Resumption
from tfrl.training.scoring_envs import ScoringEnvs
from tfrl.training.session import Session, Source, close_dropped_envs, open_groups
from tfrl.training.streams import TRAINING_ENVS, VALIDATION_ENVS
from tfrl.training.updater import Updater
from tfrl.training.validation import Validation


class Trainable(Resumable, Protocol):
    """What a run needs of an agent."""

    policy: Policy
    provenance: Provenance
    updater: Updater

    def make_actor_learner(self, envs: EnvGroup, thread: int) -> tuple[Actor, Learner]: ...


class Run:
    """Owns the actors, the learners with their replay buffer, and the training environments."""

    def __init__(self, model: Trainable, diagnostics: Diagnostics) -> None:
        self._model, self.diagnostics = model, diagnostics
        self.session: Session | None = None
        self.actors: list[Actor] = []  # One, or one for each asynchronous thread.
        self.learners: list[Learner] = []
        self.epoch_logs: dict[tuple[float, float], Logs] = {}  # Of all calls, for tfrl.plot.
        self.validated_on: EnvLike | None = None  # Never an instance, which its owner may close.
        self.hooks = FitHooks(model.policy, model.updater, self.actors)

    def fit(
        self,
        env: EnvLike,
        num_envs: int | None,
        epochs: Epochs,
        validation: ValidationPlan,
        acting: Acts,
        callbacks: Callbacks,
        replicas: Replicas,
        info_keys: InfoKeys,
    ) -> None:
        """`acting` is what validation scores."""
        model, updater = self._model, self._model.updater
        num_envs = None if num_envs is None else check_integer("num_envs", num_envs, 1)
        updater.replicas = replicas
        terms = self._terms(env, num_envs, epochs, validation) | {"info_keys": dict(info_keys)}
        with replicas.reporting_lost_workers(), contextlib.ExitStack() as stack:
            resumption = self._begin(env, terms, epochs, validation, callbacks, info_keys)
            if resumption and stack.enter_context(resumption.claimed(updater.counters)):
                self.discard()  # The stored learners take over.
            session = self._open_session(env, num_envs, replicas)
            for one in session.actor_learners:
                one.collector.info_keys = info_keys
            stack.enter_context(session.training())
            model.provenance.note_env(as_recipe(env), session.groups[0].example())
            model.provenance.num_envs = session.num_envs
            scoring = self._open_validation(validation, acting, session.groups, stack, info_keys)
            callbacks.prepare(epochs, session.rounds.clock, scoring, replicas)
            # An exception can leave the environments in mid-step, not fit to be continued.
            source, session.source = session.source, None
            if resumption:
                parts = {"agent": self._state_parts(), "threads": session.actor_learners}
                recipe, ring = model.provenance.env, self.learners[0].ring
                resumption.track(parts, ring, recipe, session.rejoin_episodes)
            elif replicas.size == 1:
                stack.enter_context(interrupts.deferred_ctrl_c())
            stack.callback(self._keep_logs, callbacks.rows)
            loop = Loop(
                session.rounds,
                updater,
                callbacks,
                scoring,
                resumption,
                self.diagnostics,
                info_keys,
            )
            session.source = source if loop.run(epochs) else None

    def fit_data(
        self,
        begin: Callable[[], tuple[DataRounds, HeldOutLosses | None]],
        data_terms: Mapping[str, object],
        epochs: Epochs,
        validation: ValidationPlan,
        acting: Acts,
        callbacks: Callbacks,
        replicas: Replicas,
        info_keys: InfoKeys,
    ) -> None:
        """Like `fit`, with the rounds that `begin` gives in place of environments."""
        updater, env = self._model.updater, validation.env
        updater.replicas = replicas
        terms = self._terms(env, None, epochs, validation) | {"info_keys": dict(info_keys)}
        terms |= data_terms
        with replicas.reporting_lost_workers(), contextlib.ExitStack() as stack:
            resumption = self._begin(env, terms, epochs, validation, callbacks, info_keys)
            if resumption:
                stack.enter_context(resumption.claimed(updater.counters, DataRounds.clock))
            scoring = self._open_validation(validation, acting, [], stack, info_keys)
            rounds, held_out = begin()
            callbacks.prepare(epochs, rounds.clock, scoring, replicas, held_out is not None)
            if resumption:
                parts = {"agent": self._state_parts(), "data": rounds}
                resumption.track(parts, None, as_recipe(env), lambda: True)
            elif replicas.size == 1:
                stack.enter_context(interrupts.deferred_ctrl_c())
            stack.callback(self._keep_logs, callbacks.rows)
            loop = Loop(rounds, updater, callbacks, scoring, resumption, self.diagnostics)
            loop.run(epochs, held_out)

    def _begin(
        self,
        env: EnvLike | None,
        terms: dict[str, object],
        epochs: Epochs,
        validation: ValidationPlan,
        callbacks: Callbacks,
        info_keys: InfoKeys,
    ) -> Resumption | None:
        """Makes the checks that come before anything is changed, and finds any checkpoint."""
        replicas = self._model.updater.replicas
        self._join_workers(terms | {"steps": epochs.total_steps}, replicas)
        if env is not None:
            self._probe_info_keys(env, validation, info_keys)
        checkpoint = sole_checkpoint(callbacks.given)
        if checkpoint is None:
            return None
        return Resumption(checkpoint.directory, self._model, terms, epochs, replicas)

    def _keep_logs(self, rows: Sequence[tuple[int, Logs]]) -> None:
        self.epoch_logs |= {(x.get("env_steps", 0), x.get("updates", 0)): x for _, x in rows}

    def discard(self) -> None:
        """Closes the environments, and drops all experience."""
        if self.session:
            self.session.discard()
        self.session = None
        self.actors.clear()
        self.learners.clear()

    def scoring_envs(self, env: EnvLike, episodes: int, seed: Sequence[int]) -> ScoringEnvs:
        settings = self._model.hyperparameters
        num_envs = self._model.provenance.num_envs or settings.num_envs
        return ScoringEnvs(
            env, episodes, num_envs, settings.vectorization, seed, lambda: self.session
        )

    def _probe_info_keys(self, env: EnvLike, validation: ValidationPlan, keys: InfoKeys) -> None:
        if not keys:
            return
        policy = self._model.policy
        others = [] if validation.env is None or validation.env is env else [validation.env]
        for one in (env, *others):
            with self.scoring_envs(one, 1, [0]).use() as envs:
                probe_info_keys(envs, policy.observations, policy.actions, keys)

    def _terms(
        self, env: EnvLike | None, num_envs: int | None, epochs: Epochs, validation: ValidationPlan
    ) -> dict[str, object]:
        """What workers must agree on, and a resumed run must not change."""
        recipe, settings, updater = as_recipe(env), self._model.hyperparameters, self._model.updater
        terms = {
            "agent": type(self._model).__name__,
            "data": None,
            "workers": updater.replicas.size,
            "env": recipe and recipe.id,
            "env_args": recipe and without_secrets(recipe.args),
            "wrappers": shared_wrappers(recipe and recipe.wrappers),
            **settings.model_dump(mode="json"),
            "num_envs": getattr(env, "num_envs", num_envs or settings.num_envs),
            "optimizers": [type(one).__name__ for one in updater.optimizer.optimizers],
            "weight_shapes": [list(variable.shape) for variable in updater.networks.variables],
            "validation_episodes": validation.episodes,
            "steps_per_epoch": epochs.steps_per_epoch,
            "initial_epoch": epochs.initial_epoch,
        }
        return dict(json.loads(json.dumps(terms, default=str)))

    def _join_workers(self, terms: Mapping[str, object], replicas: Replicas) -> None:
        """Gives all workers rank 0's seed and weights."""
        if replicas.size == 1:
            return
        if self._model.hyperparameters.async_threads:
            raise TfrlError(
                f"{terms['agent']} with async_workers updates asynchronously, so it cannot average "
                "gradients over several workers. Use A2C, or NStepDQN with async_workers=0."
            )
        check_same_terms(terms, replicas)
        self._model.seed = replicas.gather(self._model.seed)[0]
        self._model.updater.synchronize()

    def _open_session(self, env: EnvLike, num_envs: int | None, replicas: Replicas) -> Session:
        """The last call's session if it can be continued; else a new one, which replaces it."""
        settings, old = self._model.hyperparameters, self.session
        # The caller may step its own instance between two calls, so that one is always reset.
        count = num_envs or settings.num_envs
        source = None if is_env_instance(env) else Source(as_recipe(env) or env, count)
        if old and old.can_continue(source):
            return old
        close_dropped_envs()
        if old and (old.source is None or old.holds_one_env):  # It may be a rig that opens once.
            old.end()
        with contextlib.ExitStack() as stack:
            groups = stack.enter_context(open_groups(env, num_envs, settings, replicas))
            collectors = [self._collector(envs, i, replicas) for i, envs in enumerate(groups)]
            if old:
                old.end()
            self._model.updater.advance_schedules()
            threads = [self._actor_learner(one, i) for i, one in enumerate(collectors)]
            self.session = Session(source, threads, replicas, stack.pop_all())
        return self.session

    def _collector(self, envs: EnvGroup, thread: int, replicas: Replicas) -> Collector:
        model, policy = self._model, self._model.policy
        root = [model.seed, TRAINING_ENVS, model.updater.counters.env_steps]
        seed, share = [*root, thread] if thread else root, (replicas.rank, replicas.size)
        return Collector(envs, policy.observations, policy.actions, seed, share)

    def _actor_learner(self, collector: Collector, thread: int) -> ActorLearner:
        if thread < len(self.learners):
            self.learners[thread].move_to(collector.group)
        else:
            actor, learner = self._model.make_actor_learner(collector.group, thread)
            self.actors.append(actor)
            self.learners.append(learner)
        parts = self.actors[thread], self.learners[thread], collector
        return ActorLearner(*parts, self._model.updater, self.diagnostics)

    def _open_validation(
        self,
        plan: ValidationPlan,
        acting: Acts,
        training_groups: list[EnvGroup],
        stack: contextlib.ExitStack,
        info_keys: InfoKeys,
    ) -> Validation | None:
        model = self._model
        self.validated_on = None if plan.env is None or is_env_instance(plan.env) else plan.env
        if plan.env is None:
            warn_of_pitfalls(*training_groups)
            return None
        envs = self.scoring_envs(plan.env, plan.episodes, (model.seed, VALIDATION_ENVS))
        group = stack.enter_context(envs.held())
        model.policy.observations.check(group.observation_space)
        model.policy.actions.check(group.action_space)
        warn_of_pitfalls(*training_groups, group)
        if not training_groups:
            model.provenance.note_env(as_recipe(plan.env), group.example())
        return Validation(model, acting, envs, plan.episodes, info_keys)

    def _state_parts(self) -> dict[str, object]:
        own = {"provenance": self._model.provenance, "diagnostics": self.diagnostics}
        return self._model.updater.state_parts() | self._model.state_parts() | own
