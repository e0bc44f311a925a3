"""Making an environment from its id, with clear errors for ids and versions known to fail."""

import contextlib
import dataclasses
import importlib
import importlib.metadata
import importlib.util
import io
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id
from packaging.version import Version

from tfrl.envs import atari
from tfrl.envs.credentials import redact, register_secrets, withheld_names, without_secrets
from tfrl.envs.groups import Env
from tfrl.errors import TfrlError, did_you_mean, mark_as_environment_error

_FIRST_BROKEN_MUJOCO = Version("3.12")
_EXTRAS = {".box2d.": "box2d", "ale_py.": "atari"}


@dataclasses.dataclass(frozen=True)
class EnvRecipe:
    """An environment factory that can be serialised: an id and its keyword arguments."""

    id: str
    args: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __call__(self) -> Env:
        if missing := withheld_names(self.args):
            raise TfrlError(
                f"{self.id} was made with a secret that was not stored: {', '.join(missing)}. Pass "
                f"it with --env-secret {missing[0]}=VARIABLE or --env-arg {missing[0]}=VALUE."
            )
        return make_env(self.id, **self.args)


def make_env(id: str, **kwargs: Any) -> Env:
    """Makes a Gymnasium environment in the way that tfrl does when it is given an id.

    Unlike `gymnasium.make`, it finds Gymnasium-Robotics and Atari ids without an import, and
    applies the standard Atari preprocessing: up to 30 no-ops on reset, a frame skip of 4, and a
    stack of four greyscale 84 x 84 frames. Rewards are not clipped, and losing a life does not end
    an episode. A game made with `obs_type="ram"` is not preprocessed.

    Args:
        id: A registered id such as `"CartPole-v1"`, or `"module:Id"` to import the module that
            registers it first.
        **kwargs: Passed to `gymnasium.make`: the environment's own arguments, `render_mode`,
            `max_episode_steps` and so on. Fetch tasks also take `distance_threshold`, the distance
            in metres within which the goal counts as reached. `disable_env_checker` defaults to
            True.

    Returns:
        A new `gymnasium.Env`, which the caller closes.

    Raises:
        TfrlError: If the id is unknown or outdated, a package that the environment needs is
            missing, or its constructor does not take the arguments.
    """
    register_secrets(kwargs)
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
    try:
        # Gymnasium's checker hides an old-style `step` behind warnings; tfrl checks that itself.
        env = make(spec.id, **{"disable_env_checker": True, **kwargs})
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
    if threshold is not None:
        env.unwrapped.set_wrapper_attr("distance_threshold", threshold)
    return env


def _find_spec(id: str) -> EnvSpec:
    module, _, name = id.rpartition(":")
    if module:
        _import(module, f"Check the part of {id!r} before the colon, and Python's path.")
    if name not in gym.registry:
        _import("gymnasium_robotics", "Reinstall tfrl, which depends on it.")
    if name not in gym.registry and (name.startswith("ALE/") or "NoFrameskip" in name):
        _import("ale_py", 'Install tfrl with its "atari" extra.')
    if name not in gym.registry and importlib.util.find_spec("ale_py"):  # As for Pong-v4.
        importlib.import_module("ale_py")
    spec = gym.registry.get(name)
    if spec is not None and not _needs_mujoco_py(spec):
        return spec
    raise TfrlError(_unknown_id_message(name))


def _import(module: str, remedy: str) -> None:
    # Gymnasium-Robotics prints a notice about other tasks whenever it is imported.
    noisy = module.startswith("gymnasium_robotics")
    try:
        with contextlib.redirect_stderr(io.StringIO()) if noisy else contextlib.nullcontext():
            importlib.import_module(module)
    except ImportError as error:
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
        "write 'module:Id', where importing the module registers it."
    )


def _check_mujoco(id: str) -> None:
    installed = importlib.metadata.version("mujoco")
    if Version(installed) >= _FIRST_BROKEN_MUJOCO:
        raise TfrlError(
            f"MuJoCo {installed} breaks {id}, like every Fetch and Hand task in "
            f'Gymnasium-Robotics. Run: pip install "mujoco<{_FIRST_BROKEN_MUJOCO}"'
        )
