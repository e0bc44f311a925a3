"""An agent's optimizers, seen by Keras's callbacks as one."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import keras
import tensorflow as tf

from tfrl.errors import TfrlError
from tfrl.ops import internals
from tfrl.settings import Config
from tfrl.training.settings import OptimizerName
from tfrl.training.soap import Soap

type Optimizer = keras.optimizers.Optimizer
type Variables = Sequence[keras.Variable]


def named(name: OptimizerName, learning_rate: float) -> Optimizer:
    if name == "rmsprop":
        return keras.optimizers.RMSprop(learning_rate, rho=0.99, epsilon=1e-5)
    return Soap(learning_rate) if name == "soap" else keras.optimizers.Adam(learning_rate)


def innermost(optimizer: Optimizer) -> list[Optimizer]:
    """Those that take the steps of a LossScaleOptimizer or a MultiOptimizer; else `optimizer`."""
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        return innermost(optimizer.inner_optimizer)
    if isinstance(optimizer, keras.optimizers.MultiOptimizer):
        return list(optimizer.optimizers)
    return [optimizer]


class OptimizerGroup:
    """What `agent.optimizer` is. Keras's callbacks work through `optimizers`, one by one."""

    built = True
    by_name: dict[str, Optimizer]
    _on_new_rate: Callable[[], None]

    def __init__(self, by_name: Mapping[str, Optimizer], on_new_rate: Callable[[], None]) -> None:
        vars(self).update(by_name=dict(by_name), _on_new_rate=on_new_rate)

    def __setattr__(self, name: str, value: object) -> None:
        if name != "learning_rate":
            raise TfrlError(
                "agent.optimizer stands for all of the agent's optimizers, and takes only a "
                f"learning_rate. Set {name} on each of agent.optimizer.optimizers, or give "
                "agent.compile a new optimizer."
            )
        for optimizer in self._innermost:
            optimizer.learning_rate = value
        self._on_new_rate()

    @property
    def optimizers(self) -> list[Optimizer]:
        return list(self.by_name.values())

    @property
    def _innermost(self) -> list[Optimizer]:
        return [inner for optimizer in self.optimizers for inner in innermost(optimizer)]

    @property
    def inner_optimizer(self) -> OptimizerGroup:
        """Where Keras's callbacks look for moving averages and rates."""
        inner = {str(place): optimizer for place, optimizer in enumerate(self._innermost)}
        return OptimizerGroup(inner, self._on_new_rate)

    @property
    def iterations(self) -> keras.Variable:
        return self.optimizers[0].iterations

    @property
    def variables(self) -> list[keras.Variable]:
        return [variable for optimizer in self.optimizers for variable in optimizer.variables]

    @property
    def rates(self) -> list[keras.Variable]:
        """The learning rates that are variables, and not schedules."""
        return [
            x for x in map(internals.given_rate, self._innermost) if isinstance(x, keras.Variable)
        ]

    @property
    def learning_rate(self) -> keras.Variable | tf.Tensor:
        """The first optimizer's rate. Setting it, or its `assign`, sets the rate of all."""
        rate = self._innermost[0].learning_rate
        return _RateOfAll(rate, self) if isinstance(rate, keras.Variable) else rate

    def constants(self) -> list[object]:
        """What a traced update holds of the optimizers, and so cannot see changing."""
        found: list[object] = []
        for optimizer in self._innermost:
            found.append(id(internals.given_rate(optimizer)))
            found += [x for x in vars(optimizer).items() if isinstance(x[1], int | float)]
        return found

    def finalize_averages(self) -> None:
        """With `use_ema`, gives the weights their moving averages, as Keras's `fit` ends."""
        for optimizer in self._innermost:
            if optimizer.use_ema and int(optimizer.iterations):  # Until then the averages are 0.
                optimizer.finalize_variable_values(internals.optimized_variables(optimizer))


class _RateOfAll(keras.Variable):
    """Reads as `rate`, and assigns to all the rates of a group."""

    def __init__(self, rate: keras.Variable, group: OptimizerGroup) -> None:
        self.__dict__.update(vars(rate), _group=group)

    def assign(self, value: object) -> tf.Tensor:
        self._group.learning_rate = tf.convert_to_tensor(value, self.dtype)
        return self.value


def _get(identifier: Optimizer | str, name: str, variables: Variables, *, copy: bool) -> Optimizer:
    """An unbuilt optimizer called `name` for `variables`, from a Keras optimizer or its name."""
    try:
        optimizer = keras.optimizers.get(identifier)
    except ValueError, TypeError:
        raise TfrlError(
            f"Expected a Keras 3 optimizer, or a name such as 'adam'; got {identifier!r}."
        ) from None
    if copy or optimizer.built:
        undecayed = _excluded_from_decay(optimizer, variables)  # Its config does not hold them.
        optimizer = type(optimizer).from_config(optimizer.get_config())
        _exclude_from_decay(optimizer, variables, undecayed)
    optimizer.name = name
    return optimizer


def serialize(optimizer: Optimizer, variables: Variables) -> Config:
    config: Config = keras.saving.serialize_keras_object(optimizer)
    return config | {"undecayed": _excluded_from_decay(optimizer, variables)}


def deserialize(config: Config, variables: Variables) -> Optimizer:
    config = dict(config)
    # A file that does not list them is from a release that decayed only kernels.
    undecayed = config.pop("undecayed", [_other_than_kernels(variables)])
    optimizer = keras.saving.deserialize_keras_object(config)
    _exclude_from_decay(optimizer, variables, undecayed)
    return optimizer


def _excluded_from_decay(optimizer: Optimizer, variables: Variables) -> list[list[int]]:
    """For each innermost optimizer, the places in `variables` of those that it does not decay."""
    return [
        [i for i, x in enumerate(variables) if internals.is_excluded_from_decay(inner, x)]
        for inner in innermost(optimizer)
    ]


def _exclude_from_decay(
    optimizer: Optimizer, variables: Variables, places: Iterable[Sequence[int]]
) -> None:
    """The reverse of `_excluded_from_decay`."""
    for inner, own in zip(innermost(optimizer), places, strict=False):
        inner.exclude_from_weight_decay([variables[i] for i in own])


def _other_than_kernels(variables: Variables) -> list[int]:
    return [i for i, variable in enumerate(variables) if len(variable.shape) < 2]


def build(optimizer: Optimizer, variables: Variables, kernel_decay: float) -> None:
    """An optimizer with no weight decay of its own gets `kernel_decay`."""
    for inner in innermost(optimizer):
        if kernel_decay and inner.weight_decay is None:
            inner.weight_decay = kernel_decay
            (own,) = _excluded_from_decay(inner, variables)
            _exclude_from_decay(inner, variables, [own + _other_than_kernels(variables)])
    optimizer.build(list(variables))  # Keras skips the saved state of one that is not built.
    for inner in innermost(optimizer):
        fuse(inner)


def descend(
    tape: tf.GradientTape,
    loss: tf.Tensor,
    steps: Sequence[tuple[Optimizer, Variables]],
    average: Callable[[Sequence[tf.Tensor]], list[tf.Tensor]],
    max_norm: float | None,
) -> None:
    """Has each optimizer move its variables down the `average` of the gradient, clipped."""
    for optimizer, variables in steps:
        known = set(map(id, internals.optimized_variables(optimizer)))
        if new := [variable.path for variable in variables if id(variable) not in known]:
            raise TfrlError(
                f"{new[0]} was frozen when the optimizers were built, and is now trainable. Call "
                "agent.compile(optimizer=...) for new ones."
            )
    scales = [optimizer.scale_loss(1.0) for optimizer, _ in steps if _scales_loss(optimizer)]
    scale = tf.cast(tf.reduce_min(scales), tf.float32) if scales else None
    upstream = None if scale is None else tf.ones_like(loss) * scale
    # TensorFlow's own variables, as it cannot make the zeros for an unused one of Keras's.
    groups = [[variable.value for variable in variables] for _, variables in steps]
    nested = tape.gradient(loss, groups, upstream, tf.UnconnectedGradients.ZERO)
    flat = average(list(map(tf.convert_to_tensor, tf.nest.flatten(nested))))
    flat = flat if scale is None else [gradient / scale for gradient in flat]
    for (optimizer, variables), gradients in zip(
        steps, tf.nest.pack_sequence_as(nested, flat), strict=True
    ):
        if max_norm is not None:
            gradients, _ = tf.clip_by_global_norm(gradients, max_norm)
        if _scales_loss(optimizer):  # It divides by its own scale.
            gradients = list(map(optimizer.scale_loss, gradients))
        optimizer.apply(gradients, variables)


def _scales_loss(optimizer: Optimizer) -> bool:
    is_dynamic = isinstance(optimizer, keras.optimizers.LossScaleOptimizer)
    return is_dynamic or optimizer.loss_scale_factor is not None


def fuse(optimizer: Optimizer) -> None:
    """Lets a plain Adam take each step in one kernel, not twenty. The arithmetic is the same."""
    if type(optimizer) is not keras.optimizers.Adam or optimizer.amsgrad:
        return

    def update_step(gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        (mean, square), step = internals.adam_moments(optimizer, variable), optimizer.iterations + 1
        rate, step, beta_1, beta_2, epsilon = (
            tf.cast(number, variable.dtype)
            for number in (
                learning_rate,
                step,
                optimizer.beta_1,
                optimizer.beta_2,
                optimizer.epsilon,
            )
        )
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=mean.handle,
            v=square.handle,
            beta1_power=beta_1**step,
            beta2_power=beta_2**step,
            lr=rate,
            beta1=beta_1,
            beta2=beta_2,
            epsilon=epsilon,
            grad=gradient,
        )

    optimizer.update_step = update_step


def from_arguments(
    groups: Mapping[str, Variables],
    shared: Optimizer | str | None,
    own: Mapping[str, Optimizer | str | None],
) -> dict[str, Optimizer]:
    """Unbuilt optimizers for `compile`: a group's `own`, or else a copy of the `shared` one."""
    given = {name: one for name, one in own.items() if one is not None}
    is_repeated = len({id(one) for one in given.values()}) < len(given)
    new = {}
    for name, variables in groups.items():
        if name in given:
            new[name] = _get(given[name], name, variables, copy=is_repeated)
        elif shared is not None:
            new[name] = _get(shared, name, variables, copy=True)
    return new
