"""Trains CartPole, and publishes a new version for TF Serving whenever validation improves.

docs/serving.md shows how to start the server on models/cartpole; control_loop.py then calls it.
"""

import tfrl

publish = tfrl.callbacks.Publish("models/cartpole")
agent = tfrl.agents.PPO.for_env("CartPole-v1", seed=0)
agent.fit("CartPole-v1", epochs=3, steps_per_epoch=5000, callbacks=[publish])
print("Published", *publish.versions)
