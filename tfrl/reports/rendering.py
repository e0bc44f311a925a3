"""Choosing a rendering backend that works on this machine."""

import contextlib
import dataclasses
import functools
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator

import gymnasium as gym

from tfrl.envs.groups import Env
from tfrl.envs.making import EnvRecipe
from tfrl.envs.pool import PoolEnv
from tfrl.errors import TfrlError

_TRIAL = """
import mujoco
context = mujoco.GLContext(8, 8)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 100).free()
context.free()
"""


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@functools.cache
def _works(backend: str) -> bool:
    """Tested in a subprocess, as a broken OpenGL can crash this one."""
    env = {**os.environ, "MUJOCO_GL": backend}
    env.pop("PYOPENGL_PLATFORM", None)
    try:
        trial = subprocess.run(
            [sys.executable, "-P", "-c", _TRIAL], env=env, capture_output=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        return False
    return trial.returncode == 0


def prepare(env: Env, window: bool = False) -> None:
    """Before the first frame of a MuJoCo task, picks an OpenGL backend that works."""
    inner = env.unwrapped
    if isinstance(inner, PoolEnv) and inner.uses_mujoco:
        raise TfrlError(
            "tfrl does not render EnvPool's MuJoCo tasks, as their OpenGL can abort the process. "
            "Show the policy in Gymnasium's version of the task: pass that id as the environment."
        )
    if not any(hasattr(one, "mujoco_renderer") for one in (inner, *vars(inner).values())):
        return
    chosen = os.environ.get("MUJOCO_GL")
    usual = [*(["glfw"] if has_display() else []), "egl", "osmesa"]
    backend = next(filter(_works, ["glfw"] if window else [chosen] if chosen else usual), None)
    if backend is None and window:
        raise TfrlError("No window with OpenGL can be opened here. Pass --video FILE instead.")
    if backend is None:
        raise TfrlError(
            f"MuJoCo cannot render here{f' with MUJOCO_GL={chosen}' if chosen else ''}. Without "
            "a display it needs OSMesa. On Debian or Ubuntu: apt install libosmesa6"
        )
    os.environ["MUJOCO_GL"] = backend


@contextlib.contextmanager
def renderable(recipe: EnvRecipe, window: bool = False) -> Iterator[Env]:
    if window and not has_display():
        raise TfrlError("There is no display to open a window on. Pass --video FILE instead.")
    mode = "human" if window else "rgb_array"
    if not has_display():  # Else pygame complains of looking for a screen and a sound card.
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    with warnings.catch_warnings(action="ignore"):
        env = dataclasses.replace(recipe, args=recipe.args | {"render_mode": mode})()
    with contextlib.closing(env):
        if mode not in env.metadata.get("render_modes", ()):
            raise TfrlError(f"{recipe.id} cannot be shown: {mode!r} is not in its render_modes.")
        prepare(env, window)
        try:
            yield env
        except gym.error.DependencyNotInstalled as error:
            raise TfrlError(f'{error}. Install tfrl with its "video" extra.') from error
