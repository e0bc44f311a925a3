"""Input validation inside an export's graph. TF Serving itself does none."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from tfrl.envs.spaces import Leaf
from tfrl.policies.encoding import Tensors


def checked(
    inputs: Tensors, specs: Mapping[str, tf.TensorSpec], leaves: Mapping[str, Leaf]
) -> Tensors:
    """`inputs`, in a graph that fails with INVALID_ARGUMENT if one does not fit."""
    inputs = {name: tf.ensure_shape(x, specs[name].shape) for name, x in inputs.items()}
    if len(inputs) > 1:  # One row would be broadcast against many.
        rows = tf.stack([tf.shape(x)[0] for x in inputs.values()])
        is_equal = tf.reduce_min(rows) == tf.reduce_max(rows)
        _require(is_equal, "each input needs the same number of rows")
    for name, leaf in leaves.items():
        values = inputs[name]
        if leaf.is_float:
            inputs[name] = tf.debugging.check_numerics(values, f"{name} holds NaN or infinity")
        elif not isinstance(leaf.space, spaces.Box):
            low, end = _range(leaf.space)
            is_inside = tf.reduce_all((values >= low) & (values < end))
            _require(is_inside, f"{name} holds a value outside its {type(leaf.space).__name__}")
    return inputs


def _range(
    space: "spaces.Discrete[np.int64] | spaces.MultiDiscrete[np.int64] | spaces.MultiBinary",
) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(space, spaces.MultiBinary):
        return np.array(0), np.array(2)
    low = np.asarray(space.start, np.int64)
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return low, low + np.asarray(counts, np.int64)


def _require(condition: tf.Tensor, message: str) -> None:
    tf.raw_ops.Assert(condition=condition, data=[tf.constant(message)])
