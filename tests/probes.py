"""Tiny environments whose right answers are known, and helpers that several tests use."""

import contextlib
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from tfrl.envs.actions import ActionLayout
from tfrl.envs.collector import Collector, Transitions
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.opening import open_envs

ROOT = Path(__file__).parents[1]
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


def collect(env, steps, count=1, mode="serial"):
    """Transitions from random actions, and the episodes that ended."""
    rng = np.random.default_rng(0)
    with contextlib.closing(open_envs(env, count, mode)) as envs:
        observations, actions = layouts(envs)
        collector = Collector(envs, observations, actions, [0])
        pieces = [collector.step(actions.random(envs.size, rng)) for _ in range(steps)]
    return Transitions.join(pieces), collector.take_episodes()


def same_weights(a, b):
    return all(map(np.array_equal, a.get_weights(), b.get_weights(), strict=True))


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


class Quiz(gym.Env):
    """Episodes of one step, from four states.

    State 0 pays 1 and terminates. State 1 pays 1 and is truncated in state 1. States 2 and 3
    terminate, and pay 1 for the action -1 and 1, or with a Box for -0.5 and 0.5.
    """

    observation_space = spaces.Discrete(4)

    def __init__(self, is_discrete):
        self.action_space = spaces.Discrete(3, start=-1) if is_discrete else UNIT

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.integers(4)
        return self.state, {}

    def step(self, action):
        side = 2 * self.state - 5
        reward = action == side if action.shape == () else 1 - (action[0] - side / 2) ** 2
        return self.state, 1.0 if self.state < 2 else reward, self.state != 1, self.state == 1, {}


class Side(gym.Env):
    """One step, which pays 1 for naming the side of the image on which a dot is."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.is_right = bool(self.np_random.integers(2))
        dots = np.zeros((8, 10))
        dots[self.np_random.integers(8), 7 if self.is_right else 2] = 255
        self.image = dots.astype(np.uint8).reshape(self.observation_space.shape)
        return self.image, {}

    def step(self, action):
        if action.shape:
            return self.image, 1 - 2 * (action[0] + 0.5 - self.is_right) ** 2, True, False, {}
        return self.image, float(action == self.is_right), True, False, {}


class Bits(gym.Env):
    """The bit-flipping task of the hindsight paper: a goal is one of 2 ** count."""

    def __init__(self, count=10):
        bits = spaces.MultiBinary(count)
        self.observation_space = spaces.Dict(achieved_goal=bits, desired_goal=bits)
        self.action_space = spaces.Discrete(count)

    def compute_reward(self, achieved, desired, info):
        return np.all(achieved == desired, axis=-1) - 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, self.goal = self.np_random.integers(2, size=(2, self.action_space.n))
        self.time = 0
        return {"achieved_goal": self.bits, "desired_goal": self.goal}, {}

    def step(self, action):
        self.bits[action] ^= 1
        self.time += 1
        reward = self.compute_reward(self.bits, self.goal, {})
        seen = {"achieved_goal": self.bits, "desired_goal": self.goal}
        return seen, reward, reward == 0, self.time == len(self.bits), {"is_success": reward == 0}
