"""Probe environments that hide part of their state, or forbid some actions."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from probes import UNIT, Point


class Recall(gym.Env):
    """A cue of -1 or 1, then blanks. The last action pays 1 if it has the cue's sign.

    Without memory the best mean return is 0.5.
    """

    observation_space = spaces.Box(-1, 1, (2,))

    def __init__(self, continuous=False, length=3):
        self.action_space, self.length = UNIT if continuous else spaces.Discrete(2), length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = self.np_random.choice([-1, 1]), 1
        return np.float32([self.cue, 0]), {}

    def step(self, action):
        is_over, self.time = self.time == self.length, self.time + 1
        is_right = (np.ravel(action)[0] > 0) == (self.cue > 0)
        seen = np.float32([0, self.time == self.length])
        return seen, float(is_over and is_right), is_over, False, {}


class Doors(gym.Env):
    """Two steps. Door i pays i, but the highest is always locked, and others are at random.

    The observation is only the step, so the locks are known from the mask alone.
    """

    observation_space = spaces.Discrete(3)

    def __init__(self, action_space=None):
        self.action_space = action_space or spaces.Discrete(4)
        is_binary = isinstance(self.action_space, spaces.MultiBinary)
        single = [2] * self.action_space.n if is_binary else [getattr(self.action_space, "n", 0)]
        self.counts = getattr(self.action_space, "nvec", single)

    def lock(self):
        self.open = [np.arange(n) < self.np_random.integers(1, max(n, 3)) for n in self.counts]
        if isinstance(self.action_space, spaces.MultiBinary):
            self.open = [self.np_random.permutation(x) for x in self.open]
        return {"action_mask": np.concatenate(self.open)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return 0, self.lock()

    def step(self, action):
        assert all(x[i] for x, i in zip(self.open, np.ravel(action), strict=True)), "locked"
        self.time += 1
        return self.time, float(np.sum(action)), self.time == 2, False, self.lock()


class Secret(gym.Env):
    """One step, which pays a secret number less the action's distance from what is seen."""

    observation_space = spaces.Dict(seen=UNIT, secret=spaces.Box(90, 110, (1,)))
    action_space = UNIT

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        seen, secret = self.np_random.uniform(-1, 1, (2, 1)).astype(np.float32)
        self.observation = {"seen": seen / 2, "secret": 100 + secret}
        return self.observation, {}

    def step(self, action):
        miss = action[0] - self.observation["seen"][0]
        return self.observation, self.observation["secret"][0] - 100 - miss**2, True, False, {}


class Everything(gym.Wrapper):
    """A goal task with a privileged key and, if its actions are discrete, a mask."""

    MOVES = 0.2 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])

    def __init__(self, discrete=False):
        super().__init__(Point(length=7))
        self.discrete = discrete
        self.observation_space = spaces.Dict({**self.env.observation_space, "truth": UNIT})
        if discrete:
            self.action_space = spaces.Discrete(4)

    def action_masks(self):
        return np.arange(4) != self.locked

    def see(self, observation):
        self.locked = self.np_random.integers(4)
        return observation | {"truth": np.float32([self.locked / 4])}

    def reset(self, **arguments):
        observation, info = self.env.reset(**arguments)
        return self.see(observation), info

    def step(self, action):
        assert not self.discrete or action != self.locked
        observation, *rest = self.env.step(self.MOVES[action] if self.discrete else action)
        return self.see(observation), *rest
