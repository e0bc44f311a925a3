"""The tutorial's environment: a pump holds a water tank at a setpoint while water is drawn off."""

import gymnasium as gym
import numpy as np


class Tank(gym.Env):
    """A tank 100 cm high that holds 2.5 litres per cm. One step is 10 seconds."""

    def __init__(self, tolerance_cm=2.0):
        self.tolerance_cm = tolerance_cm
        # Level and setpoint in cm, then inflow and outflow in litres per minute.
        self.observation_space = gym.spaces.Box(0, np.float32([100, 100, 120, 60]))
        self.action_space = gym.spaces.Box(0, 120, (1,))  # Pump command, in litres per minute.

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.setpoint = self.np_random.uniform(20, 80, 2)
        self.valve = self.np_random.uniform(0.5, 1.0)  # How far the outlet is open.
        self.inflow = 0.0
        return self.observe(), {}

    def step(self, action):
        self.inflow += 0.5 * (float(action[0]) - self.inflow)  # The pump lags its command.
        litres = (self.inflow - self.outflow()) / 6
        self.level = np.clip(self.level + litres / 2.5, 0, 100)
        error = abs(self.level - self.setpoint)
        return self.observe(), -error, False, False, {"is_success": error < self.tolerance_cm}

    def outflow(self):
        return 6 * self.valve * np.sqrt(self.level)  # Torricelli's law.

    def observe(self):
        return np.float32([self.level, self.setpoint, self.inflow, self.outflow()])


gym.register("Tank-v0", entry_point=Tank, max_episode_steps=60)
