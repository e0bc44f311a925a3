"""Capturing the state of objects, and restoring it into new ones that were built the same way.

A class names the attributes that change in `stateful`, or has `get_state` and `set_state`. Those
names, less a leading underscore, are part of the stored format: changing one needs a migration.
"""

from typing import Any, Protocol, TypeGuard

import numpy as np


class _Variable(Protocol):
    def numpy(self) -> np.ndarray: ...

    def assign(self, value: np.ndarray) -> object: ...


class _HasState(Protocol):
    def get_state(self) -> object: ...

    def set_state(self, state: object) -> None: ...


def _names(holder: object) -> dict[str, str]:
    listed = [name for kind in type(holder).__mro__ for name in vars(kind).get("stateful", ())]
    return {name.lstrip("_"): name for name in listed}


def _has_state(value: object) -> TypeGuard[_HasState]:
    return hasattr(value, "get_state")


def _is_variable(value: object) -> TypeGuard[_Variable]:
    return hasattr(value, "assign") and hasattr(value, "numpy")


def _is_restored_in_place(value: object) -> bool:
    """Whether `value` is restored in place, since other objects may refer to it, or replaced."""
    if isinstance(value, dict | list):
        return _is_restored_in_place(
            next(iter(value.values() if isinstance(value, dict) else value), None)
        )
    return (
        isinstance(value, np.random.Generator)
        or _is_variable(value)
        or _has_state(value)
        or hasattr(type(value), "stateful")
    )


def capture(value: object) -> object:
    """The state of `value` as plain data. It may share arrays with `value`, so write it at once."""
    if not _is_restored_in_place(value):
        return value
    if isinstance(value, dict):
        return {key: capture(item) for key, item in value.items()}
    if isinstance(value, list):
        return [capture(item) for item in value]
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if _is_variable(value):
        return np.asarray(value.numpy())
    if _has_state(value):
        return value.get_state()
    return {key: capture(getattr(value, name)) for key, name in _names(value).items()}


def restore(value: object, saved: Any) -> object:
    """Restores `value` in place and returns it, or returns `saved` if `value` is plain data."""
    if not _is_restored_in_place(value):
        return saved
    if isinstance(value, dict):
        for key, item in value.items():
            restore(item, saved[key])
    elif isinstance(value, list):
        for item, its_state in zip(value, saved, strict=True):
            restore(item, its_state)
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = saved
    elif _is_variable(value):
        value.assign(saved)
    elif _has_state(value):
        value.set_state(saved)
    else:
        for key, name in _names(value).items():
            setattr(value, name, restore(getattr(value, name), saved[key]))
    return value
