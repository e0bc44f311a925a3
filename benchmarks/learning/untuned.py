"""Registers the tasks of the untuned suite as `Untuned/NAME`, an id that no preset knows.

Some need the packages in `untuned.txt`.
"""

import dataclasses
import importlib
import os
from collections.abc import Callable
from functools import partial

import gymnasium as gym

from examples.battery import Battery
from tfrl import make_env


def _minigrid(id: str) -> gym.Env:
    wrappers = importlib.import_module("minigrid.wrappers")
    return wrappers.ImgObsWrapper(gym.make(id))


def _minatar(game: str) -> gym.Env:
    return importlib.import_module("minatar.gym").BaseEnv(game, use_minimal_action_set=True)


def _dm_control(domain: str, task: str) -> gym.Env:
    os.environ.setdefault("MUJOCO_GL", "disable")
    return make_env(f"shimmy:dm_control/{domain}-{task}-v0")


@dataclasses.dataclass(frozen=True)
class Task:
    make: Callable[[], gym.Env]
    agent: str  # The one that `tfrl train` chooses.
    steps: int
    episodes: int = 100  # To score it on.


def _same(id: str, agent: str, steps: int, episodes: int = 100) -> dict[str, Task]:
    return {id.rpartition(":")[2]: Task(partial(make_env, id), agent, steps, episodes)}


TASKS = {
    **_same("Taxi-v4", "dqn", 100_000),
    **_same("FrozenLake8x8-v1", "dqn", 150_000, 1000),
    **_same("MountainCar-v0", "dqn", 150_000),
    **_same("LunarLander-v3", "dqn", 200_000),
    "DoorKey-5x5-v0": Task(partial(_minigrid, "MiniGrid-DoorKey-5x5-v0"), "dqn", 150_000),
    "MinAtarBreakout-v1": Task(partial(_minatar, "breakout"), "dqn", 1_000_000),
    **_same("panda_gym:PandaPush-v3", "ddpg", 150_000, 200),
    **_same("FetchPush-v4", "ddpg", 150_000, 200),
    **_same("PointMaze_Medium-v3", "ddpg", 150_000),
    **_same("MountainCarContinuous-v0", "sac", 50_000),
    **_same("Swimmer-v5", "sac", 200_000, 20),
    **_same("Hopper-v5", "sac", 200_000, 20),
    **_same("Ant-v5", "sac", 250_000, 20),
    **_same("HalfCheetah-v5", "sac", 200_000, 20),
    "walker-run-v0": Task(partial(_dm_control, "walker", "run"), "sac", 200_000, 20),
    "quadruped-walk-v0": Task(partial(_dm_control, "quadruped", "walk"), "sac", 200_000, 20),
    "reacher-hard-v0": Task(partial(_dm_control, "reacher", "hard"), "sac", 100_000, 20),
    "Battery-v0": Task(Battery, "sac", 200_000),
}


def _make(name: str) -> gym.Env:
    return TASKS[name].make()


for _name in TASKS:
    gym.register(f"Untuned/{_name}", f"{__name__}:_make", kwargs={"name": _name})
