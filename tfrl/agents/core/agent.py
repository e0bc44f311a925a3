"""The Keras model that every agent derives from."""

import contextlib
import dataclasses
import functools
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from tfrl import presets
from tfrl.agents.core import (
    assignments,
    capabilities,
    fast_path,
    networks,
    signatures,
    storage,
    summary,
)
from tfrl.agents.core.exports import Exports
from tfrl.agents.core.overrides import Overrides
from tfrl.agents.core.predictions import Predictions
from tfrl.agents.core.settings import AgentSettings
from tfrl.agents.core.train_step_tools import TrainStepTools
from tfrl.checkpoints.store import worker_store
from tfrl.data.sources import refuse_data
from tfrl.distribute import replicas
from tfrl.distribute.place import rank
from tfrl.envs import spaces
from tfrl.envs.actions import ActionLayout
from tfrl.envs.groups import EnvGroup
from tfrl.envs.info_keys import InfoKeys, check_info_keys
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.masks import MASK
from tfrl.envs.opening import EnvLike, as_recipe, open_envs
from tfrl.envs.spaces import Arrays, Space
from tfrl.errors import TfrlError
from tfrl.evaluation import comparing
from tfrl.files import PathLike, check_format
from tfrl.memory.recurrence import with_action
from tfrl.networks.statistics import ReturnScale, RewardScale
from tfrl.ops import internals
from tfrl.policies.acting import PolicyCalls
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Tensors
from tfrl.policies.exploration import Exploration
from tfrl.registry import AGENTS
from tfrl.settings import Config, Linear, check_integer, naming_unknown_arguments, value_at
from tfrl.training import optimizers
from tfrl.training.actor import Actor
from tfrl.training.checkpoint import sole_checkpoint
from tfrl.training.fused_steps import JitCompile, TrainStep
from tfrl.training.health import Diagnostics
from tfrl.training.keras_callbacks import Callback, Callbacks
from tfrl.training.learners.base import Learner
from tfrl.training.optimizers import Optimizer, OptimizerGroup
from tfrl.training.plan import Epochs, ValidationPlan
from tfrl.training.progress import closing_bars, progress_callbacks
from tfrl.training.provenance import Provenance
from tfrl.training.resuming import Construction
from tfrl.training.run import Run
from tfrl.training.streams import ACTING
from tfrl.training.training_envs import TrainingEnvs
from tfrl.training.updater import Updater, VariableGroups

_COUNTERS = ("env_steps", "updates")


@dataclasses.dataclass
class _Given:
    """The constructor's arguments, out of the sight of Keras's attribute tracking."""

    observation_space: Space
    action_space: Space
    seed: int | None
    overrides: Overrides | None = None  # If `for_env` made the agent.


class Agent(Predictions, Exports, TrainStepTools, keras.Model):
    """A policy, the networks that train it, and the calls that every agent has."""

    Hyperparameters: ClassVar[type[AgentSettings]] = AgentSettings
    network_names: ClassVar[tuple[str, ...]] = ()  # Keywords that take the user's own networks.
    encoder_optimizer: ClassVar[str] = "critic"  # It trains the auxiliary network too.
    saturation_remedy: ClassVar[str] = ""
    # Those of "recurrent", "action_masks" and "critic_only" that `train_step` handles.
    supports: ClassVar[tuple[str, ...]] = ()

    hyperparameters: AgentSettings
    policy: Policy
    rewards: RewardScale | ReturnScale  # The units in which critics learn.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        signatures.document(cls, Agent, signatures.keywords(cls.Hyperparameters, cls.network_names))

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        *,
        seed: int | None = None,
        name: str | None = None,
        **hyperparameters: object,
    ) -> None:
        own = {key: hyperparameters.pop(key, None) for key in self.network_names}
        settings = self.Hyperparameters.of(hyperparameters)
        super().__init__(name=name or type(self).__name__.lower(), dtype="float32", autocast=False)
        self.hyperparameters = settings
        self.factory = networks.NetworkFactory(settings, own)
        self._given = _Given(observation_space, action_space, seed)
        self._fast_path = fast_path.FastPath(settings, self.factory.own, self.parallel_networks())
        observations, actions = capabilities.layouts(
            type(self), settings, observation_space, action_space
        )
        if not any(leaf.is_image for leaf in observations.leaves):
            self._fast_path.limit_threads()
        self.seed = secrets.randbits(31) if seed is None else check_integer("seed", seed, 0)
        self.provenance = Provenance()
        with networks.constructing(self, self.seed), self.factory.tracking_new_weights(self):
            self._build(observations, actions)
        self.built = True
        self.updater = Updater(
            self, self.policy, self.critic_encoder, self._variable_groups, self.log_keys, settings
        )
        self.updater.schedules.weights = self.scheduled_weights()
        coarse_inputs = self.policy.encoder.coarse_inputs
        self._run = Run(self, Diagnostics(settings.gamma, self.saturation_remedy, coarse_inputs))
        with internals.numbering_names_anew():
            self.compile_defaults(value_at(settings.learning_rate, 0))
        self.updater.schedule_optimizers(list(self.optimizer.by_name))

    def _build(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        if stock := self._stock_name():
            actions.require(AGENTS[stock].actions, type(self).__name__)
        networks.check_categories(observations, actions, self.hyperparameters.max_categories)
        self.make_networks(observations, actions)
        blank = {leaf.name: tf.zeros((1, *leaf.shape), leaf.dtype) for leaf in observations.leaves}
        with networks.explaining_shapes(actions):
            self.policy(blank)
            self.policy.initialize()
            self.build_networks(blank)
        features, _ = self.policy.encoder.step(blank, self.policy.initial_state(1))
        self.auxiliary_network = self.make_auxiliary_network(features.shape[1])
        if self.auxiliary_network is not None:
            networks.check_auxiliary(self.auxiliary_network)

    @classmethod
    def _stock_name(cls) -> str | None:
        """The nearest of tfrl's own agents that this class is, or derives from."""
        stock = (kind for kind in cls.__mro__ if kind.__module__.startswith("tfrl."))
        return next((kind.__name__ for kind in stock if kind.__name__ in AGENTS), None)

    @classmethod
    def preset(cls, envs: EnvGroup) -> Config:
        """The settings that `for_env` starts from."""
        return cls._known_settings(presets.find(envs))

    @classmethod
    def _known_settings(cls, preset: presets.Preset) -> Config:
        tuned = preset.hyperparameters(stock) if (stock := cls._stock_name()) else {}
        known = cls.Hyperparameters.model_fields.keys() - capabilities.unsupported(cls)
        return {name: x for name, x in tuned.items() if name in known}

    @classmethod
    def for_env(cls, env: EnvLike, **overrides: Any) -> Self:
        """Makes an agent for `env`, with the task's preset or with defaults that suit its spaces.

        Args:
            env: A Gymnasium id, a function that makes an environment, an Env or a VectorEnv.
            **overrides: Any keyword of the constructor, which then replaces the preset's value.
        """
        refuse_data(env, "BC, TD3BC and IQL have `for_data`.")
        with contextlib.closing(open_envs(env, 1)) as envs:
            settings = presets.override(cls.preset(envs), overrides)
            agent = cls(envs.observation_space, envs.action_space, **settings)
            agent.provenance.note_env(as_recipe(env), envs.example())
        agent._given.overrides = Overrides.split(overrides, cls.Hyperparameters)
        return agent

    # What a family of agents fills in, beside `train_step`.

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        """Creates `policy`, `rewards` and every other network."""
        raise NotImplementedError

    def build_networks(self, observation: Tensors) -> None:
        """Calls the networks other than `policy` once, and initialises any target networks."""

    def trained_variables(self) -> VariableGroups:
        """The variables of each optimizer, by its name."""
        raise NotImplementedError

    def make_actor_learner(self, envs: EnvGroup, thread: int) -> tuple[Actor, Learner]:
        raise NotImplementedError

    def default_optimizer(self, learning_rate: float) -> Optimizer:
        return optimizers.named(self.hyperparameters.optimizer, learning_rate)

    def compile_defaults(self, learning_rate: float) -> None:
        self.compile(self.default_optimizer(learning_rate))

    def make_exploration(self, num_envs: int, rng: np.random.Generator) -> Exploration:
        """What is done to the policy's actions while collecting."""
        return Exploration(self.policy.actions, num_envs, rng)

    def perturb(self, actions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The same for `act(deterministic=False)`, where one call knows nothing of the last."""
        return self.make_exploration(len(actions), rng)(actions, np.ones(len(actions), bool))

    def parallel_networks(self) -> int:
        """How many networks a train step can run at the same time, for most of its work."""
        return 1

    def scheduled_weights(self) -> list[tuple[keras.Variable, float | Linear]]:
        """Weights of the policy that follow a setting, so that exports have its last value."""
        return []

    def needs_td_errors(self) -> bool:
        return False

    # Training.

    @property
    def observation_space(self) -> Space:
        """The observations that the agent takes."""
        return self._given.observation_space

    @property
    def action_space(self) -> Space:
        """The actions that it gives."""
        return self._given.action_space

    @property
    def envs(self) -> TrainingEnvs:
        """The training environments, for callbacks: `call`, `get_attr` and `set_attr`."""
        return TrainingEnvs(lambda: self._run.session)

    @property
    def env_steps(self) -> int:
        """Environment steps that this agent has trained on, over all calls of `fit`."""
        return self.updater.counters.env_steps

    @property
    def updates(self) -> int:
        """Train steps that this agent has taken."""
        return self.updater.counters.read_updates()

    @property
    def optimizer(self) -> OptimizerGroup:
        """All of the agent's optimizers as one. Its `optimizers` lists them."""
        return self.updater.optimizer

    @property
    def jit_compile(self) -> bool:
        return self.updater.execution.xla

    @property
    def run_eagerly(self) -> bool:
        return self.updater.execution.eager

    def __setattr__(self, name: str, value: object) -> None:
        """A setting that is assigned takes effect or is refused, and is never just stored."""
        if "_run" not in vars(self) or name.startswith("_"):
            super().__setattr__(name, value)
        elif name == "learning_rate":
            self.optimizer.learning_rate = assignments.checked_rate(value)  # type: ignore[misc]
        elif name in ("jit_compile", "run_eagerly"):
            modes: Config = {"jit_compile": self.updater.execution.jit_compile}
            modes |= {"run_eagerly": self.run_eagerly, name: value}
            self.compile(**modes)
        else:
            assignments.refuse(type(self), self.hyperparameters, self.factory.own, name, value)
            super().__setattr__(name, value)

    def compile(
        self,
        optimizer: Optimizer | str | None = None,
        *,
        actor_optimizer: Optimizer | str | None = None,
        critic_optimizer: Optimizer | str | None = None,
        jit_compile: JitCompile = "auto",
        run_eagerly: bool = False,
    ) -> None:
        """Replaces optimizers. It is optional, as a new agent is compiled as its settings say.

        An optimizer that is not replaced keeps its state. A new one keeps its own learning rate.

        Args:
            optimizer: A Keras optimizer or its name, which is copied for each network.
            actor_optimizer: For the actor alone, in place of `optimizer`.
            critic_optimizer: For the critics alone, in place of `optimizer`.
            jit_compile: Whether to use XLA. "auto" follows the `xla` setting.
            run_eagerly: Run train steps without tracing them, for debugging.
        """
        if jit_compile not in ("auto", True, False):
            raise TfrlError(f'jit_compile must be "auto", True or False; got {jit_compile!r}.')
        own, groups = (
            {"actor": actor_optimizer, "critic": critic_optimizer},
            self._variable_groups(),
        )
        for name in own.keys() - groups.keys():
            if own[name] is not None:
                agent = type(self).__name__
                raise TfrlError(f"{agent} has no {name}_optimizer. Pass `optimizer` instead.")
        self._compile(optimizers.from_arguments(groups, optimizer, own), jit_compile, run_eagerly)

    def _compile(self, new: Mapping[str, Optimizer], jit_compile: JitCompile, eager: bool) -> None:
        # As in Keras, a subclass's code may use Python's `if` and `for` on tensors.
        autograph = not type(self).__module__.startswith("tfrl.")
        step = TrainStep(self.train_step, self.log_keys, self.needs_td_errors(), autograph)
        self.updater.compile(new, step, self._fast_path.execution(self, jit_compile, eager))
        self.compiled = True

    def _variable_groups(self) -> VariableGroups:
        groups, name = self.trained_variables(), self.encoder_optimizer
        if self.auxiliary_network is None:
            return groups
        if name not in groups:
            raise TfrlError(f"{type(self).__name__} has no optimizer for an auxiliary network.")
        return groups | {name: groups[name] + self.auxiliary_network.trainable_variables}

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
        info_keys: InfoKeys | None = None,
        callbacks: Sequence[Callback] | None = None,
        verbose: int | str = "auto",
        initial_epoch: int = 0,
    ) -> keras.callbacks.History:
        """Trains on `env`. A second call continues, with the same replay buffer and schedules.

        Args:
            env: A Gymnasium id, a function that makes an environment, an Env or a VectorEnv.
            epochs: The epoch to stop at. By default one is run, or as many as `steps` needs.
            steps_per_epoch: Environment steps in an epoch, in total over all environments.
            steps: Stop after this many environment steps, even within an epoch.
            num_envs: Environments to make, per worker. By default, the hyperparameter of that name.
            validation_env: Where to validate after each epoch. By default, new copies of `env`,
                or nowhere if `env` is an instance.
            validation_episodes: By default 50 for goal environments, else 10. 0 turns it off.
            info_keys: Entries of `info` to log as `info_KEY` and `val_info_KEY`, each with its
                reduction over an episode: `{"cost": "sum", "distance": "last", "speed": "mean"}`.
            callbacks: Keras callbacks. To them, a batch is one round of collecting and updating.
            verbose: 0 for silence, 1 for a progress bar, 2 for a line an epoch.
            initial_epoch: The number of the first epoch, counted from 0.

        Returns:
            Keras's `History`, with one entry an epoch under each log key.
        """
        length = Epochs.of(epochs, steps_per_epoch, steps, initial_epoch)
        plan = ValidationPlan.of(env, validation_env, validation_episodes, self.observation_space)
        keys = check_info_keys(info_keys)
        refuse_data(env, "BC, TD3BC and IQL learn from data, and others take `demonstrations`.")
        with self._calling(callbacks, verbose) as every:
            self._run.fit(env, num_envs, length, plan, self, every, replicas.join(), keys)
        return self.history

    @contextlib.contextmanager
    def _calling(
        self, callbacks: Sequence[Callback] | None, verbose: int | str
    ) -> Iterator[Callbacks]:
        """Around a call of `fit`. It may build the agent again, with a checkpoint's settings."""
        given = [*progress_callbacks(verbose), *keras.tree.flatten(callbacks or [])]
        if checkpoint := sole_checkpoint(given):
            self._follow_stored_settings(checkpoint.directory)
        with closing_bars(given):
            yield Callbacks(self, [self._run.hooks, *given], verbose)

    def _follow_stored_settings(self, directory: Path) -> None:
        """Builds an untrained agent of `for_env` again, in place, if its preset has changed."""
        overrides, settings = self._given.overrides, self.hyperparameters
        if overrides is None or self.env_steps or self.updates:
            return
        stored = worker_store(directory, rank()).newest_state()
        if stored is None or stored["terms"]["agent"] != type(self).__name__:
            return
        if (wanted := overrides.resumed_with(settings, stored)) == settings:
            return
        given, provenance, compiled = self._given, self.provenance, self.get_compile_config()
        internals.forget_construction(self)
        arguments: Config = overrides.others | dict(wanted)
        type(self).__init__(self, given.observation_space, given.action_space, **arguments)
        self._given, self.provenance = given, provenance
        self.compile_from_config(
            storage.with_own_optimizers(self.get_compile_config(), compiled, settings.weight_decay)
        )

    def construction(self) -> Construction:
        overrides, choices = self._given.overrides, fast_path.describe(self.updater.execution)
        names = list(overrides.settings) if overrides else None
        acting = next((actor.runtime for actor in self._run.actors), None)
        return Construction(self._given.seed is not None, names, choices, acting)

    def state_parts(self) -> dict[str, object]:
        return {"acting_rng": self._calls.rng}

    def close(self) -> None:
        """Frees the environments, their subprocesses, the replay buffer and compiled code.

        The agent can still act, be saved and be exported. `with agent:` calls this at its end.
        """
        if self._run.session and self._run.session.is_training:
            raise TfrlError("`fit` is running. To end it, set `self.model.stop_training = True`.")
        self._run.discard()
        self._graphs.clear()
        self.updater.free_compiled_code()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Acting and scoring.

    @naming_unknown_arguments
    def evaluate(
        self,
        env: EnvLike,
        *,
        episodes: int | None = None,
        seed: int | None = None,
        seeds: Iterable[int] | None = None,
        options: Mapping[str, object] | None = None,
        info_keys: InfoKeys | None = None,
    ) -> dict[str, float]:
        """Scores the deterministic policy, and changes nothing in the agent.

        `tfrl.evaluate(agent, env)` adds confidence intervals, and a row for each episode.

        Args:
            env: A Gymnasium id, a function that makes an environment, an Env or a VectorEnv.
            episodes: How many to play. By default 100, or one for each of `seeds`.
            seed: The same seed plays the same episodes, none of which training or validation saw.
            seeds: In place of `seed`, each episode's own seed for `reset`.
            options: What each `reset` gets as its `options`.
            info_keys: As in `fit`. Each is reported as `info_KEY`.

        Returns:
            `episode_return`, `episode_return_std`, `episode_length` and, where the environment
                reports success, `success_rate` at each episode's last step. If episodes never
                end, fewer may be played, and `episodes` then says how many.
        """
        refuse_data(env, "`tfrl.estimate_return(agent, data)` judges a policy from data.")
        scores = comparing.evaluate(
            self,
            env,
            episodes=episodes,
            seed=seed,
            seeds=seeds,
            options=options,
            info_keys=info_keys,
        )
        return dict(scores)

    def _scoring(
        self, env: EnvLike, episodes: int, seed: Sequence[int]
    ) -> tuple[contextlib.AbstractContextManager[EnvGroup], float]:
        envs = self._run.scoring_envs(env, episodes, seed)
        return envs.use(), self.hyperparameters.scoring_epsilon

    def initial_state(self, n: int = 1) -> Arrays:
        """The policy's state at the start of `n` episodes: empty for a policy without one.

        Args:
            n: The number of rows, one for each observation that `step` will get.
        """
        return self.policy.initial_state(n)

    @property
    def is_recurrent(self) -> bool:
        """Whether the policy remembers earlier observations, and so acts only through `step`."""
        return self.policy.is_recurrent

    def _layouts(self) -> tuple[ObservationLayout, ActionLayout]:
        return self.policy.observations, self.policy.actions

    @functools.cached_property
    def _calls(self) -> PolicyCalls:
        return PolicyCalls(self.policy, np.random.default_rng([self.seed, ACTING]))

    def _respond(
        self, observation: Arrays, state: Arrays, deterministic: bool
    ) -> tuple[Arrays, Arrays]:
        actions, state = self._calls(observation, state, explores=not deterministic)
        if not deterministic:
            actions = self.perturb(actions, self._calls.rng)
            if self.needs_action_mask:
                actions = self.policy.actions.make_legal(
                    actions, observation[MASK], self._calls.rng
                )
            state = with_action(state, actions)
        return self.policy.actions.scale(actions), state

    def summary(
        self, *, print_fn: Callable[[str], object] = print, expand_nested: bool = True
    ) -> None:
        """Prints the inputs, and each layer with the shapes of its output and its weights.

        Args:
            print_fn: It is called with each line.
            expand_nested: If false, each network gets one row.
        """
        value = self.value if "critic_network" in self.network_names else None
        for line in summary.lines(self, self.policy, value, expand_nested):
            print_fn(line)

    def call(self, observations: object) -> object:
        """`predict` for tensors."""
        self._refuse_recurrent("call", "observations")
        policy, layout = self.policy, self.policy.observations.acting
        if layout.mask_leaf and not layout.observes_mask:
            raise TfrlError("This policy needs action masks. Call predict, with action_mask=.")
        inputs = {x.name: tf.cast(x.pick(observations), x.dtype) for x in layout.leaves}
        actions = policy(inputs)
        by_path = {leaf.path: actions[leaf.name] for leaf in policy.actions.leaves}
        return spaces.assemble(self.action_space, by_path)

    # Saving.

    def save(self, filepath: PathLike, overwrite: bool = True) -> None:
        """Writes a `.keras` file with all but the replay buffer. A crash leaves the old file.

        Args:
            filepath: It ends in .keras. `keras.saving.load_model` reads it after `import tfrl`.
            overwrite: If false, an existing file is an error.
        """
        storage.write_atomically(Path(filepath), overwrite, super().save)

    def save_weights(self, *arguments: object, **keywords: object) -> None:
        if rank() == 0:
            super().save_weights(*arguments, **keywords)

    def load_weights(self, *arguments: object, **keywords: object) -> None:
        """As in Keras, but the optimizers keep the learning rates that this agent was given."""
        # BackupAndRestore loads as `fit` begins, and should carry on at the rates it had reached.
        with self.updater.loading_weights(keep_rates=not self._run.hooks.is_beginning):
            super().load_weights(*arguments, **keywords)

    def get_config(self) -> Config:
        serialize = keras.saving.serialize_keras_object
        return {
            "format_version": storage.FORMAT_VERSION,
            "name": self.name,
            "observation_space": spaces.to_config(self.observation_space),
            "action_space": spaces.to_config(self.action_space),
            "provenance": self.provenance.to_config(self.policy.get_weights()),
            "seed": self.seed,
            **self.hyperparameters.model_dump(mode="json"),
            **{key: serialize(network) for key, network in self.factory.own.items()},
        }

    @classmethod
    def from_config(
        cls, config: Config, custom_objects: Mapping[str, object] | None = None
    ) -> Self:
        config = {"max_categories": None} | config  # A file that has no limit is held to none.
        check_format("This saved agent", config.pop("format_version", None), storage.FORMAT_VERSION)
        for key in ("observation_space", "action_space"):
            config[key] = spaces.from_config(config[key])
        provenance = Provenance.from_config(config.pop("provenance"))
        with internals.without_deferred_builds():  # The networks are called at once.
            for key in cls.network_names:
                config[key] = keras.saving.deserialize_keras_object(config.get(key), custom_objects)
            agent = cls(**config)
        agent.provenance = provenance
        agent.updater.schedules.forget_rates()
        return agent

    def get_compile_config(self) -> storage.CompileConfig:
        groups, by_name = self._variable_groups(), self.optimizer.by_name
        return {
            "optimizers": {k: optimizers.serialize(x, groups[k]) for k, x in by_name.items()},
            "scheduled": self.updater.scheduled_optimizers(),
            "jit_compile": self.updater.execution.jit_compile,
            "run_eagerly": self.run_eagerly,
        }

    def compile_from_config(self, config: storage.CompileConfig) -> None:
        groups = self._variable_groups()
        loaded = {k: optimizers.deserialize(x, groups[k]) for k, x in config["optimizers"].items()}
        self._compile(loaded, config["jit_compile"], config["run_eagerly"])
        self.updater.schedule_optimizers(config["scheduled"])

    @property
    def _optimizers(self) -> dict[str, Optimizer]:
        """Keras saves their state under this name."""
        return self.optimizer.by_name

    def save_own_variables(self, store: MutableMapping[str, object]) -> None:
        super().save_own_variables(store)
        for key in _COUNTERS:
            store[key] = np.int64(getattr(self, key))

    def load_own_variables(self, store: Mapping[str, np.ndarray]) -> None:
        super().load_own_variables({k: store[k] for k in list(store.keys()) if k not in _COUNTERS})
        # Loading earlier weights into a trained agent does not rewind its counters.
        counters = self.updater.counters
        counters.env_steps = max(self.env_steps, int(store["env_steps"][()]))
        counters.updates.assign(max(self.updates, int(store["updates"][()])))
