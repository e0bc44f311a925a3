"""Tiny environments whose right answers are known, and helpers that several tests use."""

import contextlib

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tfrl.envs.collector import Collector, Transitions
from tfrl.envs.groups import open_envs
from tfrl.envs.layout import ActionLayout, ObservationLayout

UNIT = spaces.Box(-1, 1, (1,))
SMALL = {"hidden_units": (16,), "batch_size": 16, "warmup_steps": 20, "collect_steps": 10}


class Counter(gym.Env):
    """Counts up from 0, and changes its observation and its info in place."""

    observation_space = spaces.Box(0, np.inf, (1,))
    action_space = UNIT

    def __init__(self, length=3, terminates=False, reward=1.0):
        self.length, self.terminates, self.reward = length, terminates, reward
        self.state, self.info = np.zeros(1, np.float32), {"seen": np.zeros(1)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state[:] = 0
        return self.state, {}

    def step(self, action):
        self.state += 1
        over = bool(self.state[0] >= self.length)
        self.info["seen"][:] = self.state
        self.info["is_success"] = over
        ending = (over and self.terminates, over and not self.terminates)
        return self.state, self.reward, *ending, self.info


class Constant(Counter):
    """One state, and episodes of one step that pay 1."""

    def __init__(self, terminates):
        super().__init__(1, terminates)

    def step(self, action):
        return self.state, 1.0, self.terminates, not self.terminates, {}


class Sampler(gym.Env):
    """Random observations from any space. It refuses an action that is outside its space."""

    def __init__(self, observation_space=UNIT, action_space=UNIT):
        self.observation_space, self.action_space = observation_space, action_space
        self.actions = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.actions.append(action)
        self.time += 1
        reward = float(spaces.flatten(self.action_space, action).sum())
        return self.observation_space.sample(), reward, False, self.time == 5, {}


class Aim(gym.Env):
    """One step, in which the best action is [0.5 + 0.3 * x, -1 + 2 * x]."""

    observation_space = UNIT
    action_space = spaces.Box(np.float32([0, -5]), np.float32([1, 3]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.x, {}

    def step(self, action):
        miss = (action - ([0.5, -1] + self.x * [0.3, 2])) / [0.5, 4]
        return self.x, -float(miss @ miss), True, False, {}


class Point(gym.Env):
    """A point on a plane has to reach a goal. Units, rewards and action shape can be chosen."""

    def __init__(self, unit=1.0, origin=0.0, rewards=(-1, 0), ends=False, shape=(2,), length=20):
        self.unit, self.origin, self.rewards = unit, origin, rewards
        self.ends, self.length = ends, length
        box = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        self.observation_space = spaces.Dict(observation=box, achieved_goal=box, desired_goal=box)
        self.action_space = spaces.Box(-0.2 * unit, 0.2 * unit, shape, np.float64)

    def distance(self, achieved, desired):
        return np.linalg.norm(achieved - desired, axis=-1) / self.unit

    def compute_reward(self, achieved, desired, info):
        if self.rewards == "dense":
            return -self.distance(achieved, desired)
        return np.where(self.distance(achieved, desired) < 0.15, *self.rewards[::-1])

    def observe(self):
        position = self.position + self.origin
        goal = self.goal + self.origin
        return {"observation": position, "achieved_goal": position, "desired_goal": goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2)) * self.unit
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        self.position = np.clip(self.position + np.ravel(action), -self.unit, self.unit)
        self.time += 1
        seen = self.observe()
        goals = seen["achieved_goal"], seen["desired_goal"]
        info = {"is_success": self.distance(*goals) < 0.15, "cost": 0.3}
        reward = self.compute_reward(*goals, info)
        return seen, reward, self.ends and info["is_success"], self.time == self.length, info


def layouts(envs):
    return ObservationLayout(envs.observation_space), ActionLayout(envs.action_space)


def collect(env, steps, count=1):
    """Transitions from random actions, and the episodes that ended."""
    rng = np.random.default_rng(0)
    with contextlib.closing(open_envs(env, count)) as envs:
        observations, actions = layouts(envs)
        collector = Collector(envs, observations, actions, [0])
        shape = (envs.size, actions.size)
        pieces = [collector.step(rng.uniform(-1, 1, shape)) for _ in range(steps)]
    return Transitions.join(pieces), collector.take_episodes()


def same_weights(a, b):
    return all(map(np.array_equal, a.get_weights(), b.get_weights()))
