"""Converting an environment's raw observations to the named, batched arrays that tfrl uses."""

import copy
import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np
from gymnasium import spaces

from tfrl.envs.masks import MASK, MaskError, MaskFormat
from tfrl.envs.spaces import GOAL_KEYS, Arrays, Leaf, Space, leaves
from tfrl.errors import TfrlError, did_you_mean


class ObservationLayout:
    """Turns raw observations into one array for each leaf, batch axis first. Always copies.

    The leaves under the Dict keys `critic_only` have the role "critic". With `mask_size`, the
    number of actions or that of each of their components, the last leaf is the action mask. It
    stands for the observation's key "action_mask" if there is one, and is given apart otherwise.
    """

    def __init__(
        self,
        space: Space,
        critic_only: Sequence[str] = (),
        mask_size: int | Sequence[int] | None = None,
    ) -> None:
        self.space = self.full_space = space
        self.critic_only = tuple(critic_only)
        self.mask_format = None if mask_size is None else MaskFormat(mask_size)
        self.observes_mask = mask_size is not None and has_mask_key(space)
        _check_critic_keys(space, critic_only, self.observes_mask)
        self._ignored: tuple[str, ...] = ()
        self._set_leaves(self._leaves_of(space))
        if not any(leaf.size for leaf in self.policy_leaves):
            taken = f"critic_only={list(critic_only)}" if critic_only else f"the {MASK!r}"
            raise TfrlError(
                f"Apart from {taken}, the observation space {space} has nothing for the policy "
                "to see. Leave it at least one key."
            )

    def _leaves_of(self, space: Space) -> list[Leaf]:
        parts = list(leaves(space, "observation"))
        if self.mask_format is not None:
            parts = _with_mask(parts, self.mask_format.size)
        return [
            dataclasses.replace(x, role="critic") if _top_key(x) in self.critic_only else x
            for x in parts
        ]

    def _set_leaves(self, parts: Sequence[Leaf]) -> None:
        self.leaves = tuple(parts)
        self.policy_leaves = tuple(leaf for leaf in parts if leaf.role == "policy")
        self.critic_leaves = tuple(leaf for leaf in parts if leaf.role == "critic")
        self.mask_leaf = next((leaf for leaf in parts if leaf.role == "mask"), None)
        self._sensed = tuple(leaf for leaf in parts if leaf.role != "mask")
        self._whole = next((leaf for leaf in self._sensed if not leaf.path), None)  # Not nested.
        self.stored_dtypes = {leaf.name: _stored_dtype(leaf) for leaf in parts}

    @functools.cached_property
    def acting(self) -> ObservationLayout:
        """This layout without the critic's leaves. It takes observations with or without them."""
        if not self.critic_leaves:
            return self
        acting = copy.copy(self)
        acting.space = _without_keys(self.space, self.critic_only)
        acting._ignored = self.critic_only
        acting._set_leaves([leaf for leaf in self.leaves if leaf.role != "critic"])
        return acting

    def stack(self, observations: Sequence[object], action_mask: object = None) -> Arrays:
        """From a list of raw observations, with a mask for each."""
        arrays = self.stack_without_mask(observations)
        if action_mask is None and self.observes_mask:
            action_mask = [_own_mask(one) for one in observations]
        return self._masked(arrays, action_mask)

    def single(self, observation: object, action_mask: object = None) -> Arrays:
        """A batch of one, from one raw observation and its mask."""
        return self.stack([observation], None if action_mask is None else [action_mask])

    def batch(self, observations: object, action_mask: object = None) -> Arrays:
        """From a list of raw observations, or from a batch as a vector environment gives it."""
        if isinstance(observations, list) and observations:
            return self.stack(observations, action_mask)
        arrays = self.batch_without_mask(observations)
        if action_mask is None and self.observes_mask:
            action_mask = _own_mask(observations)
        return self._masked(arrays, action_mask)

    def stack_without_mask(self, observations: Sequence[object]) -> Arrays:
        if whole := self._whole:
            return {whole.name: self._array(whole, observations)}
        return {
            leaf.name: self._array(leaf, [leaf.pick(one) for one in observations])
            for leaf in self._sensed
        }

    def batch_without_mask(self, observations: object) -> Arrays:
        if isinstance(observations, list) and observations:
            return self.stack_without_mask(observations)
        arrays = {leaf.name: self._array(leaf, leaf.pick(observations)) for leaf in self._sensed}
        return _of_one_size(arrays)

    def _masked(self, arrays: Arrays, action_mask: object) -> Arrays:
        if self.mask_format is None:
            if action_mask is not None:
                raise MaskError(
                    "This policy was built without action masks, so it would ignore "
                    "`action_mask`. Leave that out, or train with action_masks=True."
                )
            return arrays
        if action_mask is None:
            raise MaskError(
                "This policy was built with action_masks=True, so it needs `action_mask=`: the "
                'environment\'s info["action_mask"], or the result of its action_masks().'
            )
        arrays[MASK] = self.mask_format.many(action_mask)
        self.mask_format.check(arrays[MASK])
        return _of_one_size(arrays)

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
        ours, theirs = (
            structure_of(leaves(_without_keys(one, self._ignored), "observation"))
            for one in (self.space, space)
        )
        if ours != theirs:
            raise space_mismatch_error("observation", self.space, space)


def has_mask_key(space: Space) -> bool:
    return isinstance(space, spaces.Dict) and MASK in space.spaces


def _own_mask(observation: object) -> object:
    if not isinstance(observation, Mapping) or MASK not in observation:
        raise MaskError(f"The observation has no entry {MASK!r}. Add it, or pass `action_mask=`.")
    return observation[MASK]


def _of_one_size(arrays: Arrays) -> Arrays:
    sizes = {name: len(array) for name, array in arrays.items()}
    if len(set(sizes.values())) > 1:
        raise TfrlError(f"Each entry of a batch needs the same number of rows; got {sizes}.")
    return arrays


def _top_key(leaf: Leaf) -> str | None:
    return str(leaf.path[0]) if leaf.path else None


def _without_keys(space: Space, keys: Sequence[str]) -> Space:
    if not keys or not isinstance(space, spaces.Dict):
        return space
    return spaces.Dict([(key, part) for key, part in space.items() if str(key) not in keys])


def _check_critic_keys(space: Space, keys: Sequence[str], observes_mask: bool) -> None:
    if not keys:
        return
    if isinstance(keys, str):
        raise TfrlError(f"critic_only must be a list of keys, such as [{keys!r}].")
    if not isinstance(space, spaces.Dict):
        raise TfrlError(
            f"critic_only={list(keys)} names keys of a Dict observation, but the observation "
            f"space is {space}. Give the environment a Dict, with the critic's part under a key."
        )
    known = [str(key) for key in space.spaces]
    for key in keys:
        if key not in known:
            raise TfrlError(
                f"critic_only names {key!r}, but the observation's keys are {known}."
                f"{did_you_mean(str(key), known)}"
            )
    if observes_mask and MASK in keys:
        raise TfrlError(f"The policy needs {MASK!r} to act. Take it out of critic_only.")


def _with_mask(parts: Sequence[Leaf], size: int) -> list[Leaf]:
    """`parts`, with the mask's leaf last and in place of any under the key "action_mask"."""
    own = [leaf for leaf in parts if _top_key(leaf) == MASK]
    if own and (sum(x.size for x in own) != size or any(len(x.shape) != 1 for x in own)):
        raise MaskError(
            f"The observation's {MASK!r} must have shape ({size},), with an entry for each "
            f"action; its space has {', '.join(str(leaf.shape) for leaf in own)}."
        )
    others = [leaf for leaf in parts if _top_key(leaf) != MASK]
    free = MASK  # Another path, such as ("action", "mask"), may have been given the mask's name.
    while free in (leaf.name for leaf in others):
        free = f"observation_{free}"
    others = [dataclasses.replace(x, name=free) if x.name == MASK else x for x in others]
    return [*others, Leaf(MASK, (MASK,), spaces.Box(0, 1, (size,), np.bool_), "mask")]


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
        "Use the environment it was built for, or build another agent with `for_env(env)`, which "
        "also gives an agent that learns from data the environment's spaces."
    )
