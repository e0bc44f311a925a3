"""The allowlist of modules that a saved file may import, through `module:Id` or a wrapper.

A module is added when the user trains with it. The list is kept in the user's home directory, where
no downloaded run can add to it. It records each module's location too, so that a download cannot
supply its own module under a trusted name. A function, as in `module:function`, has an entry of its
own, since a module holds others that no file should call.
"""

import contextlib
import hashlib
import importlib.util
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

POOL_PREFIX = "envpool:"
KNOWN_PACKAGES = ("gymnasium", "gymnasium_robotics", "ale_py")  # tfrl imports these anyway.


def module_of(id: str) -> str:
    """The module that making `id` imports on the id's word, if any."""
    return "" if id.startswith(POOL_PREFIX) else id.rpartition(":")[0]


def remember(id: str, wrappers: Iterable[str] = ()) -> None:
    """Adds an id and wrappers' names to the allowlist. If that fails, the user must name them."""
    entries = [_entry(module_of(id)), *(_entry(name.rpartition(".")[0]) for name in wrappers)]
    if (name := id.rpartition(":")[2]).isidentifier():
        entries.append(_entry(module_of(id), name))
    for entry in filter(None, entries):
        with contextlib.suppress(OSError, RuntimeError):  # RuntimeError: no home directory.
            path = _path(entry)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.write_text(entry, encoding="ascii")


def is_remembered(module: str, *function: str) -> bool:
    entry = _entry(module, *function)
    with contextlib.suppress(OSError, RuntimeError):
        return entry is not None and _path(entry).is_file()
    return False


def make_importable(id: str, wrappers: Iterable[str] = ()) -> None:
    """Adds the current directory to Python's path, only if `id` or a wrapper may come from there.

    With it on the path, any package's optional `import jax` would run a `jax.py` found there.
    """
    for module in filter(None, [module_of(id), *wrappers]):
        with contextlib.suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(module.partition(".")[0])
            if not (spec and spec.origin) and os.getcwd() not in sys.path:
                sys.path.append(os.getcwd())  # Last, so that it shadows no installed package.


def _entry(module: str, *function: str) -> str | None:
    """The name, and where its outermost package would be imported from. This imports nothing."""
    sys.path.append(os.getcwd())
    try:
        spec = importlib.util.find_spec(module.partition(".")[0]) if module else None
        places = spec and ([spec.origin] if spec.origin else spec.submodule_search_locations)
        found = sorted({*map(os.path.realpath, places or ())})
        return json.dumps([module, found, *function]) if found else None
    except ImportError, ValueError:
        return None
    finally:
        sys.path.pop()


def _path(entry: str) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME", ""))
    home = home if home.is_absolute() else Path.home() / ".local" / "state"
    return home / "tfrl" / "modules" / hashlib.sha256(entry.encode()).hexdigest()
