"""A goal environment of your own. `for_env` sees the goals in its space, and uses hindsight."""

import gymnasium as gym
import numpy as np

import tfrl


class Gantry(gym.Env):
    """A tool head has to come within 20 mm of a point, on a table of 400 mm by 400 mm."""

    def __init__(self) -> None:
        table = gym.spaces.Box(0, 400, (2,), np.float64)
        self.observation_space = gym.spaces.Dict(achieved_goal=table, desired_goal=table)
        self.action_space = gym.spaces.Box(-30, 30, (2,), np.float64)

    def compute_reward(self, achieved_goal, desired_goal, info):
        """Takes one pair of goals, or a batch of them."""
        return 1.0 * (np.linalg.norm(achieved_goal - desired_goal, axis=-1) < 20)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.head, self.goal = self.np_random.uniform(0, 400, (2, 2))
        self.time = 0
        return {"achieved_goal": self.head, "desired_goal": self.goal}, {}

    def step(self, action):
        self.head = np.clip(self.head + action, 0, 400)
        self.time += 1
        reward = self.compute_reward(self.head, self.goal, {})
        observation = {"achieved_goal": self.head, "desired_goal": self.goal}
        return observation, reward, False, self.time == 25, {"is_success": reward == 1}


agent = tfrl.agents.DDPG.for_env(Gantry, seed=0)
agent.fit(Gantry, epochs=2, steps_per_epoch=2000)
print(agent.evaluate(Gantry, episodes=100, seed=1))
