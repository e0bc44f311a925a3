"""An agent's optimizers, seen by Keras's callbacks as one."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from tfrl.errors import TfrlError

Optimizer: TypeAlias = keras.optimizers.Optimizer


class OptimizerGroup:
    """What `agent.optimizer` is. Keras's callbacks work through `optimizers`, one by one."""

    built = True

    def __init__(self, optimizers: Sequence[Optimizer]) -> None:
        self.optimizers = list(optimizers)

    @property
    def iterations(self) -> Any:
        return self.optimizers[0].iterations

    @property
    def variables(self) -> list[Any]:
        return [variable for optimizer in self.optimizers for variable in optimizer.variables]

    @property
    def learning_rate(self) -> Any:
        """The first optimizer's rate. Setting it sets the rate of all."""
        return self.optimizers[0].learning_rate

    @learning_rate.setter
    def learning_rate(self, value: Any) -> None:
        for optimizer in self.optimizers:
            optimizer.learning_rate = value


def get_optimizer(identifier: Any, name: str, *, copy: bool) -> Optimizer:
    """An unbuilt optimizer called `name`, from a Keras optimizer or its name."""
    try:
        optimizer = keras.optimizers.get(identifier)
    except (ValueError, TypeError):
        raise TfrlError(
            f"Expected a Keras 3 optimizer, or a name such as 'adam'; got {identifier!r}."
        ) from None
    if copy or optimizer.built:
        optimizer = type(optimizer).from_config(optimizer.get_config())
    optimizer.name = name
    return optimizer


def fuse(optimizer: Optimizer) -> None:
    """Lets a plain Adam take each step in one kernel, not twenty. The arithmetic is the same."""
    if type(optimizer) is not keras.optimizers.Adam or optimizer.amsgrad:
        return

    def update_step(gradient: tf.Tensor, variable: Any, learning_rate: Any) -> None:
        place, step = optimizer._get_variable_index(variable), optimizer.iterations + 1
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
            m=optimizer._momentums[place].value.handle,
            v=optimizer._velocities[place].value.handle,
            beta1_power=beta_1**step,
            beta2_power=beta_2**step,
            lr=rate,
            beta1=beta_1,
            beta2=beta_2,
            epsilon=epsilon,
            grad=gradient,
        )

    optimizer.update_step = update_step
