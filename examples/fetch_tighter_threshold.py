"""FetchReach, where success means 2 cm from the goal instead of 5."""

import gymnasium as gym

import tfrl


def make_env() -> gym.Env:
    # gymnasium.make refuses this keyword. tfrl.make_env puts it where the reward reads it.
    return tfrl.make_env("FetchReach-v4", distance_threshold=0.02)


agent = tfrl.agents.DDPG.for_env(make_env, seed=0)
agent.fit(make_env, epochs=2, steps_per_epoch=3000, validation_episodes=10)
print(agent.evaluate(make_env, episodes=20, seed=1))
