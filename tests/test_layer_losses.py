"""Regularisers and `add_loss` count once in each step, against numbers worked by hand."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import fit, known, serves
from keras.regularizers import L2
from probes import UNIT, Sampler
from test_actor_critics import random_batches
from test_policy_gradient import rollout

from tfrl.agents import DQN, SAC, TD3, TRPO

pytestmark = pytest.mark.filterwarnings("ignore:.*at their bounds")
TWO = spaces.Discrete(2)


@keras.saving.register_keras_serializable("tests")
class Penalized(keras.layers.Layer):
    """Passes its input on. Its two weights start at 1, and only their penalties move them."""

    def build(self, shape):
        self.regularized = self.add_weight((), "ones", regularizer=L2(0.5))
        self.added = self.add_weight((), "ones")

    def call(self, inputs):
        self.add_loss(2 * self.added)
        return inputs


def weights_of(network):
    layers = [x for x in network._flatten_layers() if isinstance(x, Penalized)]
    return [(float(x.regularized), float(x.added)) for x in layers]


def test_every_network_of_every_agent_counts_once(agent_class):
    env = Sampler(UNIT, TWO if serves(agent_class) == "Discrete" else UNIT)
    sizes = {"collect_steps": 8, "batch_size": 8, "warmup_steps": 7, "updates_per_step": 1 / 8}
    sizes |= {"num_envs": 1, "async_workers": 1, "update_epochs": 1, "critic_epochs": 1}
    sizes |= {"max_grad_norm": None, "xla": False, "n_step": 1, "cg_steps": 1, "num_critics": 2}
    networks = {name: Penalized() for name in agent_class.network_names}
    agent = agent_class(UNIT, env.action_space, seed=0, **known(agent_class, sizes), **networks)
    agent.compile(keras.optimizers.SGD(0.1))
    while not agent.updates:
        fit(agent, env, steps=8, validation_episodes=0)
    assert agent.updates == 1
    trained = {id(x) for group in agent.trained_variables().values() for x in group}
    layers = [x for x in agent._flatten_layers() if isinstance(x, Penalized)]
    stepped = [weights_of(x)[0] for x in layers if id(x.added) in trained]
    assert len(stepped) >= (1 if agent_class is TRPO else len(networks))
    np.testing.assert_allclose(stepped, [(1 - 0.1 * 1, 1 - 0.1 * 2)] * len(stepped), rtol=1e-6)


@pytest.mark.parametrize("mode", [{"jit_compile": True}, {"run_eagerly": True}])
def test_the_logged_loss_has_them_and_a_delayed_actor_waits(mode):
    def two_steps(network):
        agent = TD3(UNIT, UNIT, seed=0, actor_network=network(), critic_network=network())
        agent.compile(keras.optimizers.SGD(0.1), **mode)
        return agent, agent.updater.train_on_batches(random_batches(2, 4))[0]

    agent, logs = two_steps(Penalized)
    np.testing.assert_allclose(weights_of(agent.critics), [(0.81, 0.6)] * 2, rtol=1e-6)
    np.testing.assert_allclose(weights_of(agent.policy), [(0.9, 0.8)], rtol=1e-6)
    first, second = 3 * (0.5 + 2), 2 * (0.5 * 0.9**2 + 2 * 0.8)
    own = logs["critic_loss"] + logs["actor_loss"]
    assert logs["loss"] == pytest.approx(own + (first + second) / 2)


def test_a_critic_s_activity_does_not_move_the_actor():
    def actor_after_a_step(l2):
        critic = keras.layers.ActivityRegularization(l2=l2)
        agent = SAC(UNIT, UNIT, seed=0, hidden_units=(), critic_network=critic, xla=False)
        agent.compile(keras.optimizers.SGD(0.1))
        agent.updater.train_on_batches(random_batches(1, 4))
        return agent.policy.get_weights()

    np.testing.assert_equal(actor_after_a_step(100.0), actor_after_a_step(0.0))


@pytest.mark.parametrize("adds_them_itself", [False, True])
@pytest.mark.parametrize("run_eagerly", [False, True])
def test_an_own_train_step(adds_them_itself, run_eagerly):
    class Own(DQN):
        log_keys = ("loss",)

        def train_step(self, batch):
            with tf.GradientTape():
                self.policy.values(tf.fill((2, 1), 7.0))
            with tf.GradientTape() as tape:
                self.target.values(tf.fill((2, 1), 5.0))
                loss = 0 * tf.reduce_sum(self.policy.values(tf.constant([[1.0], [3.0]])))
                if adds_them_itself:
                    loss += tf.add_n(self.policy.losses)
            self.policy.values(tf.fill((2, 1), 9.0))
            self.descend(tape, loss, "critic")
            return {"loss": loss}

    penalties = {"kernel_regularizer": L2(1), "bias_regularizer": L2(2)}
    start = {"kernel_initializer": "ones", "bias_initializer": "ones"}
    layer = keras.layers.Dense(1, activity_regularizer=L2(0.25), **penalties, **start)
    agent = Own(UNIT, TWO, critic_network=layer, xla=False)
    agent.compile(keras.optimizers.SGD(0.1), run_eagerly=run_eagerly)
    logs = agent.updater.train_on_batches(random_batches(1, 2))[0]
    # The outputs are 2 and 4, and Keras divides an activity's penalty by the batch size.
    assert logs["loss"] == pytest.approx(1 + 2 + 0.25 * (2**2 + 4**2) / 2)
    assert float(layer.kernel[0, 0]) == pytest.approx(1 - 0.1 * (2 + 0.25 * (2 * 1 + 4 * 3)))
    assert float(layer.bias[0]) == pytest.approx(1 - 0.1 * (4 + 0.25 * (2 + 4)))


def test_a_frozen_layer_s_regulariser_is_left_out():
    layer = keras.layers.Dense(2, kernel_regularizer=L2(100), trainable=False)
    agent = TD3(UNIT, UNIT, seed=0, hidden_units=(), encoder=layer, xla=False)
    logs = agent.updater.train_on_batches(random_batches(1, 4))[0]
    assert logs["loss"] == pytest.approx(logs["critic_loss"] + logs["actor_loss"])


def test_trpo_steps_down_the_penalties_too():
    """No advantage, and weights that the policy ignores: their Fisher matrix is the damping."""
    layer, batch = Penalized(), rollout()
    agent = TRPO(UNIT, TWO, seed=0, actor_network=layer, max_kl=0.0025, cg_damping=0.1)
    logs = agent.train_step(batch._replace(old=batch.old | {"advantage": tf.zeros(2)}))
    # The gradient is (1, 2), and a step of s times it has 0.1 * 5 s² / 2 = max_kl.
    assert float(logs["step_fraction"]) == 1
    np.testing.assert_allclose(weights_of(layer), [(0.9, 0.8)], rtol=1e-5)
