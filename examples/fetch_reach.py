"""Trains a robot arm to reach a point, then saves, reloads and exports what it learned."""

import keras

import tfrl

agent = tfrl.agents.DDPG.for_env("FetchReach-v4", seed=0)
agent.fit(
    "FetchReach-v4",
    epochs=2,
    steps_per_epoch=1500,
    validation_episodes=10,
    callbacks=[keras.callbacks.TensorBoard("logs")],
)
agent.save("reach.keras")
agent.export("exports/reach/1")

agent = keras.saving.load_model("reach.keras")
print(agent.evaluate("FetchReach-v4", episodes=20, seed=1))
