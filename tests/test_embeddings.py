"""Learned embeddings: their loss by hand, which weights move, and a task that needs them read."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box

import tfrl
from tfrl.agents import DDPG, TD3
from tfrl.memory.replay import Batch
from tfrl.networks.embeddings import average_l1_norm

PLANE, LINE = Box(-9, 9, (2,)), Box(-1, 1, (1,))
NOW, NEXT = ({"observation": tf.constant([row])} for row in ([3.0, -1.0], [1.0, 1.0]))
BATCH = Batch(NOW, tf.constant([[0.5]]), tf.ones(1), tf.constant([0.9]), NEXT, tf.ones(1))


def flat(layer):
    return np.concatenate([weight.ravel() for weight in layer.get_weights()])


def test_a_row_is_scaled_to_a_mean_absolute_value_of_one():
    scaled = average_l1_norm(tf.constant([[3.0, -1.0], [0.0, 0.0]]))
    np.testing.assert_allclose(scaled, [[1.5, -0.5], [0, 0]])


def test_one_update_of_the_embeddings():
    agent = DDPG(PLANE, LINE, seed=0, hidden_units=(4,), embedding_units=(2,))
    agent.compile(keras.optimizers.SGD(0.1))
    agent.embeddings.state.set_weights([np.eye(2), np.zeros(2)])
    agent.embeddings.transition.set_weights([np.zeros((3, 2)), np.array([0.0, 3.0])])
    agent.train_step(BATCH)
    # From (1.5, -0.5) and 0.5 it predicts (0, 3), for (1, 1). The mean square's slope is (-1, 2).
    kernel, bias = agent.embeddings.transition.get_weights()
    np.testing.assert_allclose(bias, [0.1, 2.8], 1e-6)
    np.testing.assert_allclose(kernel, np.outer([1.5, -0.5, 0.5], [0.1, -0.2]), 1e-6)
    # The prediction ignored the state, and no gradient flows through the target.
    np.testing.assert_array_equal(flat(agent.embeddings.state), [1, 0, 0, 1, 0, 0])


def test_the_copies_only_follow_the_trained_embeddings_and_the_targets_follow_them():
    agent = DDPG(PLANE, LINE, seed=0, hidden_units=(4,), embedding_units=(4, 3), tau=0.25)
    agent.policy.trainable = agent.critics.trainable = True
    agent.compile(keras.optimizers.SGD(0.1))
    first = flat(agent.embeddings)
    agent.train_step(BATCH)
    trained = flat(agent.embeddings)
    assert np.abs(trained - first).max() > 0.01
    copy = agent.critics.embeddings
    np.testing.assert_allclose(flat(copy), 0.75 * first + 0.25 * trained, atol=1e-6)
    np.testing.assert_array_equal(flat(agent.policy.actor.steps[0].state), flat(copy.state))
    np.testing.assert_array_equal(flat(agent.target_critics.embeddings), first)


def test_it_learns_and_is_stored_and_exported_whole(tmp_path):
    settings = {"hidden_units": (32,), "embedding_units": (32, 16), "batch_size": 64}
    agent = TD3.for_env("Pendulum-v1", seed=0, activation="elu", **settings)
    agent.fit("Pendulum-v1", steps=12_000, verbose=0)
    assert agent.evaluate("Pendulum-v1", episodes=10)["episode_return"] > -400
    agent.save(tmp_path / "agent.keras")
    agent.export(tmp_path / "export")
    loaded = tfrl.load(tmp_path / "agent.keras")
    np.testing.assert_array_equal(flat(loaded), flat(agent))
    observation = np.float32([0.96, 0.28, -1.0])
    exported = tfrl.load(tmp_path / "export")
    np.testing.assert_allclose(exported.act(observation), agent.act(observation), atol=1e-5)


def test_settings_that_give_the_critics_other_inputs_are_refused():
    with pytest.raises(tfrl.TfrlError, match="embedding_units cannot be used with recurrent"):
        TD3(PLANE, LINE, embedding_units=(4,), recurrent="gru")
    inputs = [keras.Input((2,)), keras.Input((1,))]
    critic = keras.Model(inputs, keras.layers.Dense(4)(keras.layers.Concatenate()(inputs)))
    with pytest.raises(tfrl.TfrlError, match="Give it one input"):
        TD3(PLANE, LINE, embedding_units=(4,), critic_network=critic)
