"""Taking the state out of live objects, and putting it back into new ones that were built alike.

A class names the attributes that change in `stateful`, or has `get_state` and `set_state`. Those
names, less a leading underscore, are part of the stored format: changing one needs a migration.
"""

from typing import Any

import numpy as np


def _names(holder: Any) -> dict[str, str]:
    listed = [name for kind in type(holder).__mro__ for name in vars(kind).get("stateful", ())]
    return {name.lstrip("_"): name for name in listed}


def _is_variable(value: Any) -> bool:
    return hasattr(value, "assign") and hasattr(value, "numpy")


def _is_live(value: Any) -> bool:
    """Whether `value` is restored in place, as others may refer to it, instead of replaced."""
    if isinstance(value, dict | list):
        return _is_live(next(iter(value.values() if isinstance(value, dict) else value), None))
    return (
        isinstance(value, np.random.Generator)
        or _is_variable(value)
        or hasattr(value, "get_state")
        or hasattr(type(value), "stateful")
    )


def capture(value: Any) -> Any:
    """Plain data. It may share arrays with `value`, so write it before that changes."""
    if not _is_live(value):
        return value
    if isinstance(value, dict):
        return {key: capture(item) for key, item in value.items()}
    if isinstance(value, list):
        return [capture(item) for item in value]
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if _is_variable(value):
        return np.asarray(value.numpy())
    if hasattr(value, "get_state"):
        return value.get_state()
    return {key: capture(getattr(value, name)) for key, name in _names(value).items()}


def restore(value: Any, saved: Any) -> Any:
    """Returns `value` as it was, or what takes its place."""
    if not _is_live(value):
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
    elif hasattr(value, "get_state"):
        value.set_state(saved)
    else:
        for key, name in _names(value).items():
            setattr(value, name, restore(getattr(value, name), saved[key]))
    return value
