"""Dict keys as names in HDF5, which reads a slash as a path and cannot hold a NUL."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from gymnasium import spaces

from tfrl.envs.spaces import Space

METADATA_KEY = "tfrl_keys"  # The key for each stored name that differs from it.


class StoredKeys:
    def __init__(self, originals: Mapping[str, Any]) -> None:
        self.originals = dict(originals)

    def store(self, key: Any) -> str:
        """The key itself if HDF5 can hold it; else escaped as in a URL, such as arm%2Fangle."""
        if not isinstance(key, str) or key in ("", "."):
            name = f"%FF{self._escaped(repr(key))}"  # No escaped text starts so.
        else:
            name = self._escaped(key)
        if name != key:
            self.originals[name] = key
        return name

    def restore(self, name: str) -> Any:
        return self.originals.get(name, name)

    @staticmethod
    def _escaped(key: str) -> str:
        return re.sub(r"[/\x00]|%(?=[0-9A-F]{2})", lambda found: f"%{ord(found[0]):02X}", key)


def renamed(value: Any, rename: Callable[[Any], Any]) -> Any:
    """A space, or a value of one, with each key at any depth passed through `rename`."""
    if isinstance(value, spaces.Dict):
        return spaces.Dict([(rename(key), renamed(x, rename)) for key, x in value.items()])
    if isinstance(value, spaces.Tuple):
        return spaces.Tuple([renamed(part, rename) for part in value])
    if isinstance(value, dict):
        return {rename(key): renamed(x, rename) for key, x in value.items()}
    return tuple(renamed(x, rename) for x in value) if isinstance(value, tuple) else value


def as_groups(space: Space) -> Space:
    """How HDF5 holds a space whose slashes were not escaped: arm/angle is angle, inside arm."""
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple([as_groups(part) for part in space])
    if not isinstance(space, spaces.Dict):
        return space
    root = spaces.Dict()
    for key, part in space.items():
        *groups, last = _steps(key)
        inner = root
        for name in groups:
            inner = inner.spaces.setdefault(name, spaces.Dict())  # type: ignore[assignment]
        inner[last] = as_groups(part)
    return root


def from_groups(space: Space, value: Any) -> Any:
    """A value of `as_groups(space)` as one of `space`."""
    if isinstance(space, spaces.Tuple):
        return tuple(map(from_groups, space, value))
    if not isinstance(space, spaces.Dict):
        return value
    result = {}
    for key, part in space.items():
        inner = value
        for name in _steps(key):
            inner = inner[name]
        result[key] = from_groups(part, inner)
    return result


def _steps(key: str) -> list[str]:
    return [name for name in key.split("/") if name] or [key]
