"""SAC on Pendulum, with your own Keras networks and optimizer."""

import keras
from keras import layers

import tfrl

keras.utils.set_random_seed(0)
# Hidden layers only: tfrl adds the output layers, the second critic and the target networks.
actor = keras.Sequential([layers.Dense(64, "relu"), layers.Dense(64, "relu")])
critic = keras.Sequential([layers.Dense(64, "silu"), layers.Dense(64, "silu")])

agent = tfrl.agents.SAC.for_env("Pendulum-v1", seed=0, actor_network=actor, critic_network=critic)
agent.compile(optimizer=keras.optimizers.Adam(3e-3))
agent.summary()
agent.fit("Pendulum-v1", epochs=2, steps_per_epoch=4000)
print(agent.evaluate("Pendulum-v1", episodes=20, seed=1))
