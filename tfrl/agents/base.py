"""What users call on every agent: `for_env`, `fit`, `evaluate`, `act`, `predict`, `export`."""

import contextlib
import dataclasses
import functools
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from tfrl import presets
from tfrl.agents.model import AgentModel
from tfrl.envs.collector import Collector
from tfrl.envs.groups import EnvGroup, EnvLike, as_recipe, is_live, open_envs
from tfrl.envs.spaces import Arrays, assemble, is_goal_space
from tfrl.errors import TfrlError
from tfrl.files import PathLike
from tfrl.policies.acting import PolicyCalls, traced
from tfrl.policies.continuous import Policy
from tfrl.policies.encoding import Tensors
from tfrl.serving.export import export_policy
from tfrl.settings import whole_number
from tfrl.training import evaluation
from tfrl.training.loop import Loop
from tfrl.training.progress import progress_callbacks
from tfrl.training.rounds import Learner, Rounds
from tfrl.training.updates import Logs

# Independent random streams under the agent's seed.
_TRAINING_ENVS, _VALIDATION_ENVS, _ACTING, LEARNING = range(1, 5)


@dataclasses.dataclass
class _Session:
    """Training environments that outlast a call of `fit`, so that the next one carries on."""

    source: Any  # What they were made from; None if they cannot be continued.
    rounds: Rounds
    close: Callable[[], Any]


class Agent(AgentModel):
    """Subclasses also give `policy`, `learner_for` and `value`."""

    algorithm: ClassVar[str]  # The name in presets and on the command line.
    policy: Policy
    _session: _Session | None = None

    def learner_for(self, envs: EnvGroup) -> Learner:
        """The agent's side of the training loop, made ready for these environments."""
        raise NotImplementedError

    def value(self, observation: Tensors) -> tf.Tensor:
        """The discounted return [B] that the agent expects, in the environment's units."""
        raise NotImplementedError

    def diagnose(self, logs: Logs) -> None:
        """Warns of what an epoch's logs show to be going wrong."""

    @classmethod
    def for_env(cls, env: EnvLike, **overrides: Any) -> Self:
        """An agent with the spaces of `env`, and its preset or defaults that suit those spaces."""
        with contextlib.closing(open_envs(env, 1)) as envs:
            preset = presets.find(envs).hyperparameters(cls.algorithm, overrides)
        agent = cls(envs.observation_space, envs.action_space, **preset)
        agent.given.env = as_recipe(env)
        return agent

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
            num_envs: Environments to make. By default, the hyperparameter of that name.
            validation_env: Where to validate after each epoch. By default, new copies of `env`,
                or nowhere if `env` is an instance.
            validation_episodes: By default 50 for goal environments, else 10. 0 turns it off.
            callbacks: Keras callbacks. To them, a batch is one round of collecting and updating.
            verbose: 0 for silence, 1 for a progress bar, 2 for a line an epoch.
            initial_epoch: The number of the first epoch, counted from 0.
        """
        params = _plan(epochs, steps_per_epoch, steps, initial_epoch) | {"verbose": verbose}
        callbacks = [*progress_callbacks(verbose), *keras.tree.flatten(callbacks or [])]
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

        session, validate = self._open_session(env, num_envs), None
        with contextlib.ExitStack() as stack:
            if validation_env is not None and episodes:
                envs = self._evaluation_envs(validation_env, episodes, stack)
                if envs.example() is session.rounds.collector.group.example() is not None:
                    raise TfrlError(
                        "Validation needs an environment of its own, and got the training one. "
                        "Let the factory make a new one each time, or pass validation_episodes=0."
                    )
                validate = functools.partial(
                    self._score, envs, episodes, (self.seed, _VALIDATION_ENVS)
                )
            loop = Loop(self, session.rounds, validate, callbacks, params)
            # An exception can leave the environments in mid-step, not fit to be continued.
            source, session.source = session.source, None
            loop.run(int(initial_epoch))
            session.source = source
        return self.history

    def _open_session(self, env: EnvLike, num_envs: int | None) -> _Session:
        count = self.hyperparameters.num_envs
        count = count if num_envs is None else whole_number("num_envs", num_envs, 1)
        # The caller may step its own instance between two calls, so that one is always reset.
        source = None if is_live(env) else (as_recipe(env) or env, count)
        old = self._session
        if old and source and old.source == source:
            return old
        envs = open_envs(env, count, self.hyperparameters.threaded_envs)
        with contextlib.ExitStack() as on_error:
            on_error.callback(envs.close)
            if num_envs is not None and envs.size != num_envs:
                raise TfrlError(
                    f"num_envs={num_envs}, but `env` is {envs.size} ready-made. Leave num_envs "
                    "out, or pass an id or a function that makes one environment."
                )
            seed = (self.seed, _TRAINING_ENVS, self.env_steps)
            collector = Collector(envs, self.policy.observations, self.policy.actions, seed)
            if old:
                self._session = None
                old.rounds.hand_over()
                old.close()
            rounds = Rounds(self.learner_for(envs), collector)
            on_error.pop_all()
        self._session = _Session(source, rounds, weakref.finalize(rounds, envs.close))
        self.given.env = as_recipe(env)
        return self._session

    def evaluate(
        self, env: EnvLike, *, episodes: int = 100, seed: int | None = None
    ) -> dict[str, float]:
        """Scores the deterministic policy, and changes nothing in the agent.

        Returns `episode_return`, `episode_return_std`, `episode_length` and, where the environment
        reports success, `success_rate` at each episode's last step. The same `seed` plays the
        same episodes, none of which is a training or validation episode.
        """
        episodes = whole_number("episodes", episodes, 1)
        with contextlib.ExitStack() as stack:
            envs = self._evaluation_envs(env, episodes, stack)
            return self._score(envs, episodes, evaluation.episode_seed(seed))

    def _evaluation_envs(
        self, env: EnvLike, episodes: int, stack: contextlib.ExitStack
    ) -> EnvGroup:
        count = min(episodes, evaluation.EVALUATION_ENVS)
        envs = open_envs(env, count, self.hyperparameters.threaded_envs)
        stack.callback(envs.close)
        self.policy.observations.check(envs.observation_space)
        self.policy.actions.check(envs.action_space)
        return envs

    def _score(self, envs: EnvGroup, episodes: int, seed: Sequence[int]) -> dict[str, float]:
        layouts = (self.policy.observations, self.policy.actions)
        return evaluation.evaluate(self._actions, envs, *layouts, episodes, seed)

    @functools.cached_property
    def calls(self) -> PolicyCalls:
        return PolicyCalls(self.policy, np.random.default_rng([self.seed, _ACTING]))

    def _unit_actions(self, observation: Arrays, deterministic: bool = True) -> np.ndarray:
        return self.calls.exploit(observation) if deterministic else self.calls.explore(observation)

    def _actions(self, observation: Arrays, deterministic: bool = True) -> Arrays:
        return self.policy.actions.scale(self._unit_actions(observation, deterministic))

    def act(self, observation: Any, *, deterministic: bool = True) -> Any:
        """The action for one raw observation, in the form that the environment takes."""
        arrays = self.policy.observations.stack([observation])
        return self.policy.actions.split(self._actions(arrays, deterministic))[0]

    def predict(self, observations: Any, *, deterministic: bool = True) -> Any:
        """The actions for a list of raw observations, or a batch as a VectorEnv gives it."""
        arrays = self.policy.observations.batch(observations)
        return self.policy.actions.batch(self._actions(arrays, deterministic))

    def initial_state(self, n: int = 1) -> dict[str, np.ndarray]:
        """The policy's state at the start of `n` episodes: empty for a policy without one."""
        return {}

    def step(
        self, observations: Any, state: dict[str, np.ndarray], *, deterministic: bool = True
    ) -> tuple[Any, dict[str, np.ndarray]]:
        """`predict` with explicit state: returns the actions and the next state."""
        return self.predict(observations, deterministic=deterministic), state

    def predict_value(self, observations: Any) -> np.ndarray:
        """The discounted return [B] expected from each observation, in the reward's units."""
        if "_value" not in vars(self):
            self._value = traced(self.value, self.policy.observations)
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
        export_policy(self.policy, filepath, agent=self.algorithm, env=self.given.env)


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
