"""Converting an environment's raw observations to the named, batched arrays that tfrl uses."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from tfrl.envs.spaces import GOAL_KEYS, Arrays, Leaf, Space, leaves
from tfrl.errors import TfrlError


class ObservationLayout:
    """Turns raw observations into one array for each leaf, batch axis first. Always copies."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.leaves = leaves(space, "observation")
        self.stored_dtypes = {leaf.name: _stored_dtype(leaf) for leaf in self.leaves}

    def stack(self, observations: Sequence[object]) -> Arrays:
        """From a list of raw observations."""
        return {
            leaf.name: self._array(leaf, [leaf.pick(one) for one in observations])
            for leaf in self.leaves
        }

    def batch(self, observations: object) -> Arrays:
        """From a list of raw observations, or from a batch as a vector environment gives it."""
        if isinstance(observations, list) and observations:
            return self.stack(observations)
        arrays = {leaf.name: self._array(leaf, leaf.pick(observations)) for leaf in self.leaves}
        sizes = {name: len(array) for name, array in arrays.items()}
        if len(set(sizes.values())) > 1:
            raise TfrlError(f"Each entry of a batch needs the same number of rows; got {sizes}.")
        return arrays

    def for_network(self, arrays: Arrays) -> Arrays:
        return {leaf.name: np.asarray(arrays[leaf.name], leaf.dtype) for leaf in self.leaves}

    def _array(self, leaf: Leaf, values: object) -> np.ndarray:
        dtype = self.stored_dtypes[leaf.name]
        try:
            array = np.array(values, dtype if leaf.is_float else None)
            if array.dtype.kind not in "biuf":  # Text, objects, or integers beyond 64 bits.
                array = array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise TfrlError(
                f"{leaf.name!r} must be numbers of shape {leaf.shape}, as in {leaf.space}: {error}"
            ) from None
        if array.ndim == 0 or array.shape[1:] != leaf.shape:
            raise TfrlError(
                f"Each {leaf.name!r} must have shape {leaf.shape}, as its space says; got "
                f"{array.shape[1:]}. `act` takes one observation, `predict` a batch of them."
            )
        return array if leaf.is_float else _cast_integers(leaf, array, dtype)

    def check(self, space: Space) -> None:
        """Raises if `space` differs from the observation space that the agent was built for."""
        if structure_of(leaves(space, "observation")) != structure_of(self.leaves):
            raise space_mismatch_error("observation", self.space, space)


def _stored_dtype(leaf: Leaf) -> np.dtype:
    """The dtype in which observations of `leaf` are collected and stored.

    Goals keep the space's dtype, so that compute_reward sees what `step` saw. So do booleans,
    which would take eight times the memory as int64.
    """
    is_goal = bool(leaf.path) and leaf.path[0] in GOAL_KEYS
    is_binary = leaf.space.dtype == np.bool_ or isinstance(leaf.space, spaces.MultiBinary)
    return np.dtype(leaf.space.dtype if is_goal or is_binary else leaf.dtype)


def _cast_integers(leaf: Leaf, given: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Casts `given` to `dtype`. Raises if that changes a value, or a category is out of range."""
    if given.dtype == dtype:
        array = given
    else:
        with np.errstate(invalid="ignore"):
            array = given.astype(dtype)
        if np.count_nonzero(changed := array != given):
            raise TfrlError(
                f"The observation {leaf.name!r} holds {given[changed][0]}, which is not an integer "
                f"that {leaf.space} can hold. Give the space a dtype that can, such as a Box of "
                "float32, or round and clip the observation."
            )
    if leaf.choices is not None:
        low, high = leaf.choices
        if np.count_nonzero(outside := (array < low) | (array > high)):
            raise TfrlError(
                f"The observation {leaf.name!r} holds {array[outside][0]}, which is outside "
                f"{leaf.space}. Widen the space, or give it the right `start`."
            )
    return array


def structure_of(parts: Sequence[Leaf]) -> list[tuple[object, ...]]:
    """What must be equal for two spaces to be compatible: everything but the bounds of a Box."""
    return [
        (leaf.path, leaf.shape, leaf.dtype, isinstance(leaf.space, spaces.Box) or leaf.space)
        for leaf in parts
    ]


def space_mismatch_error(role: str, ours: Space, theirs: Space) -> TfrlError:
    return TfrlError(
        f"The agent was built for the {role} space {ours}, but the environment has {theirs}. "
        "Use the environment it was built for, or build another agent with `for_env(env)`."
    )
