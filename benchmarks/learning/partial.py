"""Tasks that hide part of their state, or forbid some actions, under ids that have no preset.

It does not import tfrl, so that other libraries can run the same tasks. One needs
`pip install popgym`.
"""

import importlib
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

_ANGLE_NOISE, _SPEED_NOISE = 0.5, 3.0  # Standard deviations, in rad and rad/s.


def _only(id: str, kept: list[int]) -> gym.Env:
    env = gym.make(id)
    box = spaces.Box(env.observation_space.low[kept], env.observation_space.high[kept])
    return gym.wrappers.TransformObservation(env, lambda x: x[kept], box)


def _repeat_previous() -> gym.Env:
    return importlib.import_module("popgym.envs.repeat_previous").RepeatPreviousEasy()


class NoisyPendulum(gym.ObservationWrapper):
    """Pendulum through noisy sensors. The simulator also knows the `truth`; a robot would not."""

    def __init__(self) -> None:
        super().__init__(gym.make("Pendulum-v1"))
        sensors = spaces.Box(-np.inf, np.inf, (3,))
        self.observation_space = spaces.Dict(sensors=sensors, truth=self.env.observation_space)

    def observation(self, truth: np.ndarray) -> dict[str, Any]:
        exact = np.arctan2(truth[1], truth[0]), truth[2]
        angle, speed = self.np_random.normal(exact, (_ANGLE_NOISE, _SPEED_NOISE))
        return {"sensors": np.float32([np.cos(angle), np.sin(angle), speed]), "truth": truth}


TASKS = {
    "CartPoleNoVelocity-v1": partial(_only, "CartPole-v1", [0, 2]),
    "PendulumNoVelocity-v1": partial(_only, "Pendulum-v1", [0, 1]),
    "RepeatPreviousEasy-v0": _repeat_previous,
    "Taxi-v4": partial(gym.make, "Taxi-v4"),
    "NoisyPendulum-v0": NoisyPendulum,
    "NoisyPendulumSensors-v0": lambda: gym.wrappers.FilterObservation(NoisyPendulum(), ["sensors"]),
}


def _make(name: str) -> gym.Env:
    return TASKS[name]()


for _name in TASKS:
    gym.register(f"Partial/{_name}", f"{__name__}:_make", kwargs={"name": _name})
