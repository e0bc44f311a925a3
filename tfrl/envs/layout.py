"""Between an environment's own observations and the named, batched arrays that tfrl works on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.envs.spaces import GOAL_KEYS, Arrays, Leaf, Space, leaves
from tfrl.errors import TfrlError


class ObservationLayout:
    """Turns raw observations into one array a leaf, with the batch first. Always copies."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.leaves = leaves(space, "observation")
        self.stored_dtypes = {leaf.name: _stored_dtype(leaf) for leaf in self.leaves}

    def stack(self, observations: Sequence[Any]) -> Arrays:
        """From a list of raw observations."""
        return {
            leaf.name: self._array(leaf, [leaf.pick(one) for one in observations])
            for leaf in self.leaves
        }

    def batch(self, observations: Any) -> Arrays:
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

    def _array(self, leaf: Leaf, values: Any) -> np.ndarray:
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
        return array if leaf.is_float else _whole_numbers(leaf, array, dtype)

    def check(self, space: Space) -> None:
        """Refuses an environment whose observations the agent was not built for."""
        if outline(leaves(space, "observation")) != outline(self.leaves):
            raise mismatch("observation", self.space, space)


def _stored_dtype(leaf: Leaf) -> np.dtype:
    """Goals keep the space's type, so that compute_reward sees what `step` saw; and booleans do,
    which as int64 would take eight times the room."""
    is_goal = bool(leaf.path) and leaf.path[0] in GOAL_KEYS
    is_binary = leaf.space.dtype == np.bool_ or isinstance(leaf.space, spaces.MultiBinary)
    return np.dtype(leaf.space.dtype if is_goal or is_binary else leaf.dtype)


def _whole_numbers(leaf: Leaf, given: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`given` as `dtype`. Refuses what that would change, or a one-hot encoding would lose."""
    if given.dtype == dtype:
        array = given
    else:
        with np.errstate(invalid="ignore"):
            array = given.astype(dtype)
        if np.count_nonzero(changed := array != given):
            raise TfrlError(
                f"The observation {leaf.name!r} holds {given[changed][0]}, which is no whole "
                f"number that {leaf.space} can hold. Give the space a type that can, such as a Box "
                "of float32, or round and clip the observation."
            )
    if leaf.choices is not None:
        low, high = leaf.choices
        if np.count_nonzero(outside := (array < low) | (array > high)):
            raise TfrlError(
                f"The observation {leaf.name!r} holds {array[outside][0]}, which is outside "
                f"{leaf.space}. Widen the space, or give it the right `start`."
            )
    return array


def outline(parts: Sequence[Leaf]) -> list[Any]:
    """What two spaces must share. The bounds of a Box are left out."""
    return [
        (leaf.path, leaf.shape, leaf.dtype, isinstance(leaf.space, spaces.Box) or leaf.space)
        for leaf in parts
    ]


def mismatch(role: str, ours: Space, theirs: Space) -> TfrlError:
    return TfrlError(
        f"The agent was built for the {role} space {ours}, but the environment has {theirs}. "
        "Use the environment it was built for, or build another agent with `for_env(env)`."
    )
