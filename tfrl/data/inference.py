"""The spaces of data that states none."""

import itertools
from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from tfrl.data.dataset import check_finite
from tfrl.data.log import Columns, Log
from tfrl.envs.actions import ActionLayout
from tfrl.envs.spaces import Path, Space, as_inferred
from tfrl.errors import TfrlError


def spaces_of(
    log: Log, observation_space: Space | None = None, action_space: Space | None = None
) -> tuple[Space, Space]:
    """Those that are given; else those that the data states; else those that its values suggest."""
    stated = log.spaces or (None, None)
    observation_space = stated[0] if observation_space is None else observation_space
    action_space = stated[1] if action_space is None else action_space
    if observation_space is None:
        observation_space = _nested(log.observations, _observation_leaf)
    if action_space is None or _is_unbounded(action_space):
        check_finite(log, "actions", log.actions)
        inferred = _nested(log.actions, lambda array: _action_leaf(array, log.masks))
        if action_space is None or inferred.shape == action_space.shape:
            action_space = inferred
    return observation_space, action_space


def _is_unbounded(space: Space) -> bool:
    """Networks learn actions relative to their bounds, so the data has to lend it some."""
    is_float = isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)
    return is_float and "bounded Box" not in ActionLayout(space).kinds()


def _nested(columns: Columns, leaf: Callable[[np.ndarray], Space], depth: int = 0) -> Space:
    paths: list[Path] = list(columns)
    if any(len(path) == depth for path in paths):
        if len(paths) > 1:
            raise TfrlError(f"The data has an array, and also entries, under {paths[0][:depth]}.")
        return leaf(columns[paths[0]])
    parts = {
        key: _nested({x: columns[x] for x in paths if x[depth] == key}, leaf, depth + 1)
        for key in dict.fromkeys(path[depth] for path in paths)
    }
    is_tuple = all(key == place for key, place in zip(parts, itertools.count()))
    return spaces.Tuple(parts.values()) if is_tuple else spaces.Dict(dict(parts.items()))  # type: ignore[arg-type]


def _observation_leaf(array: np.ndarray) -> Space:
    shape, kind = array.shape[1:], array.dtype.kind
    if kind == "b":
        return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape or 1)
    if kind != "f" and not shape:
        start = min(0, int(array.min()))
        return spaces.Discrete(int(array.max()) - start + 1, start=start)
    if array.dtype == np.uint8:
        return spaces.Box(0, 255, shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, shape or (1,), np.float32)


def _action_leaf(array: np.ndarray, masks: np.ndarray | None) -> Space:
    shape, low, high = array.shape[1:], array.min(axis=0), array.max(axis=0)
    if array.dtype.kind == "f":
        low, high = (np.reshape(x, shape or (1,)).astype(np.float32) for x in (low, high))
        return as_inferred(spaces.Box(low, high))
    if array.dtype.kind == "b" and shape:
        return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
    start = np.minimum(0, low.astype(np.int64))
    counts = high.astype(np.int64) - start + 1
    if np.size(counts) > 1:
        return as_inferred(spaces.MultiDiscrete(counts, start=start))
    count = counts.item() if masks is None else masks.shape[-1]
    return as_inferred(spaces.Discrete(count, start=start.item()))
