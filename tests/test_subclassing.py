"""A new idea is a small subclass, which copies no train step."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import fit, known, serves
from probes import UNIT, Aim, Sampler, same_weights
from test_actor_critics import BATCH, linear, log_probs, random_batches, step
from test_resuming import assert_same_run, run, states
from test_value_based import TWO, constant, set_bias

from tfrl import TfrlError, agents
from tfrl.agents import DDPG, DQN, PPO, PQN, REINFORCE, SAC, TD3, TRPO, CrossQ
from tfrl.envs.collector import Transitions

TINY = {"hidden_units": (), "collect_steps": 8, "batch_size": 4, "warmup_steps": 4, "xla": False}
TINY |= {"num_envs": 1, "async_workers": 1, "update_epochs": 1, "critic_units": None}


def test_another_critic_loss():
    class Absolute(DDPG):
        def critic_loss(self, values, targets):
            return tf.abs(values[:, :, 0] - targets)

    class Cubic(DQN):
        def critic_loss(self, values, targets):
            return tf.abs(values - targets)[:, 0] ** 3

    agent = linear(Absolute, [2], [5])
    assert step(agent)["critic_loss"] == pytest.approx((3.5 + 1) / 2)
    assert float(agent.critics.heads[0].bias[0]) == 2  # One row pulls up as the other pulls down.
    loss = constant(Cubic, [1.5, 0], [3, 5]).train_step(BATCH)["loss"]
    assert float(loss) == pytest.approx((4**3 + 0.5**3) / 2)


@pytest.mark.parametrize(
    "name", ["TD3", "DQN", "PQN", "QUOTA", "REINFORCE", "VPG", "TRPO", "PPO", "OptionCritic"]
)
def test_an_auxiliary_loss_trains_its_network_in_each_train_step(name):
    agent_class = getattr(agents, name)

    class WithAuxiliary(agent_class):
        log_keys = (*agent_class.log_keys, "miss", "is_large")

        def make_auxiliary_network(self, num_features):
            zeros = keras.layers.Dense(1, kernel_initializer="zeros")
            return keras.Sequential([keras.Input((num_features,)), zeros])

        def auxiliary_loss(self, batch, features):
            miss = 3 - self.auxiliary_network.layers[0].bias[0]
            self.log("miss", miss)
            if miss > 0:  # Python's `if` on a tensor.
                self.log("is_large", 1)
            return miss

        def critic_loss(self, values, targets):
            return 0 * super().critic_loss(values, targets)

    env = Sampler(UNIT, TWO if serves(agent_class) == "Discrete" else UNIT)
    settings = known(agent_class, TINY | {"max_grad_norm": None})
    if agent_class is TRPO:
        with pytest.raises(TfrlError, match="no optimizer for an auxiliary network"):
            WithAuxiliary(UNIT, env.action_space, **settings)
        return
    agent = WithAuxiliary(UNIT, env.action_space, seed=0, **settings)
    agent.compile(keras.optimizers.SGD(0.01))
    history = fit(agent, env, steps=24, validation_episodes=0)
    assert agent.updates > 0
    assert agent.auxiliary_network.get_weights()[1] == pytest.approx(0.01 * agent.updates)
    assert history["miss"] == pytest.approx([3 - 0.01 * (agent.updates - 1) / 2], abs=0.01)
    assert history["is_large"] == [1]


@keras.saving.register_keras_serializable("tests")
class PredictsRewards(TD3):
    def make_auxiliary_network(self, num_features):
        return keras.Sequential([keras.Input((num_features,)), keras.layers.Dense(1)])

    def auxiliary_loss(self, batch, features):
        return tf.reduce_mean((self.auxiliary_network(features)[:, 0] - batch.reward) ** 2)


def test_an_auxiliary_loss_reaches_the_encoder():
    def encoder_after(kind):
        encoder = keras.layers.Dense(1, kernel_initializer="zeros")
        agent = linear(kind, [0, 0], [0, 0], encoder=encoder)
        if kind is PredictsRewards:
            agent.auxiliary_network.set_weights([np.full((1, 1), 2), np.zeros(1)])
        step(agent)
        return float(encoder.bias[0])

    assert encoder_after(TD3) == 0
    assert encoder_after(PredictsRewards) == pytest.approx(0.1 * 2 * 2)


def test_an_auxiliary_network_is_saved_and_resumed(tmp_path):
    def make():
        return PredictsRewards.for_env(Aim, seed=0, **known(TD3, TINY))

    unbroken = run(make, Aim, tmp_path)
    states(tmp_path)[-1].unlink()
    assert_same_run(unbroken, run(make, Aim, tmp_path))
    unbroken[0].save(tmp_path / "agent.keras")
    loaded = keras.saving.load_model(tmp_path / "agent.keras")
    assert same_weights(loaded.auxiliary_network, unbroken[0].auxiliary_network)
    assert not same_weights(loaded.auxiliary_network, make().auxiliary_network)


def test_mistakes_are_named():
    class Unbuilt(REINFORCE):
        def make_auxiliary_network(self, num_features):
            return keras.layers.Dense(1)

    with pytest.raises(TfrlError, match=r"built.*keras\.Input"):
        Unbuilt(UNIT, UNIT)
    with pytest.raises(TfrlError, match="To log 'mine', add it to log_keys"):
        PPO(UNIT, UNIT).log("mine", 1.0)


@pytest.mark.parametrize("eager", [False, True])
def test_a_log_of_the_delayed_actor_holds_between_its_updates(eager):
    class Counting(SAC):
        log_keys = (*SAC.log_keys, "at")

        def actor_loss(self, features, taken):
            self.log("at", self.updater.counters.updates)
            return super().actor_loss(features, taken)

    agent = Counting(UNIT, UNIT, hidden_units=(), policy_delay=3, xla=False)
    agent.run_eagerly = eager
    logs, _ = agent.updater.train_on_batches(random_batches(5, 4))
    assert logs["at"] == pytest.approx((0 + 0 + 0 + 3 + 3) / 5)


def test_crossq_normalises_both_halves_together_and_has_no_target():
    agent = CrossQ(UNIT, UNIT, seed=0, hidden_units=(), critic_units=(), temperature=0.5)
    agent.compile(keras.optimizers.SGD(0.1))
    agent.policy.actor.steps[-1].set_weights([np.zeros((1, 2)), np.zeros(2)])
    for head, bias in zip(agent.critics.heads, [0, 2], strict=True):
        head.set_weights([np.array([[1], [0]]), np.array([bias])])
    # Observations 0 and 0, then 4 and 4: over both, the mean is 2 and the deviation 2.
    batch = BATCH._replace(next_observation={"observation": tf.fill((2, 1), 4.0)})
    unit = 2 / np.sqrt(4 + 1e-3)
    targets = np.array([1 + 0.9 * (unit - 0.5 * log_probs(agent, 0)[0]), 1])
    errors = np.array([[-unit], [2 - unit]]) - targets
    logs = agent.train_step(batch)
    assert float(logs["critic_loss"]) == pytest.approx(np.mean(errors**2), rel=1e-5)
    # No gradient flows through the next values.
    biases = [float(head.bias[0]) for head in agent.critics.heads]
    assert biases == pytest.approx([0, 2] - 0.1 * errors.mean(axis=1), rel=1e-5)
    assert float(agent.critics.torsos[0].steps[0].moving_mean[0]) == pytest.approx(0.01 * 2)
    assert not hasattr(agent, "target_critics")


def test_pqn_bootstraps_lambda_returns_from_its_own_network():
    agent = PQN(UNIT, TWO, hidden_units=(), gamma=0.5, q_lambda=0.25)
    set_bias(agent.policy.values.head, [4, 8])
    seen, ends = {"observation": np.zeros((3, 1), np.float32)}, np.array([False, False, True])
    rows = Transitions(
        np.zeros(3, int),
        seen,
        np.zeros((3, 1)),
        np.array([1.0, 2, 3]),
        seen,
        ends,
        ~ends & ends,
        None,
    )
    predicted = {k: x.numpy() for k, x in agent.old_outputs(seen, None, seen, {}).items()}
    second = 2 + 0.5 * (0.75 * 8 + 0.25 * 3)
    expected = [1 + 0.5 * (0.75 * 8 + 0.25 * second), second, 3]
    np.testing.assert_allclose(agent.targets(rows, predicted)[0][:, 0], expected)
    assert agent.count_params() == agent.policy.count_params() + 2  # The two of the reward scale.


def test_pqn_makes_its_passes_in_minibatches():
    env = Sampler(UNIT, spaces.Discrete(3))
    agent = PQN(UNIT, env.action_space, **known(PQN, TINY) | {"update_epochs": 3})
    assert fit(agent, env, steps=16, validation_episodes=0)["updates"] == [2 * 3 * 2]


@pytest.mark.parametrize(("kind", "actions"), [(CrossQ, UNIT), (PQN, TWO)])
def test_an_agent_without_target_networks_refuses_their_settings(kind, actions):
    with pytest.raises(TfrlError, match="Unknown setting 'tau'"):
        kind(UNIT, actions, tau=0.1)
