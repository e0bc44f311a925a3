"""The Keras model underneath every agent: configuration, optimizers, counters and files."""

import contextlib
import secrets
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents import fast_path
from tfrl.agents.assignments import checked_rate, refuse_setting
from tfrl.agents.model_settings import ModelSettings
from tfrl.distribute import replicas
from tfrl.distribute.place import place, rank
from tfrl.envs import spaces
from tfrl.errors import TfrlError
from tfrl.files import PathLike, check_format, scratch_beside
from tfrl.networks.fixed_state import building, settle
from tfrl.networks.precision import float32_layers
from tfrl.networks.torsos import seeded_initializers
from tfrl.ops.internals import numbering_names_anew, without_deferred_builds
from tfrl.ops.xla import free_dropped_code
from tfrl.runtime import threads_per_op
from tfrl.settings import (
    Sizes,
    value_at,
    whole_number,
)
from tfrl.training import optimizers
from tfrl.training.agreement import Averaging
from tfrl.training.counters import Counters
from tfrl.training.fit_hooks import FitHooks
from tfrl.training.layer_losses import LayerLosses
from tfrl.training.optimizers import Optimizer, OptimizerGroup
from tfrl.training.provenance import Provenance
from tfrl.training.schedules import Schedules
from tfrl.training.streams import own_seed
from tfrl.training.updates import FusedSteps, Logs

FORMAT_VERSION = 1
_COUNTERS = ("env_steps", "updates")


class AgentModel(keras.Model):
    """Subclasses give `build_networks`, `trained_variables` and `train_step`."""

    Hyperparameters: ClassVar[type[ModelSettings]] = ModelSettings
    network_names: ClassVar[tuple[str, ...]] = ()  # Keywords that take the user's own networks.
    log_keys: ClassVar[tuple[str, ...]] = ("loss",)  # What `train_step` returns, as scalars.

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        *,
        seed: int | None = None,
        name: str | None = None,
        **hyperparameters: Any,
    ) -> None:
        self.__dict__.pop("_steps", None)  # Until it is compiled, any attribute may be set.
        networks = {key: hyperparameters.pop(key, None) for key in self.network_names}
        _check_networks(networks)
        settings = self.Hyperparameters(**hyperparameters)
        super().__init__(name=name or type(self).__name__.lower(), dtype="float32", autocast=False)
        self.hyperparameters: Any = settings
        self.given = types.SimpleNamespace(
            observation_space=observation_space, action_space=action_space, seed=seed, **networks
        )
        if not any(leaf.is_image for leaf in spaces.leaves(observation_space, "observation")):
            widest = max(map(self._width, self.network_names or [""]))
            fast_path.share_cores_out(widest, self._runs_side_by_side("auto"))
        self.seed = secrets.randbits(31) if seed is None else whole_number("seed", seed, 0)
        self.counters: Any = Counters()
        self.schedules = Schedules(settings)
        self.provenance = Provenance()
        with (
            seeded_initializers(self.seed),
            float32_layers(),
            numbering_names_anew(),
            building(self),
        ):
            self.build_networks()
        self.built = True
        self._layer_losses = LayerLosses(self, ["actor", *self.trained_variables()])
        self._fit_hooks = FitHooks(self.policy, self.counters, self._retrace_if_stale)
        self._optimizers: dict[str, Optimizer] = {}
        with numbering_names_anew():
            self.compile(self.default_optimizer(value_at(settings.learning_rate, 0)))
        self.schedules.follow(self._optimizers, self._optimizers)

    def __setattr__(self, name: str, value: Any) -> None:
        """A setting that is assigned takes effect or is refused, and is never just stored."""
        if "_steps" not in vars(self) or name.startswith("_"):
            super().__setattr__(name, value)
        elif name == "learning_rate":
            self.optimizer.learning_rate = checked_rate(value)
        elif name in ("jit_compile", "run_eagerly"):
            modes = {"jit_compile": self.given.jit_compile, "run_eagerly": self.run_eagerly}
            self.compile(**modes | {name: value})
        else:
            networks = {key: getattr(self.given, key) for key in self.network_names}
            refuse_setting(type(self), self.hyperparameters, networks, name, value)
            super().__setattr__(name, value)

    def default_optimizer(self, learning_rate: float) -> Optimizer:
        if self.hyperparameters.optimizer == "rmsprop":
            return keras.optimizers.RMSprop(learning_rate, rho=0.99, epsilon=1e-5)
        return keras.optimizers.Adam(learning_rate)

    def build_networks(self) -> None:
        """Creates every network and its weights."""
        raise NotImplementedError

    def trained_variables(self) -> dict[str, list[keras.Variable]]:
        """The variables of each optimizer, by its name."""
        raise NotImplementedError

    @property
    def observation_space(self) -> spaces.Space:
        return self.given.observation_space  # type: ignore[no-any-return]

    @property
    def action_space(self) -> spaces.Space:
        return self.given.action_space  # type: ignore[no-any-return]

    @property
    def env_steps(self) -> int:
        """Environment steps that this agent has trained on, over all calls of `fit`."""
        return int(self.counters.env_steps)

    @property
    def updates(self) -> int:
        """Train steps that this agent has taken."""
        return int(self.counters.updates.numpy())

    def count_steps(self, steps: int) -> None:
        with self.counters.lock:
            self.counters.env_steps += steps

    def advance_schedules(self) -> None:
        """Brings scheduled settings up to `env_steps`."""
        with self.counters.lock:
            self.schedules.advance(self.env_steps, self._optimizers)

    def compile(
        self,
        optimizer: Any = None,
        *,
        actor_optimizer: Any = None,
        critic_optimizer: Any = None,
        jit_compile: bool | Literal["auto"] = "auto",
        run_eagerly: bool = False,
    ) -> None:
        """Optional: a new agent is compiled already, as its hyperparameters say.

        `optimizer` is copied for each network; the other two are used as they are, and take its
        place. An optimizer that is not replaced keeps its state; one that is keeps its own rate.
        """
        if jit_compile not in ("auto", True, False):
            raise TfrlError(f'jit_compile must be "auto", True or False; got {jit_compile!r}.')
        own = {"actor": actor_optimizer, "critic": critic_optimizer}
        for name in own.keys() - self.trained_variables().keys():
            if own[name] is not None:
                agent = type(self).__name__
                raise TfrlError(f"{agent} has no {name}_optimizer. Pass `optimizer` instead.")
        new = {}
        for name, variables in self.trained_variables().items():
            if own.get(name) is not None:
                shared = actor_optimizer is critic_optimizer
                new[name] = optimizers.get_optimizer(own[name], name, variables, copy=shared)
            elif optimizer is not None:
                new[name] = optimizers.get_optimizer(optimizer, name, variables, copy=True)
        self.schedules.followers -= set(new)
        self._compile(new, jit_compile, run_eagerly)

    def _compile(
        self, new: Mapping[str, Optimizer], jit_compile: bool | str, run_eagerly: bool
    ) -> None:
        for name, optimizer in new.items():
            variables = self.trained_variables()[name]
            optimizers.build(optimizer, variables, self.hyperparameters.weight_decay)
            self._optimizers[name] = optimizer
        super().__setattr__("optimizer", OptimizerGroup(self._optimizers, self._take_new_rate))
        super().__setattr__("run_eagerly", run_eagerly)
        self.given.jit_compile, self.compiled = jit_compile, True
        use_xla = self.hyperparameters.xla if jit_compile == "auto" else jit_compile
        use_xla = self._suits_xla() if use_xla is None else use_xla
        self._jit_compile = bool(use_xla) and not run_eagerly
        self._steps = FusedSteps(
            self.train_step,
            self.log_keys,
            self.counters.updates,
            self._layer_losses,
            needs_errors=getattr(self.hyperparameters, "prioritized", False),
            bfloat16=self.update_precision == "bfloat16",
            jit_compile=self._compiles_updates,
            run_eagerly=run_eagerly,
        )
        self._even_out = Averaging(self)
        self._retrace_if_stale()

    def _retrace_if_stale(self) -> None:
        """Traced updates see neither a layer that is frozen, nor an optimizer's new settings."""
        trained = [list(map(id, variables)) for variables in self.trained_variables().values()]
        self._steps.assume([trained, self.optimizer.constants()])

    def _take_new_rate(self) -> None:
        self.schedules.followers.clear()
        self._retrace_if_stale()

    def _own_callbacks(self) -> list[keras.callbacks.Callback]:
        """They go before any others in `fit`."""
        return [self._fit_hooks]

    def _free_compiled_code(self) -> None:
        self._steps.graphs.clear()
        free_dropped_code()

    def _suits_xla(self) -> bool:
        return fast_path.suits_xla(self)

    def _independent_networks(self) -> int:
        """How many networks a train step can run at the same time, for most of its work."""
        return 1

    def _width(self, network_name: str) -> float:
        """The units of the widest layer in the user's network of that name, or in tfrl's."""
        if (own := getattr(self.given, network_name, None)) is not None:
            return fast_path.width(own)
        units: Sizes = () if network_name == "encoder" else self.hyperparameters.hidden_units
        return max(units, default=0)

    def _runs_side_by_side(self, jit_compile: bool | str) -> bool:
        is_free = jit_compile == "auto" and self.hyperparameters.xla is None
        widest, networks = self._width("critic_network"), self._independent_networks()
        return is_free and fast_path.suits_side_by_side(widest, networks)

    @property
    def _compiles_updates(self) -> bool:
        """Whether XLA runs the updates. It cannot compile an exchange between workers."""
        is_plain = self._averages_gradients or self._runs_side_by_side(self.given.jit_compile)
        return self._jit_compile and not is_plain

    @property
    def update_precision(self) -> str:
        """What the `precision` setting comes to on this machine."""
        settings = self.hyperparameters
        if settings.precision != "auto":
            return str(settings.precision)
        has_kernels = self._compiles_updates or self._runs_side_by_side(self.given.jit_compile)
        pays = has_kernels and fast_path.suits_bfloat16(self)
        return "bfloat16" if pays else "float32"

    def _automatic_choices(self) -> dict[str, Any]:
        xla = {"xla": self._jit_compile, "xla_updates": self._compiles_updates}
        return xla | {"precision": self.update_precision, "threads_per_op": threads_per_op()}

    def train_on_batches(self, batches: Any) -> tuple[Logs, np.ndarray]:
        """A train step on each of the stacked batches: their mean logs, and their `errors`."""
        result = self._steps(batches)
        if replicas.current().size > 1:
            self._even_out()
        return result

    @property
    def _averages_gradients(self) -> bool:
        return place().size > 1 and self.hyperparameters.average == "gradients"

    def over_workers(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Within a train step, the mean of each tensor over the workers."""
        return replicas.current().mean(tensors) if self._averages_gradients else list(tensors)

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor, *names: str) -> None:
        """One step for each optimizer named, down `loss` and the losses of the layers it trains.

        Every gradient passes through here.
        """
        groups = self.trained_variables()
        if not names or not groups.keys() >= set(names):
            raise TfrlError(f"descend needs one or more of {list(groups)}; got {list(names)}.")
        steps = [(self._optimizers[name], groups[name]) for name in names]
        variables = [variable for name in names for variable in groups[name]]
        loss = self._layer_losses.added_to(loss, tape, variables, log_as=names[0])
        optimizers.descend(tape, loss, steps, self.over_workers, self.hyperparameters.max_grad_norm)

    def every(self, period: int, update: Callable[[], Any]) -> None:
        """Within a train step, calls `update` at each `period`-th one."""

        def run() -> None:
            update()

        if period == 1:
            run()
        else:
            tf.cond(self.counters.updates % period == 0, run, lambda: None)

    def step_seed(self, stream: int) -> tf.Tensor:
        """A stateless seed that depends only on the agent's seed, its rank and its updates."""
        base = np.random.SeedSequence(own_seed(self.seed, stream)).generate_state(1)[0] >> 1
        return tf.stack([int(base), tf.cast(self.counters.updates % 2**31, tf.int32)])

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "observation_space": spaces.to_config(self.observation_space),
            "action_space": spaces.to_config(self.action_space),
            "provenance": self.provenance.to_config(self.policy.get_weights()),
            "seed": self.seed,
            **self.hyperparameters.model_dump(mode="json"),
            **{key: serialize(getattr(self.given, key)) for key in self.network_names},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = dict(config)
        check_format("This saved agent", config.pop("format_version", None), FORMAT_VERSION)
        for key in ("observation_space", "action_space"):
            config[key] = spaces.from_config(config[key])
        provenance = Provenance.from_config(config.pop("provenance"))
        with without_deferred_builds():  # The networks are called at once.
            for key in cls.network_names:
                config[key] = keras.saving.deserialize_keras_object(config.get(key), custom_objects)
            agent = cls(**config)
        agent.provenance = provenance
        agent.schedules.forget_rates()
        return agent

    def get_compile_config(self) -> dict[str, Any]:
        groups = self.trained_variables()
        return {
            "optimizers": {
                k: optimizers.serialize(x, groups[k]) for k, x in self._optimizers.items()
            },
            "scheduled": sorted(self.schedules.following(self._optimizers)),
            "jit_compile": self.given.jit_compile,
            "run_eagerly": self.run_eagerly,
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        groups = self.trained_variables()
        loaded = {k: optimizers.deserialize(x, groups[k]) for k, x in config["optimizers"].items()}
        self._compile(loaded, config["jit_compile"], config["run_eagerly"])
        self.schedules.follow(config["scheduled"], self._optimizers)

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        for key in _COUNTERS:
            store[key] = np.int64(getattr(self, key))

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables({k: store[k] for k in list(store.keys()) if k not in _COUNTERS})
        # Loading earlier weights into a trained agent does not turn back its clock.
        self.counters.env_steps = max(self.env_steps, int(store["env_steps"][()]))
        self.counters.updates.assign(max(self.updates, int(store["updates"][()])))

    def save(self, filepath: PathLike, overwrite: bool = True) -> None:
        """Writes a `.keras` file with all but the replay memory. A crash leaves the old file."""
        path = Path(filepath)
        if path.suffix != ".keras":
            raise TfrlError(
                f"`save` needs a name that ends in .keras; got {str(path)!r}. "
                "For a SavedModel, use `export`."
            )
        if rank():
            return
        if path.exists() and not overwrite:
            raise TfrlError(f"{path} exists. Choose another name, or pass overwrite=True.")
        with scratch_beside(path) as scratch:
            super().save(str(scratch))
            scratch.replace(path)

    def load_weights(self, *arguments: Any, **keywords: Any) -> None:
        """As in Keras, but the optimizers keep the learning rates that this agent was given."""
        scheduled = self.schedules.following(self._optimizers)
        # BackupAndRestore loads as `fit` begins, and should carry on at the rates it had reached.
        kept = [] if self._fit_hooks.is_beginning else self.optimizer.rates
        with contextlib.ExitStack() as stack:
            stack.callback(self.schedules.follow, scheduled, self._optimizers)
            for rate in kept:
                stack.callback(rate.assign, rate.numpy())
            super().load_weights(*arguments, **keywords)

    def save_weights(self, *arguments: Any, **keywords: Any) -> None:
        if rank() == 0:
            super().save_weights(*arguments, **keywords)


def _check_networks(networks: Mapping[str, Any]) -> None:
    given = {key: network for key, network in networks.items() if network is not None}
    for key, network in given.items():
        if not isinstance(network, keras.layers.Layer):
            raise TfrlError(f"{key} must be a Keras 3 layer or model; got {network!r}.")
        settle(network)
    if len({id(network) for network in given.values()}) < len(given):
        raise TfrlError(f"{' and '.join(given)} must be separate networks. Make one for each.")
