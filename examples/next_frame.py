"""Predicts Pong's next frame from the last four and the action, learning from recorded play.

It needs the `atari` and `datasets` extras. Frames are halved to 42 x 42, so that it takes a minute.
"""

import keras
import minari
import numpy as np
from keras import layers

import tfrl

keras.utils.set_random_seed(0)
game = tfrl.make_env("ALE/Pong-v5", repeat_action_probability=0.0)
game.action_space.seed(0)
tfrl.record(lambda _: game.action_space.sample(), game, "datasets/pong-v0", episodes=4, seed=0)
*seen, unseen = minari.MinariDataset("datasets/pong-v0/data")


def examples(episodes):
    """Stacks of frames, one-hot actions, and how the next frame differs from the last."""
    columns = []
    for episode in episodes:
        stacks = episode.observations[20:].reshape(-1, 4, 42, 2, 42, 2).mean((3, 5), np.float32)
        stacks = np.moveaxis(stacks - np.median(stacks), 1, -1) / 32
        change = stacks[1:, ..., -1:] - stacks[:-1, ..., -1:]
        columns.append((stacks[:-1], np.eye(game.action_space.n)[episode.actions[20:]], change))
    return [np.concatenate(column) for column in zip(*columns, strict=True)]


frames, action = keras.Input((42, 42, 4)), keras.Input((game.action_space.n,))
features = layers.Conv2D(16, 5, padding="same", activation="relu")(frames)
features *= layers.Reshape((1, 1, 16))(layers.Dense(16, bias_initializer="ones")(action))
features = layers.Conv2D(16, 3, padding="same", activation="relu")(features)
change = layers.Conv2D(1, 3, padding="same", kernel_initializer="zeros")(features)
model = keras.Model([frames, action], change)
model.compile(keras.optimizers.Adam(5e-3), "mse", jit_compile=False)
*inputs, changes = examples(seen)
model.fit(inputs, changes, batch_size=16, epochs=2, verbose=2)

stacks, actions, changes = examples([unseen])
errors = {
    "copying": float(np.mean(changes**2)),
    "model": model.evaluate([stacks, actions], changes, verbose=0),
    "model_with_wrong_actions": model.evaluate([stacks, actions[::-1]], changes, verbose=0),
}
print(errors)
