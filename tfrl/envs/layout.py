"""Between an environment's own values and the named, batched arrays that tfrl works on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.envs.spaces import GOAL_KEYS, Arrays, Leaf, Space, assemble, leaves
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
        if _outline(leaves(space, "observation")) != _outline(self.leaves):
            raise _mismatch("observation", self.space, space)


class ActionLayout:
    """Continuous actions as flat vectors in [-1, 1], which is how agents see them."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.leaves = leaves(space, "action")
        for leaf in self.leaves:
            _check_continuous(leaf)
        ends = np.cumsum([leaf.size for leaf in self.leaves]).tolist()
        self.size: int = ends[-1]
        self.columns = [slice(*pair) for pair in zip([0, *ends], ends, strict=False)]
        self.scales = [_centre_and_radius(leaf) for leaf in self.leaves]

    def scale(self, unit: np.ndarray) -> Arrays:
        """[B, A] in [-1, 1] -> an array a leaf, in the environment's units."""
        return {
            leaf.name: centre + radius * unit[:, columns].reshape(-1, *leaf.shape)
            for leaf, columns, (centre, radius) in zip(
                self.leaves, self.columns, self.scales, strict=True
            )
        }

    def batch(self, arrays: Arrays) -> Any:
        """A batch of actions with the space's own nesting and types, each inside the space."""
        return assemble(self.space, self._parts(arrays))

    def split(self, arrays: Arrays) -> list[Any]:
        """The same as a list of single actions."""
        parts = self._parts(arrays)
        rows = range(len(arrays[self.leaves[0].name]))
        return [assemble(self.space, {p: v[i, ...] for p, v in parts.items()}) for i in rows]

    def _parts(self, arrays: Arrays) -> dict[Any, np.ndarray]:
        parts = {}
        for leaf in self.leaves:
            values = arrays[leaf.name] if leaf.dtype == "float32" else np.rint(arrays[leaf.name])
            inside = np.minimum(np.maximum(values, leaf.space.low), leaf.space.high)
            parts[leaf.path] = inside.astype(leaf.space.dtype)
        return parts

    def check(self, space: Space) -> None:
        """Refuses an environment whose actions the agent was not built for."""
        theirs = leaves(space, "action")
        if _outline(theirs) != _outline(self.leaves) or not all(
            np.allclose(a.space.low, b.space.low) and np.allclose(a.space.high, b.space.high)
            for a, b in zip(theirs, self.leaves, strict=True)
        ):
            raise _mismatch("action", self.space, space)


def _is_goal(leaf: Leaf) -> bool:
    return bool(leaf.path) and leaf.path[0] in GOAL_KEYS


def _outline(parts: Sequence[Leaf]) -> list[Any]:
    """What two spaces must share. The bounds of a Box are left out."""
    return [
        (leaf.path, leaf.shape, leaf.dtype, isinstance(leaf.space, spaces.Box) or leaf.space)
        for leaf in parts
    ]


def _mismatch(role: str, ours: Space, theirs: Space) -> TfrlError:
    return TfrlError(
        f"The agent was built for the {role} space {ours}, but the environment has {theirs}. "
        "Use the environment it was built for, or build another agent with `for_env(env)`."
    )


def _check_continuous(leaf: Leaf) -> None:
    if not isinstance(leaf.space, spaces.Box) or leaf.space.dtype == np.bool_:
        raise TfrlError(
            f"DDPG, TD3, SAC and TQC need continuous actions (a Box); got {leaf.space}. Use the "
            "continuous version of the task, or a wrapper that turns a Box into these actions."
        )
    # Some environments write "no bound" as the largest float32.
    if not leaf.space.is_bounded() or np.abs([leaf.space.low, leaf.space.high]).max() > 1e30:
        raise TfrlError(
            f"The action space {leaf.space} has infinite bounds, so the policy's output cannot "
            "be scaled to it. Give the Box finite `low` and `high` values."
        )


def _centre_and_radius(leaf: Leaf) -> tuple[np.ndarray, np.ndarray]:
    low, high = leaf.space.low.astype(np.float64), leaf.space.high.astype(np.float64)
    margin = 0.0 if leaf.dtype == "float32" else 0.5  # Gives each integer an equal share.
    return (low + high) / 2, (high - low) / 2 + margin
