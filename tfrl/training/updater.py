"""All that changes a model's weights in training: optimizers, schedules and compiled steps."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfrl.distribute.place import place
from tfrl.distribute.replicas import Replicas
from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError
from tfrl.ops.calling import traced
from tfrl.ops.xla import free_dropped_code
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Encoder, Tensors, input_specs
from tfrl.training import agreement, optimizers
from tfrl.training.counters import Counters
from tfrl.training.fused_steps import Batches, Execution, FusedSteps, TrainStep
from tfrl.training.layer_losses import LayerLosses
from tfrl.training.logs import Logs, RecordedLogs
from tfrl.training.optimizers import Optimizer, OptimizerGroup
from tfrl.training.provenance import fingerprint
from tfrl.training.schedules import Schedules
from tfrl.training.settings import TrainingSettings

VariableGroups = dict[str, list[keras.Variable]]  # By the name of the optimizer that trains them.


def averages_gradients(settings: TrainingSettings) -> bool:
    return place().size > 1 and settings.average == "gradients"


class Updater:
    """`networks` is the layer that holds all weights, and `trained` says which are optimised."""

    def __init__(
        self,
        networks: keras.layers.Layer,
        policy: Policy,
        critic_encoder: Encoder | None,
        trained: Callable[[], VariableGroups],
        log_keys: tuple[str, ...],
        settings: TrainingSettings,
    ) -> None:
        self.networks, self._policy, self._trained = networks, policy, trained
        encoders = filter(None, (policy.encoder, critic_encoder))
        self._normalizing = [encoder for encoder in encoders if encoder.has_statistics]
        self.log_keys, self._settings = log_keys, settings
        self.replicas = Replicas()  # `fit` sets the real ones, before anything is traced.
        self.counters, self.schedules = Counters(), Schedules(settings)
        self.optimizer = OptimizerGroup({}, self._take_new_rate)
        self.layer_losses = LayerLosses(networks, ["actor", *trained()])
        self.recorded = RecordedLogs(log_keys)
        self._lock = threading.Lock()  # Between asynchronous actor-learners.

    def compile(self, new: Mapping[str, Optimizer], step: TrainStep, execution: Execution) -> None:
        """Optimizers that are not among the `new` ones keep their state."""
        for name, optimizer in new.items():
            optimizers.build(optimizer, self._trained()[name], self._settings.weight_decay)
        self.optimizer = OptimizerGroup({**self.optimizer.by_name, **new}, self._take_new_rate)
        self.schedules.followers -= set(new)
        self.execution = execution
        self.steps = FusedSteps(
            step, execution, self.counters.updates, self.layer_losses, self.recorded
        )
        vars(self).pop("_average_state", None)
        self.retrace_if_stale()

    def retrace_if_stale(self) -> None:
        """Traced updates see neither a layer that is frozen, nor an optimizer's new settings."""
        trained = [list(map(id, variables)) for variables in self._trained().values()]
        self.steps.assume([trained, self.optimizer.constants()])

    def free_compiled_code(self) -> None:
        self.steps.graphs.clear()
        free_dropped_code()

    def train_on_batches(self, batches: Batches) -> tuple[Logs, np.ndarray]:
        """A train step on each of the stacked batches: their mean logs, and their `errors`."""
        result = self.steps(batches)
        if self.replicas.size > 1:
            self._average_state()
        return result

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor, names: Sequence[str]) -> None:
        groups = self._trained()
        if not names or not groups.keys() >= set(names):
            raise TfrlError(f"descend needs one or more of {list(groups)}; got {list(names)}.")
        steps = [(self.optimizer.by_name[name], groups[name]) for name in names]
        variables = [variable for name in names for variable in groups[name]]
        loss = self.layer_losses.added_to(loss, tape, variables, log_as=names[0])
        optimizers.descend(tape, loss, steps, self.allreduce, self._settings.max_grad_norm)

    def allreduce(self, tensors: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Within a train step, each tensor's mean over the workers, if they average gradients."""
        return self.replicas.mean(tensors) if averages_gradients(self._settings) else list(tensors)

    @functools.cached_property
    def _average_state(self) -> Callable[[], None]:
        everything = self._settings.average == "weights"
        return agreement.averaging(self.networks, self.optimizer, self.replicas, everything)

    def synchronize(self) -> bool:
        """Gives all workers rank 0's weights, optimizers and counters. True if any differed."""
        replicas, counters = self.replicas, self.counters
        if replicas.size == 1:
            return False
        variables = [*self.networks.weights, *self.optimizer.variables, counters.updates]
        own = counters.env_steps, fingerprint([x.numpy() for x in variables])
        everyone = replicas.gather(own)
        if all(one == everyone[0] for one in everyone):
            return False
        scheduled = replicas.gather(self.scheduled_optimizers())[0]
        replicas.broadcast(variables)
        self.schedule_optimizers(scheduled)
        counters.env_steps = everyone[0][0]
        return True

    def observe(self, observation: Arrays) -> None:
        """Adds new observations to the running statistics."""
        if self._normalizing:
            with self._lock:
                self._update_statistics(observation)

    @functools.cached_property
    def _update_statistics(self) -> Callable[[Arrays], object]:
        def update(observation: Tensors) -> None:
            for encoder in self._normalizing:
                encoder.update_statistics(observation, self.replicas)

        return traced(update, input_specs(self._policy.observations, None))

    def advance_schedules(self, step: int | None = None) -> None:
        """By default, to the present number of environment steps."""
        step = self.counters.env_steps if step is None else step
        with self._lock:
            self.schedules.advance(step, self.optimizer.by_name)

    def scheduled_optimizers(self) -> list[str]:
        """The optimizers whose rate still follows the `learning_rate` setting."""
        return sorted(self.schedules.following(self.optimizer.by_name))

    def schedule_optimizers(self, names: Sequence[str]) -> None:
        self.schedules.follow(names, self.optimizer.by_name)

    def _take_new_rate(self) -> None:
        self.schedules.followers.clear()
        self.retrace_if_stale()

    @contextlib.contextmanager
    def loading_weights(self, *, keep_rates: bool) -> Iterator[None]:
        """Keras loads the learning rates with the weights, which must not end their schedule."""
        with contextlib.ExitStack() as stack:
            stack.callback(self.schedule_optimizers, self.scheduled_optimizers())
            for rate in self.optimizer.rates if keep_rates else ():
                stack.callback(rate.assign, rate.numpy())
            yield

    def state_parts(self) -> dict[str, object]:
        """For checkpoints. Variables are in Keras's order, which is that of `get_weights`."""
        return {
            "variables": list(self.networks.variables),
            "optimizers": self.optimizer.variables,
            "counters": self.counters,
            "schedules": self.schedules,
            "logs": self.recorded,
        }
