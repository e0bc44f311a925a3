"""Reading action masks in the forms that environments and callers give them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeGuard

import numpy as np

from tfrl.errors import TfrlError

MASK = "action_mask"  # The leaf's name, and its key in a Dict observation or an info.
MASK_METHOD = "action_masks"


class MaskError(TfrlError):
    """An action mask is missing or unusable."""


class MaskFormat:
    """A mask is one bool for each choice: `counts[0]` for the first component, and so on."""

    def __init__(self, counts: int | Sequence[int]) -> None:
        self.counts = tuple(np.ravel(counts).tolist())
        self.size: int = sum(self.counts)
        self._starts = np.cumsum((0, *self.counts[:-1]))

    def one(self, value: object) -> np.ndarray:
        """A copy of one mask as [size], from a flat array or from an array for each component."""
        parts = _parts(value)
        lengths = tuple(part.size for part in parts)
        fits = lengths == self.counts or (
            sum(lengths) == self.size and 1 in (len(parts), len(self.counts))
        )
        if not fits or any(part.ndim != 1 for part in parts):
            split = f", or be a tuple of arrays of lengths {self.counts}" * (len(self.counts) > 1)
            shapes = ", ".join(str(part.shape) for part in parts)
            raise MaskError(
                f"The action mask must have shape ({self.size},), with an entry for each "
                f"action{split}; got {shapes}."
            )
        return _flags(np.concatenate(parts))

    def many(self, values: object) -> np.ndarray:
        """[B, size], from a sequence of masks or from a batch for each component."""
        if isinstance(values, np.ndarray) and values.shape[1:] == (self.size,):
            return _flags(values)
        if isinstance(values, tuple) and {getattr(x, "ndim", 0) for x in values} == {2}:
            values = list(zip(*values, strict=True)) if len({*map(len, values)}) == 1 else values
        if not _is_nested(values):
            raise MaskError(
                f"A batch's action mask must have shape (rows, {self.size}), with a row for each "
                f"observation; got {np.shape(np.asarray(values))}."
            )
        return np.stack([self.one(value) for value in values])

    def empty_components(self, masks: np.ndarray) -> np.ndarray:
        """For masks [..., size], which components [..., len(counts)] have no allowed choice."""
        return ~np.logical_or.reduceat(masks, self._starts, axis=-1)

    def check(self, masks: np.ndarray) -> None:
        """Raises if one of `masks` [B, size] leaves nothing to choose."""
        if np.count_nonzero(empty := self.empty_components(masks)):
            row, component = np.argwhere(empty)[0].tolist()
            where = f" of row {row}" * (len(masks) > 1)
            what = f"no choice for component {component}" if len(self.counts) > 1 else "no action"
            raise MaskError(
                f"The action mask{where} allows {what}. True or 1 marks an allowed action, and "
                "until the episode ends there must be one."
            )

    def filled(self, masks: np.ndarray) -> np.ndarray:
        """`masks`, with everything allowed in each component that allows nothing."""
        filled: np.ndarray = masks | np.repeat(self.empty_components(masks), self.counts, axis=-1)
        return filled


def _is_nested(value: object) -> TypeGuard[Sequence[object] | np.ndarray]:
    return _has_entries(value) and isinstance(value, Iterable) and any(map(_has_entries, value))


def _has_entries(value: object) -> bool:
    return isinstance(value, Mapping | list | tuple) or getattr(value, "ndim", 0) > 0


def _parts(value: object) -> list[np.ndarray]:
    if isinstance(value, Mapping):  # In the order of a Dict action space's leaves.
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple) and _is_nested(value):
        return [part for item in value for part in _parts(item)]
    return [np.asarray(value)]


def _flags(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.bool_:
        return array.copy()
    flags: np.ndarray = array == 1
    if np.count_nonzero(others := ~flags & (array != 0)):
        raise MaskError(
            "The action mask must hold True or 1 for an allowed action, and False or 0 for the "
            f"others; got {array[others].tolist()[0]!r}."
        )
    return flags
