"""What users call on every agent: `for_env`, `fit`, `evaluate`, `export`, `publish`."""

import contextlib
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfrl import presets
from tfrl.agents import rebuilding
from tfrl.agents.parts import AgentParts
from tfrl.distribute import replicas
from tfrl.distribute.place import rank
from tfrl.envs.actions import ActionLayout
from tfrl.envs.credentials import without_secrets
from tfrl.envs.groups import episode_seed
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.opening import EnvLike, as_recipe, is_live, open_envs
from tfrl.envs.spaces import Arrays, assemble, is_goal_space
from tfrl.envs.traps import warn_of_traps
from tfrl.errors import TfrlError
from tfrl.files import PathLike
from tfrl.ops.calling import traced
from tfrl.policies.encoding import input_specs
from tfrl.serving.export import export_policy
from tfrl.serving.interface import Acts
from tfrl.serving.publish import publish
from tfrl.settings import naming_unknown_arguments, whole_number
from tfrl.training import evaluation
from tfrl.training.agreement import agree_on_terms, follow_first_worker
from tfrl.training.loop import Loop
from tfrl.training.progress import progress_callbacks
from tfrl.training.provenance import fingerprint
from tfrl.training.resuming import sole_checkpoint
from tfrl.training.scoring_envs import ScoringEnvs
from tfrl.training.session import Session
from tfrl.training.streams import VALIDATION_ENVS
from tfrl.training.validation import Validation


class Agent(Acts, AgentParts):
    _session: Session | None = None

    @classmethod
    def for_env(cls, env: EnvLike, **overrides: Any) -> Self:
        """An agent with the spaces of `env`, and its preset or defaults that suit those spaces."""
        with contextlib.closing(open_envs(env, 1)) as envs:
            preset = presets.find(envs).hyperparameters(cls.preset_sections(), overrides)
            agent = cls(envs.observation_space, envs.action_space, **preset)
            agent.provenance.note_env(as_recipe(env), envs.example())
        rebuilding.note_overrides(agent, overrides)
        return agent

    @naming_unknown_arguments
    def fit(
        self,
        env: EnvLike,
        *,
        epochs: int | None = None,
        steps_per_epoch: int = 10_000,
        steps: int | None = None,
        num_envs: int | None = None,
        validation_env: EnvLike | None = None,
        validation_episodes: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        verbose: int | str = "auto",
        initial_epoch: int = 0,
    ) -> keras.callbacks.History:
        """Trains on `env`. A second call carries on, with the same memory.

        Args:
            env: A Gymnasium id, a function that makes an environment, an Env or a VectorEnv.
            epochs: The epoch to stop at. By default one is run, or as many as `steps` needs.
            steps_per_epoch: Environment steps in an epoch, in total over all environments.
            steps: Stop after this many environment steps, even within an epoch.
            num_envs: Environments to make, per worker. By default, the hyperparameter of that name.
            validation_env: Where to validate after each epoch. By default, new copies of `env`,
                or nowhere if `env` is an instance.
            validation_episodes: By default 50 for goal environments, else 10. 0 turns it off.
            callbacks: Keras callbacks. To them, a batch is one round of collecting and updating.
            verbose: 0 for silence, 1 for a progress bar, 2 for a line an epoch.
            initial_epoch: The number of the first epoch, counted from 0.
        """
        params = _plan(epochs, steps_per_epoch, steps, initial_epoch) | {"verbose": verbose}
        callbacks = [*progress_callbacks(verbose), *keras.tree.flatten(callbacks or [])]
        checkpoint = sole_checkpoint(callbacks)
        if checkpoint:
            rebuilding.follow_stored_settings(self, checkpoint.stored())
        callbacks = [*self._own_callbacks(), *callbacks]  # Of the agent as it is now built.
        if validation_episodes is None:
            validation_episodes = 50 if is_goal_space(self.observation_space) else 10
        episodes = whole_number("validation_episodes", validation_episodes, 0)
        if validation_env is env and is_live(env):
            raise TfrlError(
                "Validating in the training environment would cut its episodes short. Pass "
                "another instance as validation_env, an id, or a function that makes one."
            )
        if validation_env is None and not is_live(env):
            validation_env = env

        terms = self._terms(env, num_envs) | {"validation_episodes": episodes}
        terms |= {"steps_per_epoch": params["steps_per_epoch"], "initial_epoch": int(initial_epoch)}
        with replicas.naming_lost_workers(), contextlib.ExitStack() as stack:
            agree_on_terms(self, terms | {"steps": params["total_steps"]})
            follow_first_worker(self)
            if checkpoint and stack.enter_context(checkpoint.opened(self, terms)):
                self._drop_session()  # The stored one takes over.
            session = self._session = Session.open(self, env, num_envs, self._session)
            stack.enter_context(session.training())
            self.provenance.note_env(as_recipe(env), session.groups[0].example())
            self.provenance.num_envs = session.num_envs
            groups, validation = list(session.groups), None
            if validation_env is not None and episodes:
                envs = self._scoring_envs(validation_env, episodes, (self.seed, VALIDATION_ENVS))
                groups.append(stack.enter_context(envs.held()))
                self.policy.observations.check(groups[-1].observation_space)
                self.policy.actions.check(groups[-1].action_space)
                validation = Validation(self, self, envs, episodes, self._evaluation_epsilon)
            warn_of_traps(*groups)
            params["validation"] = validation
            loop = Loop(self, session.rounds, validation, callbacks, params, checkpoint)
            # An exception can leave the environments in mid-step, not fit to be continued.
            source, session.source = session.source, None
            if checkpoint:
                checkpoint.restore_session(session)
            session.source = source if loop.run(int(initial_epoch)) else None
        return self.history

    def close(self) -> None:
        """Frees the environments, their subprocesses, the replay and compiled code.

        The agent can still act, be saved and be exported. Another `fit` starts with no replay.
        """
        if self._session and self._session.is_training:
            raise TfrlError("`fit` is running. To end it, set `self.model.stop_training = True`.")
        self._drop_session()
        self.__dict__.pop("_value", None)
        self._free_compiled_code()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _drop_session(self) -> None:
        if self._session:
            self._session.discard()
        self._session, self.counters.learners = None, {}

    def _terms(self, env: EnvLike, num_envs: int | None) -> dict[str, Any]:
        """What workers must agree on, and a resumed run must not change."""
        recipe = as_recipe(env)
        terms = {
            "agent": type(self).__name__,
            "workers": replicas.join().size,
            "env": recipe and recipe.id,
            "env_args": recipe and without_secrets(recipe.args),
            **self.hyperparameters.model_dump(mode="json"),
            "num_envs": getattr(env, "num_envs", num_envs or self.hyperparameters.num_envs),
            "optimizers": [type(one).__name__ for one in self.optimizer.optimizers],
            "weight_shapes": [list(variable.shape) for variable in self.variables],
        }
        return dict(json.loads(json.dumps(terms, default=str)))

    @naming_unknown_arguments
    def evaluate(
        self, env: EnvLike, *, episodes: int = 100, seed: int | None = None
    ) -> dict[str, float]:
        """Scores the deterministic policy, and changes nothing in the agent.

        Returns `episode_return`, `episode_return_std`, `episode_length` and, where the environment
        reports success, `success_rate` at each episode's last step. The same `seed` plays the
        same episodes, none of which is a training or validation episode. If episodes never end,
        fewer may be played, and `episodes` then says how many.
        """
        episodes = whole_number("episodes", episodes, 1)
        root = episode_seed(seed)
        with self._scoring_envs(env, episodes, root).use() as envs:
            return evaluation.evaluate(self, envs, episodes, root, self._evaluation_epsilon)

    def _scoring_envs(self, env: EnvLike, episodes: int, seed: Sequence[int]) -> ScoringEnvs:
        settings = self.hyperparameters
        num_envs = self.provenance.num_envs or settings.num_envs
        return ScoringEnvs(
            env, episodes, num_envs, settings.vectorization, seed, lambda: self._session
        )

    @property
    def _evaluation_epsilon(self) -> float:
        return getattr(self.hyperparameters, "evaluation_epsilon", 0.0)

    def initial_state(self, n: int = 1) -> Arrays:
        """The policy's state at the start of `n` episodes: empty for a policy without one."""
        return self.policy.initial_state(n)

    def _layouts(self) -> tuple[ObservationLayout, ActionLayout]:
        return self.policy.observations, self.policy.actions

    def _respond(
        self, observation: Arrays, state: Arrays, deterministic: bool
    ) -> tuple[Arrays, Arrays]:
        if deterministic:
            actions, state = self.calls.exploit(observation, state)
        else:
            actions, state = self.calls.explore(observation, state)
            actions = self.perturb(actions, self.calls.rng)
        return self.policy.actions.scale(actions), state

    def predict_value(self, observations: Any) -> np.ndarray:
        """The discounted return [B] expected from each observation, in the reward's units."""
        if "_value" not in vars(self):
            self._value = traced(self.value, input_specs(self.policy.observations, None))
        return np.array(self._value(self.policy.observations.batch(observations)))

    def call(self, observations: Any) -> Any:
        """`predict` for tensors."""
        policy = self.policy
        actions = policy(
            {x.name: tf.cast(x.pick(observations), x.dtype) for x in policy.observations.leaves}
        )
        return assemble(self.action_space, {x.path: actions[x.name] for x in policy.actions.leaves})

    def export(self, filepath: PathLike) -> None:
        """Writes the policy alone as a SavedModel: raw observations in, actions out."""
        if rank() == 0:
            export_policy(self.policy, filepath, self._export_notes())

    def publish(self, directory: PathLike) -> Path | None:
        """Exports as the next version in `directory`, for TF Serving, and returns its path.

        It is first run as the server would run it, and must give this agent's actions. Workers
        beyond rank 0 do nothing, and get None.
        """
        return None if rank() else publish(self.policy, Path(directory), self._export_notes())[0]

    def _export_notes(self) -> dict[str, Any]:
        notes = self.provenance.to_config(self.policy.get_weights())
        notes["score"] = next(iter(notes.pop("scores").values()), None)
        notes["fingerprint"] = fingerprint(self.policy.get_weights())
        notes["evaluation_epsilon"] = self._evaluation_epsilon
        return {"agent": type(self).__name__.lower(), **notes}


def _plan(epochs: Any, steps_per_epoch: Any, steps: Any, initial_epoch: Any) -> dict[str, Any]:
    """The callbacks' `params`. How many batches an epoch has is not known in advance."""
    first = whole_number("initial_epoch", initial_epoch, 0)
    per_epoch = whole_number("steps_per_epoch", steps_per_epoch, 1)
    limits = [] if steps is None else [whole_number("steps", steps, 1)]
    if epochs is not None:
        limits.append(max(0, whole_number("epochs", epochs, 0) - first) * per_epoch)
    total = min(limits, default=per_epoch)
    last = first + math.ceil(total / per_epoch)
    return {"epochs": last, "steps": None, "steps_per_epoch": per_epoch, "total_steps": total}
