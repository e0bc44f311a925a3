"""Taking the action mask from environments, after each of their resets and steps."""

from collections.abc import Callable, Mapping, Sized

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.groups import Env, Info
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.masks import MASK, MASK_METHOD, MaskError, MaskFormat
from tfrl.envs.spaces import Arrays
from tfrl.envs.watchdog import call_with_watchdog
from tfrl.errors import mark_as_environment_error


class MaskReader:
    """Keeps the latest mask of `size` environments, which messages number from `first_number`."""

    def __init__(
        self, layout: ObservationLayout, actions: ActionLayout, size: int, first_number: int = 0
    ) -> None:
        assert layout.mask_format is not None
        fits = actions.choices == layout.mask_format.size
        self._format = MaskFormat(actions.counts) if fits else layout.mask_format
        self._is_observed, self._first_number = layout.observes_mask, first_number
        self._steps = [0] * size
        self.latest = np.ones((size, self._format.size), bool)

    def after_reset(
        self, row: int, observation: object, info: Info, ask: Callable[[], object]
    ) -> None:
        """`ask` calls the environment's `action_masks`, and returns None if there is none."""
        self._steps[row] = 0
        self._keep(row, self._find(observation, info, ask), is_last=False)

    def after_step(
        self,
        row: int,
        observation: object,
        info: Info,
        ask: Callable[[], object],
        terminated: bool,
        truncated: bool,
    ) -> None:
        self._steps[row] += 1
        # No value is bootstrapped from a terminal state, and a finished game may refuse to answer.
        found = self._find(observation, info, no_mask if terminated else ask)
        self._keep(row, found, is_last=terminated or truncated)

    def _find(self, observation: object, info: Info, ask: Callable[[], object]) -> object:
        if self._is_observed:
            return observation.get(MASK) if isinstance(observation, Mapping) else None
        found = info.get(MASK)
        return ask() if found is None else found

    def _keep(self, row: int, found: object, is_last: bool) -> None:
        if is_last and (found is None or _is_empty(found)):
            self.latest[row] = True
            return
        try:
            if found is None:
                raise MaskError(
                    f'There is no action mask. Give it as info["{MASK}"] in both `reset` and '
                    f"`step`, or from a method {MASK_METHOD}(); or leave out action_masks=True."
                )
            mask = self._format.one(found)
            if is_last:
                mask = self._format.filled(mask)
            else:
                self._format.check(mask[None])
        except MaskError as error:
            step = self._steps[row]
            when = f"step {step:,} of its episode" if step else "`reset` (step 0 of its episode)"
            named = MaskError(f"Environment {self._first_number + row}, after {when}: {error}")
            mark_as_environment_error(named, "Run `tfrl check ENV` to try its masks.")
            raise named from None
        self.latest[row] = mask


def _is_empty(found: object) -> bool:
    return isinstance(found, Sized) and getattr(found, "ndim", 1) > 0 and not len(found)


def no_mask() -> None:
    """Stands for the `action_masks` of an environment that has none, or cannot be asked."""


def mask_method(env: Env) -> Callable[[], object]:
    """A function that asks `env` or its wrappers for the mask, if any of them has the method."""

    def ask() -> object:
        if not env.has_wrapper_attr(MASK_METHOD):
            return None
        found = env.get_wrapper_attr(MASK_METHOD)
        return call_with_watchdog(f"`{MASK_METHOD}`", found) if callable(found) else found

    return ask


class Observer:
    """Turns what one environment returns into a batch of one, with its mask if `layout` has one."""

    def __init__(self, layout: ObservationLayout, actions: ActionLayout, env: Env) -> None:
        self._layout, self._ask = layout, mask_method(env)
        self._masks = MaskReader(layout, actions, 1) if layout.mask_leaf else None

    def first(self, observation: object, info: Info) -> Arrays:
        if self._masks:
            self._masks.after_reset(0, observation, info, self._ask)
        return self._arrays(observation)

    def next(self, observation: object, info: Info, terminated: bool, truncated: bool) -> Arrays:
        if self._masks:
            self._masks.after_step(0, observation, info, self._ask, terminated, truncated)
        return self._arrays(observation)

    def _arrays(self, observation: object) -> Arrays:
        arrays = self._layout.stack_without_mask([observation])
        return arrays | {MASK: self._masks.latest.copy()} if self._masks else arrays
