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
        # Goals keep the environment's type, so that compute_reward sees what step saw.
        self.stored_dtypes = {
            leaf.name: np.dtype(leaf.space.dtype if _is_goal(leaf) else leaf.dtype)
            for leaf in self.leaves
        }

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
        try:
            array = np.array(values, self.stored_dtypes[leaf.name])
        except (TypeError, ValueError, OverflowError) as error:
            raise TfrlError(
                f"{leaf.name!r} must be numbers of shape {leaf.shape}, as in {leaf.space}: {error}"
            ) from None
        if array.ndim == 0 or array.shape[1:] != leaf.shape:
            raise TfrlError(
                f"Each {leaf.name!r} must have shape {leaf.shape}, as its space says; got "
                f"{array.shape[1:]}. `act` takes one observation, `predict` a batch of them."
            )
        return array

    def check(self, space: Space) -> None:
        """Refuses an environment whose observations the agent was not built for."""
        if outline(leaves(space, "observation")) != outline(self.leaves):
            raise mismatch("observation", self.space, space)


def _is_goal(leaf: Leaf) -> bool:
    return bool(leaf.path) and leaf.path[0] in GOAL_KEYS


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
