"""The updates of DDPG, TD3, SAC and TQC, against numbers worked by hand."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box
from probes import UNIT

from tfrl.agents import DDPG, SAC, TD3, TQC
from tfrl.agents.actor_critic.base import Features
from tfrl.distribute.replicas import Replicas
from tfrl.memory.replay import Batch
from tfrl.networks.critics import polyak_update

# One truncated and one terminated row, with reward 1, gamma 0.9 and action 0.
ZEROS = {"observation": tf.zeros((2, 1))}
BATCH = Batch(ZEROS, tf.zeros((2, 1)), tf.ones(2), tf.constant([0.9, 0.0]), ZEROS, tf.ones(2))


def blank(rows):
    return Features(tf.zeros((rows, 1)), tf.zeros((rows, 1)))


def linear(agent_class, critics, target_critics, actor=0.0, **settings):
    """An agent whose networks give these constants, and which SGD(0.1) trains."""
    agent = agent_class(UNIT, UNIT, seed=0, hidden_units=(), gamma=0.9, **settings)
    agent.compile(keras.optimizers.SGD(0.1))
    heads = [*agent.critics.heads, *agent.target_critics.heads, agent.policy.actor.steps[-1]]
    for head, bias in zip(heads, [*critics, *target_critics, actor], strict=True):
        head.set_weights([np.zeros(head.kernel.shape), np.broadcast_to(bias, head.bias.shape)])
    return agent


def step(agent):
    return {key: float(value) for key, value in agent.train_step(BATCH).items()}


def random_batches(count, size):
    rng = np.random.default_rng(0)
    now, action, after = rng.uniform(-1, 1, (3, count, size, 1)).astype(np.float32)
    discount = np.full((count, size), 0.9, np.float32)
    return Batch(
        {"observation": now},
        action,
        (now * action)[..., 0],
        discount,
        {"observation": after},
        np.ones_like(discount),
    )


def test_ddpg():
    agent = linear(DDPG, [2], [5], actor=np.arctanh(0.5), action_penalty=2, tau=0.5)
    logs = step(agent)
    assert logs["critic_loss"] == pytest.approx(((2 - 5.5) ** 2 + (2 - 1) ** 2) / 2)
    # The gradient is (2 - 5.5) + (2 - 1), so the critic moves to 2.25, and its target halfway.
    assert logs["actor_loss"] == pytest.approx(-2.25 + 2 * 0.5**2)
    assert float(agent.target_critics.heads[0].bias[0]) == pytest.approx((5 + 2.25) / 2)
    actor = np.arctanh(0.5) - 0.1 * 2 * 2 * 0.5 * (1 - 0.5**2)
    assert float(agent.policy.actor.steps[-1].bias[0]) == pytest.approx(actor)
    assert float(agent.target_actor.steps[-1].bias[0]) == pytest.approx(actor / 2)


@pytest.mark.parametrize(("actor", "excess"), [(20, 17), (-5, -2), (2.9, 0)])
def test_the_saturation_penalty_pulls_back_only_where_tanh_is_flat(actor, excess):
    agent = linear(DDPG, [2], [5], actor=actor, saturation_penalty=0.5)
    assert step(agent)["actor_loss"] == pytest.approx(-2.25 + 0.5 * excess**2)
    assert float(agent.policy.actor.steps[-1].bias[0]) == pytest.approx(actor - 0.1 * excess)


@pytest.mark.parametrize("agent_class", [DDPG, TD3, SAC, TQC])
def test_imitation_pulls_the_actor_towards_the_replayed_actions(agent_class):
    def after(taken):
        agent = agent_class(UNIT, UNIT, seed=0, hidden_units=(), imitation_weight=3)
        ours = tf.constant([[0.5], [0.0]])
        cost = float(agent.action_cost(ours, tf.fill((2, 1), taken)))
        assert cost == pytest.approx(3 * ((0.5 - taken) ** 2 + taken**2) / 2)
        agent.compile(keras.optimizers.SGD(0.1))
        agent.update_actor(BATCH._replace(action=tf.fill((64, 1), taken)), blank(64))
        return float(agent.policy.best_action(tf.zeros((1, 1)))[0, 0])

    assert after(-0.8) < -0.1 < 0.1 < after(0.8)


def test_td3_bootstraps_from_the_lesser_critic():
    logs = step(linear(TD3, [2, 3], [8, 5]))
    assert logs["critic_loss"] == pytest.approx((3.5**2 + 1**2 + 2.5**2 + 2**2) / 4)
    assert logs["actor_loss"] == pytest.approx(-2.125)  # The first critic, after its update.


def test_td3_clips_its_target_noise_and_delays_its_actor():
    agent = linear(TD3, [2, 3], [8, 5], actor=1, target_noise_std=9, action_penalty=1)
    assert np.abs(agent.target_action(tf.zeros((99, 1)))).max() == 0.5
    agent.updater.train_on_batches(random_batches(5, 4))
    assert [int(one.iterations) for one in agent.optimizer.optimizers] == [5, 3]


def log_probs(agent, stream):
    """log N(u) - log(1 - tanh(u)^2), for the draws of a standard normal actor."""
    action = agent.policy.distribution(tf.zeros((2, 1))).sample(agent.step_seed(stream))[0][:, 0]
    return -(np.arctanh(action) ** 2 + np.log(2 * np.pi)) / 2 - np.log(1 - np.square(action))


def test_sac_masks_the_entropy_bonus_too():
    agent = linear(SAC, [2, 2], [8, 5], temperature=0.5)
    target, own = 1 + 0.9 * (5 - 0.5 * log_probs(agent, 0)[0]), log_probs(agent, 1)
    np.testing.assert_allclose(agent.targets(BATCH, blank(2)), [[target], [1]], rtol=1e-5)
    logs, critic = step(agent), 2 - 0.1 * ((2 - target) + (2 - 1)) / 2
    assert logs["critic_loss"] == pytest.approx(((2 - target) ** 2 + 1) / 2, rel=1e-5)
    assert logs["actor_loss"] == pytest.approx(0.5 * own.mean() - critic, rel=1e-5)
    assert (logs["temperature"], len(agent.optimizer.optimizers)) == (0.5, 2)


def test_averaged_critics_serve_multi_step_returns_until_an_episode_terminates(tmp_path):
    agent = linear(SAC, [2, 2], [8, 5], temperature=0, average_critics=True)
    batch = BATCH._replace(discount=tf.constant([0.9, 0.81]))
    agent.observe_rewards(np.ones(2), terminates=False)
    np.testing.assert_allclose(agent.targets(batch, blank(2)), [[5.5], [1 + 0.81 * 6.5]])
    agent.observe_rewards(np.ones(2), terminates=True)
    agent.observe_rewards(np.ones(2), terminates=False)
    agent.save(tmp_path / "agent.keras")
    for one in (agent, keras.saving.load_model(tmp_path / "agent.keras")):
        np.testing.assert_allclose(one.targets(batch, blank(2)), [[5.5], [1 + 0.81 * 5]])


@pytest.mark.parametrize("target_entropy", [-3, 3])
def test_sac_moves_its_temperature_towards_the_target_entropy(target_entropy):
    agent = linear(SAC, [2, 2], [8, 5], target_entropy=target_entropy)
    entropy = -log_probs(agent, 1).mean()
    assert step(agent)["entropy"] == pytest.approx(entropy, rel=1e-4)
    assert float(agent.log_temperature) == pytest.approx(0.1 * (target_entropy - entropy), rel=1e-4)


def test_the_target_entropy_is_by_default_in_proportion_to_the_action_s_dimension():
    agent = SAC(UNIT, Box(-1, 1, (3,)), seed=0, hidden_units=(), entropy_per_dimension=-0.5)
    agent.compile(keras.optimizers.SGD(0.1))
    entropy = float(agent.train_step(BATCH._replace(action=tf.zeros((2, 3))))["entropy"])
    assert float(agent.log_temperature) == pytest.approx(0.1 * (-1.5 - entropy), rel=1e-4)


def test_tqc():
    shape = {"num_critics": 2, "num_quantiles": 2, "dropped_quantiles": 1}
    agent = linear(TQC, [[1, 1], [1, 1]], [[5, 20], [10, 30]], temperature=0, **shape)
    np.testing.assert_allclose(agent.targets(BATCH, blank(2)), [[5.5, 10], [1, 1]])
    # Huber losses 4 and 8.5 at a mean level of 1/2 in one row, and none in the other.
    assert step(agent)["critic_loss"] == pytest.approx((4 + 8.5) / 2 * 0.5 / 2)


@pytest.mark.parametrize(("next_value", "target"), [(50, 10), (-50, 0), (5, 5.5)])
def test_targets_are_clipped_to_what_the_rewards_allow(next_value, target):
    agent = linear(DDPG, [0], [next_value], clip_targets=True)
    agent.rewards.update(np.float32([0, 1]), False, Replicas())
    assert float(agent.targets(BATCH, blank(2))[0, 0]) == pytest.approx(target)


@pytest.mark.parametrize("agent_class", [DDPG, TD3])
def test_priorities_weigh_the_loss_and_get_each_rows_error(agent_class):
    count = 1 if agent_class is DDPG else 2
    agent = linear(agent_class, [2] * count, [5] * count, prioritized=True)
    logs = agent.train_step(BATCH._replace(weight=tf.constant([0.5, 1.0])))
    assert float(logs["critic_loss"]) == pytest.approx((0.5 * 3.5**2 + 1) / 2)
    np.testing.assert_allclose(logs["errors"], [3.5, 1])


def test_gradient_clipping():
    agent = linear(DDPG, [2], [5], max_grad_norm=0.01)
    step(agent)
    assert float(agent.critics.heads[0].bias[0]) == pytest.approx(2 + 0.1 * 0.01)


def test_weight_decay_shrinks_kernels_and_not_biases():
    agent = linear(DDPG, [2], [5], weight_decay=0.5)
    agent.critics.heads[0].kernel.assign(np.ones((2, 1)))  # Its inputs are 0: it has no gradient.
    step(agent)
    np.testing.assert_allclose(agent.critics.heads[0].kernel, 1 - 0.1 * 0.5)
    assert float(agent.critics.heads[0].bias[0]) == pytest.approx(2.25)


def test_twice_the_batch_gives_the_same_step():
    batch, results = random_batches(1, 8), []
    for copies in (1, 2):
        agent = DDPG(UNIT, UNIT, seed=0, hidden_units=(8,), action_penalty=1)
        agent.compile(keras.optimizers.SGD(1.0), run_eagerly=True)
        agent.updater.train_on_batches(
            tf.nest.map_structure(lambda x, n=copies: x.repeat(n, 1), batch)
        )
        results.append(np.concatenate([w.ravel() for w in agent.get_weights()]))
    np.testing.assert_allclose(*results, atol=1e-6)


@pytest.mark.parametrize("agent_class", [DDPG, TD3, SAC, TQC])
def test_k_fused_steps_equal_k_single_steps(agent_class):
    batches, results = random_batches(4, 8), []
    for size in (4, 1):
        agent = agent_class(UNIT, UNIT, seed=0, hidden_units=(8,))
        agent.compile(jit_compile=False)
        for k in range(0, 4, size):
            rows = slice(k, k + size)
            agent.updater.train_on_batches(tf.nest.map_structure(lambda x, r=rows: x[r], batches))
        assert agent.updates == 4
        results.append(np.concatenate([w.ravel() for w in agent.get_weights()]))
    np.testing.assert_allclose(*results, atol=1e-6)


def test_a_hard_sync_copies_moving_statistics():
    agent = DDPG(UNIT, UNIT, seed=0, hidden_units=(8,), normalization="batch")
    agent.updater.train_on_batches(random_batches(3, 8))
    source, target = (one.torsos[0].steps[1] for one in (agent.critics, agent.target_critics))
    assert not np.allclose(source.moving_variance, target.moving_variance)
    polyak_update(agent.target_critics, agent.critics, 1.0)
    np.testing.assert_array_equal(source.moving_variance, target.moving_variance)
    np.testing.assert_array_equal(source.moving_mean, target.moving_mean)


def test_a_subclass_may_branch_on_tensors_in_train_step():
    class Capped(DDPG):
        def train_step(self, batch):
            logs = super().train_step(batch)
            loss = logs["loss"]
            if loss > -1e9:
                loss = tf.constant(7.0)
            return logs | {"loss": loss}

    assert (
        Capped(UNIT, UNIT, hidden_units=()).updater.train_on_batches(random_batches(2, 4))[0][
            "loss"
        ]
        == 7
    )
