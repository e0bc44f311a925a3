"""Escaping Dict keys for HDF5, which reads a slash as a path separator and cannot hold a NUL."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from gymnasium import spaces

from tfrl.envs.spaces import Space

METADATA_KEY = "tfrl_keys"  # Maps each escaped name to its original key.


class StoredKeys:
    """Escapes keys, and records the originals so that they can be restored."""

    def __init__(self, originals: Mapping[str, object]) -> None:
        self.originals = dict(originals)

    def store(self, key: object) -> str:
        """The key itself if HDF5 can hold it; else escaped as in a URL, such as arm%2Fangle."""
        if not isinstance(key, str) or key in ("", "."):
            name = f"%FF{self._escaped(repr(key))}"  # No escaped string has this prefix.
        else:
            name = self._escaped(key)
        if name != key:
            self.originals[name] = key
        return name

    def restore(self, name: str) -> object:
        return self.originals.get(name, name)

    @staticmethod
    def _escaped(key: str) -> str:
        # `urllib.parse.quote` would also change names that HDF5 can hold, such as "é 1".
        return re.sub(r"[/\x00]|%(?=[0-9A-F]{2})", lambda found: f"%{ord(found[0]):02X}", key)


def map_keys(value: object, rename: Callable[[str], Any]) -> Any:
    """A space, or a value of one, with each key at any depth passed through `rename`."""
    if isinstance(value, spaces.Dict):
        return spaces.Dict([(rename(key), map_keys(x, rename)) for key, x in value.items()])
    if isinstance(value, spaces.Tuple):
        return spaces.Tuple([map_keys(part, rename) for part in value])
    if isinstance(value, dict):
        return {rename(key): map_keys(x, rename) for key, x in value.items()}
    return tuple(map_keys(x, rename) for x in value) if isinstance(value, tuple) else value


def as_groups(space: Space) -> Space:
    """The nested space that HDF5 makes of unescaped slashes: arm/angle becomes angle inside arm."""
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple([as_groups(part) for part in space])
    if not isinstance(space, spaces.Dict):
        return space
    root = spaces.Dict()
    for key, part in space.items():
        *groups, last = _steps(key)
        inner = root
        for name in groups:
            group = inner.spaces.setdefault(name, spaces.Dict())
            if not isinstance(group, spaces.Dict):
                raise ValueError(f"the key {key!r} collides with the key {name!r}")
            inner = group
        inner[last] = as_groups(part)
    return root


def from_groups(space: Space, value: Any) -> object:
    """Converts a value of `as_groups(space)` to a value of `space`."""
    if isinstance(space, spaces.Tuple):
        return tuple(map(from_groups, space, value, strict=True))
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
