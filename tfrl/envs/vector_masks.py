"""Taking each environment's action mask from a VectorEnv."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from tfrl.envs.actions import ActionLayout
from tfrl.envs.groups import Env, Info, wrapper_stack
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.mask_reading import MaskReader, mask_method, no_mask
from tfrl.envs.masks import MASK, MASK_METHOD
from tfrl.envs.watchdog import call_with_watchdog


class VectorMasks:
    """Both methods read the masks of `rows`, and return the latest of all rows."""

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        example: Env | None,
        layout: ObservationLayout,
        actions: ActionLayout,
    ) -> None:
        self._env, self._example = env, example
        self._reader = MaskReader(layout, actions, env.num_envs)

    def after_reset(self, rows: Iterable[int], raw: object, infos: list[Info]) -> np.ndarray:
        ask = self._mask_methods()
        for row in rows:
            self._reader.after_reset(row, _observed(raw, row), infos[row], ask(row))
        return self._reader.latest.copy()

    def after_step(
        self,
        rows: Iterable[int],
        raw: object,
        finals: Mapping[int, object],
        infos: list[Info],
        terminated: np.ndarray,
        truncated: np.ndarray,
    ) -> np.ndarray:
        """`finals` has the last observation of rows that are already reset, so cannot be asked."""
        ask = self._mask_methods()
        for row in rows:
            seen, method = (
                (finals[row], no_mask) if row in finals else (_observed(raw, row), ask(row))
            )
            ending = bool(terminated[row]), bool(truncated[row])
            self._reader.after_step(row, seen, infos[row], method, *ending)
        return self._reader.latest.copy()

    def _mask_methods(self) -> Callable[[int], Callable[[], object]]:
        """Each row's `action_masks`. A method that answers for all rows is called at most once."""
        layers, inner = wrapper_stack(self._env), self._env.unwrapped
        owner = next((layer for layer in layers if hasattr(layer, MASK_METHOD)), None)
        if owner is None and isinstance(inner, SyncVectorEnv):
            return lambda row: mask_method(inner.envs[row])

        @functools.cache
        def of_all() -> object:
            name, example = f"`{MASK_METHOD}` of the VectorEnv", self._example
            if owner is not None:
                return call_with_watchdog(name, getattr(owner, MASK_METHOD))
            has_method = example is not None and example.has_wrapper_attr(MASK_METHOD)
            if has_method and isinstance(inner, AsyncVectorEnv):
                return list(call_with_watchdog(name, inner.call, MASK_METHOD))
            return None

        return lambda row: lambda: _row_of(of_all(), row)


def _observed(raw: object, row: int) -> object:
    """As much of one environment's observation as holds its mask."""
    if isinstance(raw, list):
        return raw[row]
    return {MASK: _row_of(raw.get(MASK), row)} if isinstance(raw, Mapping) else None


def _row_of(masks: object, row: int) -> object:
    """One row of a batch of masks. What is no batch is left for `MaskFormat` to describe."""
    if isinstance(masks, tuple) and all(getattr(part, "ndim", 0) == 2 for part in masks):
        return tuple(_row_of(part, row) for part in masks)
    if isinstance(masks, Mapping):
        return {key: _row_of(part, row) for key, part in masks.items()}
    if isinstance(masks, list | tuple | np.ndarray) and getattr(masks, "ndim", 1) > 0:
        return masks[row] if row < len(masks) else None
    return masks
