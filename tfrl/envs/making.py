"""Making an environment from its id, with clear errors for ids and versions known to fail."""

import contextlib
import dataclasses
import importlib
import importlib.metadata
import importlib.util
import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id
from packaging.version import Version

from tfrl.envs import atari
from tfrl.envs.credentials import redact, register_secrets, withheld_names, without_secrets
from tfrl.envs.groups import Env
from tfrl.envs.modules import POOL_PREFIX, module_of
from tfrl.envs.pool import PoolEnv
from tfrl.envs.wrappers import WrapperEntry, check_wrappers, shared_wrappers, wrapping
from tfrl.errors import TfrlError, did_you_mean, mark_as_environment_error
from tfrl.settings import check_integer, signature_of

_FIRST_BROKEN_MUJOCO = Version("3.12")
_EXTRAS = {".box2d.": "box2d", "ale_py.": "atari"}
_RECIPE = "_tfrl_recipe"  # An attribute of the outermost wrapper that `make_env` applied.


@dataclasses.dataclass(frozen=True)
class EnvRecipe:
    """An environment factory that can be serialised: an id, its keyword arguments and wrappers."""

    id: str
    args: dict[str, Any] = dataclasses.field(default_factory=dict)
    wrappers: Sequence[WrapperEntry] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "wrappers", check_wrappers(self.wrappers))

    def __call__(self) -> Env:
        if missing := withheld_names(self.args):
            raise TfrlError(
                f"{self.id} was made with a secret that was not stored: {', '.join(missing)}. Pass "
                f"it with --env-secret {missing[0]}=VARIABLE or --env-arg {missing[0]}=VALUE."
            )
        # Not through `make_env`: a file's argument called "wrappers" must not import anything.
        return wrapping(self.wrappers)(_make(self.id, dict(self.args)))

    def to_config(self) -> dict[str, object]:
        """The recipe for a file that may be shared, without its secrets."""
        wrappers = {"wrappers": shared_wrappers(self.wrappers)} if self.wrappers else {}
        return {"id": self.id, "args": without_secrets(self.args), **wrappers}


def is_same_task(id: str, other: str) -> bool:
    """An id is the same with any module or none. A function's name, such as `make`, is not."""
    (module, _, name), (other_module, _, other_name) = id.rpartition(":"), other.rpartition(":")
    may_differ = name.isidentifier() and all((module, other_module)) and module != other_module
    return name == other_name and not may_differ


def recipe_of(env: object) -> EnvRecipe | None:
    """How `make_env` made `env`, if it applied wrappers and nothing has been put around them."""
    found = getattr(env, "__dict__", {}).get(_RECIPE)
    return found if isinstance(found, EnvRecipe) else None


def make_env(id: str, *, wrappers: Sequence[WrapperEntry] = (), **kwargs: Any) -> Env:
    """Makes a Gymnasium environment in the way that tfrl does when it is given an id.

    Unlike `gymnasium.make`, it finds Gymnasium-Robotics and Atari ids without an import, and
    applies the standard Atari preprocessing: up to 30 no-ops on reset, a frame skip of 4, and a
    stack of four greyscale 84 x 84 frames. Rewards are not clipped, and losing a life does not end
    an episode. A game made with `obs_type="ram"` is not preprocessed.

    Args:
        id: A registered id such as `"CartPole-v1"`, or `"module:Id"` to import the module that
            registers it first. If that registers no such id, `"module:function"` names a function
            or class that makes the environment. `"envpool:Id"` is EnvPool's task of that id.
        wrappers: Subclasses of `gymnasium.Wrapper`, innermost first. Each is a dotted name, or
            `{name: {keyword: value}}`. An agent that trains on the result stores them in its files
            and exports, with the id and the arguments, if all of them are JSON data.
        **kwargs: Passed to `gymnasium.make`, or to the function: the environment's own arguments,
            `render_mode`, `max_episode_steps` and so on. Fetch tasks also take
            `distance_threshold`, the distance in metres within which the goal counts as reached.
            `disable_env_checker` defaults to True.

    Returns:
        A new `gymnasium.Env`, which the caller closes.

    Raises:
        TfrlError: If the id is unknown or outdated, a package that the environment needs is
            missing, a wrapper is unknown, or a constructor does not take its arguments.
    """
    recipe = EnvRecipe(id, kwargs, wrappers)
    env = wrapping(recipe.wrappers)(_make(id, dict(kwargs)))
    if recipe.wrappers and _is_json([kwargs, recipe.wrappers]):
        args = {key: x for key, x in kwargs.items() if (key, x) != ("render_mode", "human")}
        setattr(env, _RECIPE, dataclasses.replace(recipe, args=args))
    return env


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except TypeError, ValueError:
        return False
    return True


def _make(id: str, kwargs: dict[str, Any]) -> Env:
    register_secrets(kwargs)
    if id.startswith(POOL_PREFIX):
        task = id.removeprefix(POOL_PREFIX)
        return PoolEnv(task, lambda: _make(task, {}), **kwargs)
    if function := find_function(id):
        return _call_function(id, function, kwargs)
    spec = _find_spec(id)
    entry_point = str(spec.entry_point)
    if entry_point.startswith("gymnasium_robotics.") and (
        ".fetch." in entry_point or ".shadow_dexterous_hand." in entry_point
    ):
        _check_mujoco(id)
    # Fetch rejects this keyword, and ignores it when it is set on a wrapper.
    threshold = kwargs.pop("distance_threshold", None) if ".fetch." in entry_point else None
    if threshold is not None and not (isinstance(threshold, int | float) and threshold > 0):
        raise TfrlError(f"distance_threshold must be a positive number; got {threshold!r}.")
    make = atari.make_game if atari.is_pixel_game(spec, kwargs) else gym.make
    with _explaining_failure(id, kwargs, entry_point):
        # Gymnasium's checker hides an old-style `step` behind warnings; tfrl checks that itself.
        env = make(spec.id, **{"disable_env_checker": True, **kwargs})
    if threshold is not None:
        env.unwrapped.set_wrapper_attr("distance_threshold", threshold)
    return env


def find_function(id: str) -> Callable[..., object] | None:
    """What `module:function` names, unless that is a registered id. It imports the module."""
    path, name = module_of(id), id.rpartition(":")[2]
    if not path:
        return None
    _import(path, f"Check the part of {id!r} before the colon, and Python's path.")
    found = getattr(sys.modules.get(path), name, None) if name.isidentifier() else None
    return found if callable(found) and name not in gym.registry else None


def _call_function(id: str, function: Callable[..., object], kwargs: dict[str, Any]) -> Env:
    """As with an id, `max_episode_steps` adds a time limit, unless the function takes it."""
    try:
        signature_of(function).bind_partial(max_episode_steps=1)
        limit = None
    except TypeError, ValueError:
        limit = kwargs.pop("max_episode_steps", None)
    limit = limit if limit is None else check_integer("max_episode_steps", limit, 1)
    with _explaining_failure(id, kwargs, ""):
        env = function(**kwargs)
    if not isinstance(env, gym.Env):
        if isinstance(env, gym.vector.VectorEnv):
            env.close()
        raise TfrlError(
            f"{id} must return one gymnasium.Env, of which tfrl makes `num_envs` copies; got "
            f"a {type(env).__name__}."
        )
    return gym.wrappers.TimeLimit(env, limit) if limit else env


@contextlib.contextmanager
def _explaining_failure(id: str, kwargs: dict[str, Any], entry_point: str) -> Iterator[None]:
    try:
        yield
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        extras = [extra for mark, extra in _EXTRAS.items() if mark in entry_point]
        remedy = "".join(f' Install tfrl with its "{extra}" extra.' for extra in extras)
        raise TfrlError(f"{id} needs a package that is missing: {error}{remedy}") from error
    except TypeError as error:
        shown = without_secrets(kwargs)
        reason = redact(str(error).partition(" was raised from the environment creator")[0])
        raise TfrlError(
            f"{id} could not be made with the arguments {shown}: {reason}. Check their names, "
            "and that the class derives from gymnasium.Env."
        ) from (None if withheld_names(shown) else error)  # Gymnasium's quotes every argument.
    except OSError as error:  # Such as a simulator that refuses the connection.
        mark_as_environment_error(error, f"Raised by {id}, while it was being made.")
        raise


def _find_spec(id: str) -> EnvSpec:
    module, _, name = id.rpartition(":")
    if name not in gym.registry:
        _import("gymnasium_robotics", "Reinstall tfrl, which depends on it.")
    if name not in gym.registry and (name.startswith("ALE/") or "NoFrameskip" in name):
        _import("ale_py", 'Install tfrl with its "atari" extra.')
    if name not in gym.registry and importlib.util.find_spec("ale_py"):  # As for Pong-v4.
        importlib.import_module("ale_py")
    spec = gym.registry.get(name)
    if spec is not None and not _needs_mujoco_py(spec):
        return spec
    if module and name.isidentifier():
        own = [key for key, value in vars(sys.modules[module]).items() if callable(value)]
        ids = [key for key, spec in gym.registry.items() if spec.name == name]
        raise TfrlError(
            f"The module {module} has no function {name!r}, and registers no such id."
            f"{did_you_mean(name, ids or [*own, *gym.registry])}"
        )
    raise TfrlError(_unknown_id_message(name))


def _import(module: str, remedy: str) -> None:
    # Gymnasium-Robotics prints a notice about other tasks whenever it is imported.
    noisy = module.startswith("gymnasium_robotics")
    try:
        with contextlib.redirect_stderr(io.StringIO()) if noisy else contextlib.nullcontext():
            importlib.import_module(module)
    except (ImportError, TypeError) as error:  # TypeError: a relative name, such as "./task.py".
        if isinstance(error, TypeError) and not module.startswith("."):
            raise
        raise TfrlError(f"Could not import {module!r}: {error}. {remedy}") from error


def _needs_mujoco_py(spec: EnvSpec) -> bool:
    """Whether this is one of the old versions that run on the abandoned mujoco-py."""
    entry_point = getattr(spec.entry_point, "__name__", str(spec.entry_point))
    return any(
        mark in entry_point
        for mark in ("MujocoPy", "_raise_mujoco_py_error", "gymnasium_robotics.envs.mujoco.")
    )


def _unknown_id_message(id: str) -> str:
    with contextlib.suppress(gym.error.Error):
        namespace, name, version = parse_env_id(id)
        latest = find_highest_version(namespace, name)
        if latest is not None:
            state = "is outdated" if version is not None and version < latest else "does not exist"
            return f"The environment {id} {state}: use {get_env_id(namespace, name, latest)}."
    usable = [name for name, spec in gym.registry.items() if not _needs_mujoco_py(spec)]
    return (
        f"No environment is registered as {id!r}.{did_you_mean(id, usable)} For one of your own, "
        "write 'module:Id', where importing the module registers it, or 'module:function'."
    )


def _check_mujoco(id: str) -> None:
    installed = importlib.metadata.version("mujoco")
    if Version(installed) >= _FIRST_BROKEN_MUJOCO:
        raise TfrlError(
            f"MuJoCo {installed} breaks {id}, like every Fetch and Hand task in "
            f'Gymnasium-Robotics. Run: pip install "mujoco<{_FIRST_BROKEN_MUJOCO}"'
        )
