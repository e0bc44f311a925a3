"""A home battery over one day, in watts, watt-hours and euros.

Trains an agent, and compares it with a rule and with the optimum on the same days.
"""

import gymnasium as gym
import numpy as np
from scipy.optimize import linprog

import tfrl

STEPS, HOURS_PER_STEP = 96, 0.25
CAPACITY, POWER, EFFICIENCY = 13_500.0, 5_000.0, 0.95
FEED_IN = 6e-5  # Euros for a watt-hour that goes to the grid.


def _bump(hours: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((hours - centre) / width) ** 2)


class Battery(gym.Env):
    """The action is the charging power. The reward is minus the household's bill for the step.

    It observes the time, the charge, the price, the net load, and forecasts of the day's sun,
    evening price and demand. The option `sun` sets the panels' output at noon, in watts.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (7,), np.float64)
    action_space = gym.spaces.Box(-POWER, POWER, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        hours = np.arange(STEPS + 1) * HOURS_PER_STEP
        self.forecast = self.np_random.uniform([0, 1e-4, 1500], [5000, 4e-4, 3500])
        self.forecast[0] = (options or {}).get("sun", self.forecast[0])
        sun, peak, demand = self.forecast
        self.price = 1.6e-4 + 1.5e-4 * _bump(hours, 8, 1.5) + peak * _bump(hours, 19, 2)
        self.load = 400 + demand * (0.5 * _bump(hours, 7.5, 1) + _bump(hours, 19, 2))
        self.load += self.np_random.normal(0, 60, STEPS + 1) - sun * _bump(hours, 13, 2.2)
        self.time, self.charge = 0, 0.0
        return self._observation(), {}

    def _observation(self) -> np.ndarray:
        seconds = self.time * HOURS_PER_STEP * 3600
        now = [seconds, self.charge, self.price[self.time], self.load[self.time]]
        return np.array([*now, *self.forecast])

    def step(self, action):
        room, held = (CAPACITY - self.charge) / EFFICIENCY, self.charge * EFFICIENCY
        energy = float(np.clip(action[0] * HOURS_PER_STEP, -held, room))
        self.charge += energy * EFFICIENCY if energy > 0 else energy / EFFICIENCY
        bought = self.load[self.time] * HOURS_PER_STEP + energy
        bill = bought * (self.price[self.time] if bought > 0 else FEED_IN)
        self.time += 1
        info = {"bought_kwh": max(bought, 0) / 1000, "charge_kwh": self.charge / 1000}
        return self._observation(), -bill, self.time == STEPS, False, info

    def best_day(self, power: float = POWER) -> tuple[float, np.ndarray]:
        """The best return of the day that `reset` drew, and its actions, by linear programming."""
        same, sums, none = np.eye(STEPS), np.tri(STEPS), np.zeros((STEPS, STEPS))
        # For each step, the energy that is charged, discharged, bought and sold.
        charge = np.hstack([sums * EFFICIENCY, -sums / EFFICIENCY, none, none])
        result = linprog(
            np.concatenate([np.zeros(2 * STEPS), self.price[:STEPS], np.full(STEPS, -FEED_IN)]),
            A_ub=np.vstack([charge, -charge]),
            b_ub=np.repeat([CAPACITY, 0], STEPS),
            A_eq=np.hstack([-same, same, same, -same]),
            b_eq=self.load[:STEPS] * HOURS_PER_STEP,
            bounds=[(0, power * HOURS_PER_STEP)] * (2 * STEPS) + [(0, None)] * (2 * STEPS),
        )
        charged, discharged = result.x.reshape(4, STEPS)[:2]
        return -float(result.fun), (charged - discharged)[:, None] / HOURS_PER_STEP


gym.register("Battery-v0", entry_point=Battery)


def rule(observation):
    """Fills the battery while power is cheap, until 2:30, and then lets it cover the net load."""
    seconds, _, _, load = observation[:4]
    return np.array([POWER if seconds < 9000 else np.clip(-load, -POWER, POWER)])


def idle(observation):
    """As if there were no battery."""
    return np.zeros(1)


class Optimum:
    """Knows the whole day in advance, noise included, so no policy can do better."""

    def __init__(self, env: Battery):
        self.env = env

    def reset(self):
        self.actions = iter(self.env.best_day()[1])

    def __call__(self, observation):
        return next(self.actions)


def main(steps=100_000, days=100):
    info_keys = {"bought_kwh": "sum"}
    agent = tfrl.agents.SAC.for_env(Battery, seed=0)
    agent.fit(Battery, steps=steps, info_keys=info_keys)

    env = Battery()
    policies = {"agent": agent, "rule": rule, "optimum": Optimum(env), "idle": idle}
    results = tfrl.evaluate(policies, env, episodes=days, seed=0, info_keys=info_keys)
    results.to_csv("battery.csv")
    print(results.summary())
    return results


if __name__ == "__main__":
    main()
