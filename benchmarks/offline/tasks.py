"""Where the data sets are kept, and the maze task. It does not import tfrl."""

from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks import pages

DATA = pages.ROOT / "runs" / "benchmarks" / "offline"
MAZE = "gymnasium_robotics:PointMaze_Medium-v3"
GOAL, REACH = np.array([2.5, -2.5]), 0.45  # The middle of the cell at the bottom right.


def load(name: str) -> dict[str, np.ndarray]:
    return dict(np.load(DATA / f"{name}.npz"))


def is_at_goal(observations: np.ndarray) -> np.ndarray:
    return np.linalg.norm(observations[..., :2] - GOAL, axis=-1) <= REACH


class FixedGoal(gym.Wrapper):
    """The maze from a random cell, with one goal that the observation does not show."""

    def __init__(self) -> None:
        super().__init__(gym.make(MAZE))
        self.observation_space = self.env.observation_space["observation"]

    def reset(self, **arguments: Any) -> tuple[np.ndarray, dict[str, Any]]:
        return self.env.reset(**arguments)[0]["observation"], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        seen, _, _, truncated, _ = self.env.step(action)
        arrived = bool(is_at_goal(seen["observation"]))
        return seen["observation"], float(arrived), arrived, truncated, {"is_success": arrived}


def make(task: str) -> gym.Env:
    return FixedGoal() if task == "PointMaze" else gym.make(f"{task}-v5")
