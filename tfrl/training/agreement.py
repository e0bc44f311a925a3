"""Keeping the workers' copies of an agent identical."""

from collections.abc import Callable, Mapping

import keras
import tensorflow as tf

from tfrl.distribute.replicas import Replicas
from tfrl.errors import TfrlError
from tfrl.ops.internals import all_layers, own_variables
from tfrl.settings import differences
from tfrl.training.optimizers import OptimizerGroup
from tfrl.training.soap import Soap


def check_same_terms(terms: Mapping[str, object], replicas: Replicas) -> None:
    """Refuses workers that were asked for different runs."""
    everyone = replicas.gather(terms)
    for rank, theirs in enumerate(everyone):
        if unlike := differences(everyone[0], theirs):
            raise TfrlError(
                f"Workers 0 and {rank} differ in {'; '.join(unlike)}. Give all the same settings."
            )


def averaging(
    networks: keras.layers.Layer, optimizer: OptimizerGroup, replicas: Replicas, everything: bool
) -> Callable[[], None]:
    """A function that averages what train steps change differently on each worker.

    That is batch normalisation's moving statistics. With `everything`, for workers that do not
    average gradients, it is the trainable weights and the optimizers' moments too. A mean of
    SOAP's bases would be no basis, so all workers take rank 0's state of that optimizer.
    """
    layers = all_layers(networks)
    unshared = [layer for layer in layers if not getattr(layer, "pools_own_state", False)]
    found = [x for layer in unshared for x in own_variables(layer)[1]]
    copied: list[keras.Variable] = []
    if everything:
        found += [x for layer in layers for x in own_variables(layer)[0]]  # Targets too.
        inner = optimizer.inner_optimizer.optimizers
        copied = [x for one in inner if isinstance(one, Soap) for x in one.variables]
        others = set(map(id, (*optimizer.rates, *copied)))
        found += [x for x in optimizer.variables if id(x) not in others]
    variables = [x for x in {id(x): x for x in found}.values() if x.dtype == "float32"]

    @tf.function(autograph=False)
    def average() -> None:
        means = replicas.mean([variable.value for variable in variables])
        for variable, mean in zip(variables, means, strict=True):
            variable.assign(mean)

    def agree() -> None:
        if variables:
            average()
        if copied:
            replicas.broadcast(copied)

    return agree
