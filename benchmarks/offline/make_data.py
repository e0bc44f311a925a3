"""Makes data sets with tfrl's own policies, in the manner of D4RL.

    python -m benchmarks.offline.make_data Hopper HalfCheetah PointMaze

SAC trains until it is a medium policy, and then an expert. `medium-replay` is all that it did up
to the first of those. `medium` and `expert` are those policies' episodes, with their exploration.
HalfCheetah's expert is the shipped one. In the maze, a policy that reaches any goal goes from one
random goal to the next, and is paid only where it happens to cross a fixed one.
"""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import tfrl
from benchmarks import pages
from benchmarks.learning import untuned
from benchmarks.offline import tasks

SEED = 100
# The mean returns, while exploring, at which a policy counts as medium, and as an expert.
LEVELS = {"Hopper": (1500, 3000), "HalfCheetah": (4000, None)}
SETTINGS = {"Hopper": {"gamma": 0.99, "n_step": 3}, "HalfCheetah": {"gamma": 0.98, "n_step": 1}}
STEPS, MAZE_STEPS, MOST_TRAINING = 100_000, 300_000, 400_000
_KEYS = ("observations", "actions", "rewards", "next_observations", "terminals", "timeouts")
Step = tuple[Any, ...]


class Logging(gym.Wrapper):
    """Adds each finished episode's steps to `log`."""

    def __init__(self, env: gym.Env, log: list[Step]) -> None:
        super().__init__(env)
        self._log = log

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self._seen, info = self.env.reset(**arguments)
        self._episode: list[Step] = []
        return self._seen, info

    def step(self, action: np.ndarray) -> Step:
        seen, reward, terminated, truncated, _ = result = self.env.step(action)
        self._episode.append((self._seen, np.array(action), reward, seen, terminated, truncated))
        self._seen = seen
        if terminated or truncated:
            self._log += self._episode
        return result


def as_arrays(log: list[Step]) -> dict[str, np.ndarray]:
    columns = dict(zip(_KEYS, map(np.array, zip(*log, strict=True)), strict=True))
    return {key: x if x.dtype == bool else x.astype(np.float32) for key, x in columns.items()}


def roll_out(
    act: Callable[[list[Any]], Any], make: Callable[[], gym.Env], steps: int
) -> list[Step]:
    """Each environment finishes the episode that it is in, so that short ones are not favoured."""
    log: list[Step] = []
    envs = [Logging(make(), log) for _ in range(10)]
    seen, taken = {env: env.reset(seed=SEED + i)[0] for i, env in enumerate(envs)}, 0
    while seen:
        for env, action in zip(list(seen), act(list(seen.values())), strict=True):
            seen[env], _, terminated, truncated, _ = env.step(action)
            taken += 1
            if (terminated or truncated) and taken < steps:
                seen[env], _ = env.reset()
            elif terminated or truncated:
                del seen[env]
    return log


def shipped(task: str) -> Callable[[list[Any]], np.ndarray]:
    """That policy is deterministic, so it gets the noise with which it was trained."""
    policy, rng = tfrl.load(pages.ROOT / "savedmodels" / f"{task}-v5"), np.random.default_rng(SEED)
    return lambda seen: np.clip(rng.normal(policy.predict(seen), 0.1), -1, 1).astype(np.float32)


def locomotion(task: str) -> None:
    env, make = f"{untuned.__name__}:Untuned/{task}-v5", functools.partial(tasks.make, task)
    agent, replay = tfrl.agents.SAC.for_env(env, seed=SEED, **SETTINGS[task]), list[Step]()

    def logged() -> gym.Env:
        return Logging(make(), replay)

    for name, level in zip(("medium", "expert"), LEVELS[task], strict=True):
        score = -np.inf
        while level and not score >= level and agent.env_steps < MOST_TRAINING:
            logs = agent.fit(logged, steps=5000, validation_episodes=0, verbose=2)
            score = logs.history["episode_return"][-1]
            if name == "medium":  # For ranking.py.
                agent.save(tasks.DATA / f"{task}-step{agent.env_steps:06}.keras")
        if name == "medium":
            np.savez(tasks.DATA / f"{task}-medium-replay", **as_arrays(replay))
        act = functools.partial(agent.predict, deterministic=False) if level else shipped(task)
        np.savez(tasks.DATA / f"{task}-{name}", **as_arrays(roll_out(act, make, STEPS)))


def maze() -> None:
    agent = tfrl.agents.DDPG.for_env(tasks.MAZE, seed=SEED)
    agent.fit(tasks.MAZE, steps=80_000, steps_per_epoch=40_000, validation_episodes=10, verbose=2)
    act = functools.partial(agent.predict, deterministic=False)
    log = roll_out(act, lambda: gym.make(tasks.MAZE, reset_target=True), MAZE_STEPS)
    arrays = as_arrays([(a["observation"], u, 0, b["observation"], *x) for a, u, _, b, *x in log])
    arrays["rewards"] = tasks.is_at_goal(arrays["next_observations"]).astype(np.float32)
    np.savez(tasks.DATA / "PointMaze-wandering", **arrays)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+", choices=[*LEVELS, "PointMaze"])
    tasks.DATA.mkdir(parents=True, exist_ok=True)
    for name in parser.parse_args().tasks:
        maze() if name == "PointMaze" else locomotion(name)
