"""Returns, distributions and the policy-gradient updates, against numbers worked by hand."""

import dataclasses
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from helpers import fit, small
from hypothesis import given
from hypothesis import strategies as st
from probes import UNIT, Aim, Counter, Sampler, collect, same_weights

from tfrl.agents import A2C, A3C, PPO, REINFORCE, TRPO, VPG, OptionCritic
from tfrl.envs.actions import ActionLayout
from tfrl.memory.rollouts import Rollout, lambda_returns, n_step_returns
from tfrl.networks.distributions import ActionDistribution
from tfrl.ops import losses
from tfrl.ops.trust_region import conjugate_gradient, line_search

TWO, LOG_2 = spaces.Discrete(2), np.log(2)


@pytest.mark.parametrize(("terminates", "last"), [(False, 5.5), (True, 1)])
def test_gae_discounts_the_next_value_in_every_step(terminates, last):
    rows, values = collect(Counter(3, terminates), 3)[0], np.array([2.0, 3, 4])
    errors = np.array([1 + 0.9 * 3, 1 + 0.9 * 4, last]) - values
    expected = [errors @ 0.45 ** np.arange(3), errors[1] + 0.45 * errors[2], errors[2]]
    returns = functools.partial(lambda_returns, rows, np.array([3.0, 4, 5]), 0.9)
    np.testing.assert_allclose(returns(0.5) - values, expected)
    assert returns(1.0)[0] == pytest.approx(1 + 0.9 + 0.81 * last)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.integers(0, 99))
def test_returns_stay_in_their_episode_and_their_environment(lengths, seed):
    envs = (Counter(length, i % 2 == 0) for i, length in enumerate(lengths))
    rows, rng = collect(lambda: next(envs), 12, len(lengths))[0], np.random.default_rng(seed)
    rows.reward, next_value, noise = rng.normal(size=(3, len(rows)))
    is_first = (rows.env == 0) & (np.arange(len(rows)) < lengths[0] * len(lengths))
    changed = dataclasses.replace(rows, reward=rows.reward + noise * ~is_first)
    for function, setting in [(lambda_returns, 0.7), (n_step_returns, 3)]:
        before, after = (function(x, next_value, 0.9, setting) for x in (rows, changed))
        np.testing.assert_array_equal(before[is_first], after[is_first])
    for weight, n in [(0, 1), (1, 12)]:
        np.testing.assert_allclose(
            lambda_returns(rows, next_value, 0.9, weight), n_step_returns(rows, next_value, 0.9, n)
        )


def test_three_steps_in_a_truncated_episode_of_two():
    returns = n_step_returns(collect(Counter(2), 4)[0], np.full((4, 2), 5.0), 0.9, 3)
    np.testing.assert_allclose(returns[:, 1], [5.95, 5.5, 5.95, 5.5])


def test_a_distribution_over_every_kind_of_action():
    parts = [spaces.Box(-1, 1, (1,)), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(1)]
    layout = ActionLayout(spaces.Tuple(parts))
    outputs = np.float32([[0.5, *np.log([0.25, 0.75, 0.5, 0.3, 0.2, 4])]])
    ours = ActionDistribution(layout, tf.repeat(outputs, 9000, 0), tf.math.log([2.0]))
    np.testing.assert_array_equal(ours.mode()[0], [0.5, 1, 0, 1])
    density = np.exp(-0.5) / (2 * np.sqrt(2 * np.pi)) * 0.25 * 0.2 * 0.8
    assert float(ours.log_prob(tf.constant([[2.5, 0, 2, 1]]))[0]) == pytest.approx(np.log(density))
    chances = np.array([0.25, 0.75, 0.5, 0.3, 0.2, 0.8, 0.2])
    entropy = np.log(2 * np.sqrt(2 * np.pi * np.e)) - chances @ np.log(chances)
    assert float(ours.entropy()[0]) == pytest.approx(entropy)
    uniform = ActionDistribution(layout, tf.zeros((1, 7)), tf.math.log([2.0]))
    divergence = 0.5**2 / 8 + chances @ np.log(chances) + np.log(2 * 3 * 2)
    assert float(ours.kl_divergence(uniform)[0]) == pytest.approx(divergence, rel=1e-5)
    drawn = ours.sample(tf.constant([1, 2])).numpy()
    np.testing.assert_allclose(drawn.mean(0), [0.5, 0.75, 0.7, 0.8], atol=0.06)
    np.testing.assert_allclose(np.corrcoef(drawn.T), np.eye(4), atol=0.05)


@pytest.mark.parametrize(
    "loss",
    [
        losses.policy_gradient,
        losses.huber,
        losses.weighted_mean,
        functools.partial(losses.clipped_surrogate, clip=0.2),
    ],
)
def test_a_column_against_a_row_is_an_error_while_tracing(loss):
    with pytest.raises(ValueError, match=r"shape \[B=4\]"):
        tf.function(loss, autograph=False)(tf.ones(4), tf.ones((4, 1)))


def even(agent_class, **settings):
    """Both actions are equally likely, any critic says 2, and SGD(0.1) trains it."""
    agent = agent_class(UNIT, TWO, seed=0, hidden_units=(), max_grad_norm=None, **settings)
    agent.compile(keras.optimizers.SGD(0.1))
    if hasattr(agent, "critic"):
        agent.critic.steps[-1].bias.assign([2])
    return agent


def rollout(old_chances=(0.5, 0.5), previous=(0, 0), option=(0, 0)):
    """Action 0 had advantage 3 and return 5; action 1 had -1 and 1."""
    old = {"advantage": tf.constant([3.0, -1]), "log_prob": tf.math.log(old_chances)}
    states = ({"option": tf.constant(x, tf.int64)} for x in (previous, option))
    observation, action = {"observation": tf.zeros((2, 1))}, tf.constant([[0.0], [1]])
    return Rollout(observation, action, *states, tf.constant([5.0, 1]), old, tf.ones(2))


def step(agent, *arguments):
    return {key: float(value) for key, value in agent.train_step(rollout(*arguments)).items()}


@pytest.mark.parametrize("agent_class", [REINFORCE, VPG, A2C, A3C])
def test_the_policy_gradient_and_its_entropy_bonus(agent_class):
    agent = even(agent_class, entropy_bonus=0.25)
    assert step(agent)["actor_loss"] == pytest.approx((3 - 1) / 2 * LOG_2 - 0.25 * LOG_2)
    np.testing.assert_allclose(agent.policy.actor.steps[-1].bias, [0.1, -0.1], rtol=1e-6)


def test_the_critic_of_a2c_takes_one_weighted_step_and_that_of_vpg_several():
    a2c, vpg = even(A2C, entropy_bonus=0, critic_weight=0.25), even(VPG, critic_epochs=2)
    assert step(a2c)["loss"] == pytest.approx(LOG_2 + 0.25 * (3**2 + 1**2) / 2)
    assert float(a2c.critic.steps[-1].bias[0]) == pytest.approx(2 + 0.1 * 0.25 * 2)
    assert step(vpg)["critic_loss"] == pytest.approx((5 + (2.8**2 + 1.2**2) / 2) / 2)
    assert float(vpg.critic.steps[-1].bias[0]) == pytest.approx(2.2 + 0.1 * 2 * 0.8)


@pytest.mark.parametrize(
    ("old_chances", "loss", "moves"),
    [((0.25, 1.0), -(1.2 * 3 - 0.8) / 2, False), ((1.0, 0.25), -(0.5 * 3 - 2) / 2, True)],
)
def test_ppo_clips_only_a_ratio_that_has_moved_the_right_way(old_chances, loss, moves):
    agent = even(PPO)
    logs = step(agent, old_chances)
    assert (logs["actor_loss"], logs["clip_fraction"]) == pytest.approx((loss, 1))
    assert logs["kl"] == pytest.approx(((2 - 1 - LOG_2) + (0.5 - 1 + LOG_2)) / 2)
    assert np.any(agent.policy.actor.steps[-1].bias) == moves


def test_trpo_takes_the_natural_step_to_the_bound():
    """With logits (x, -x), the Fisher information is 1 and the divergence is log cosh x."""
    agent = even(TRPO, max_kl=0.02, cg_damping=0)
    logs = step(agent)
    np.testing.assert_allclose(agent.policy.actor.steps[-1].bias, [0.2, -0.2], rtol=1e-4)
    assert (logs["kl"], logs["step_fraction"]) == pytest.approx((np.log(np.cosh(0.2)), 1), 1e-3)


def test_trpo_leaves_the_policy_alone_when_no_step_helps():
    agent, batch = even(TRPO), rollout()
    logs = agent.train_step(batch._replace(old=batch.old | {"advantage": tf.zeros(2)}))
    assert (logs["step_fraction"], logs["kl"]) == (0, 0)
    assert not np.any(agent.policy.actor.steps[-1].bias)


@pytest.mark.filterwarnings("ignore:.*at their bounds")
@pytest.mark.parametrize("max_kl", [0.01, 0.5])
def test_no_update_of_trpo_passes_its_bound(max_kl):
    """The divergence is worked out here, from the means and deviations before and after."""
    agent = small(Aim, TRPO, max_kl=max_kl, collect_steps=64, normalize_observations=False)
    env, seen, divergences = Aim(), [], []
    env.step = lambda action, step=env.step: seen.append(env.x) or step(action)

    def gaussians(weights):
        now = agent.policy.get_weights()
        agent.policy.set_weights(weights)
        result = agent.policy.actor(np.array(seen[-64:])).numpy(), np.exp(agent.policy.log_std)
        agent.policy.set_weights(now)
        return result

    for _ in range(8):
        before = agent.policy.get_weights()
        logged = fit(agent, env, steps_per_epoch=64)["kl"][0]
        (m0, s0), (m1, s1) = gaussians(before), gaussians(agent.policy.get_weights())
        rows = np.log(s1 / s0) + (s0**2 + (m0 - m1) ** 2) / (2 * s1**2) - 0.5
        divergences.append(rows.sum(1).mean())
        assert logged == pytest.approx(divergences[-1], abs=1e-5)
    assert max_kl / 2 < max(divergences) <= max_kl + 1e-6


def test_conjugate_gradient_and_the_line_search():
    matrix = tf.constant([[4.0, 1], [1, 3]])
    solution = conjugate_gradient(lambda v: tf.linalg.matvec(matrix, v), tf.constant([1.0, 2]), 9)
    np.testing.assert_allclose(solution, [1 / 11, 7 / 11], rtol=1e-5)
    assert [line_search(lambda x: x < 0.3, 0.5, steps) for steps in (2, 3)] == [0, 0.25]


def options():
    agent = even(OptionCritic, num_options=2, option_epsilon=0.5, entropy_bonus=0)
    agent.policy.option_values.steps[-1].bias.assign([2, 6])
    agent.policy.actor.steps[-1].bias.assign([0, 0, np.log(3), 0, 0, -np.log(3)])  # End: 3/4, 1/4.
    return agent


def test_option_critic():
    agent, batch = options(), rollout(option=(0, 1))
    assessed = agent.old_outputs(
        batch.observation, batch.action, batch.observation, batch.next_state
    )
    np.testing.assert_allclose(assessed["value"], [2, 6])
    np.testing.assert_allclose(assessed["next_value"], [0.25 * 2 + 0.75 * 6, 6])
    logs = step(agent, (0.5, 0.5), (0, -1), (0, 1))
    assert (logs["actor_loss"], logs["critic_loss"]) == pytest.approx((LOG_2, (9 + 25) / 2))
    lead = 2 - (6 + 4) / 2 + 0.01  # Only the first row had an option that could end.
    assert logs["termination_loss"] == pytest.approx(0.75 * lead / 2)
    ending = np.log(3) - 0.1 * 0.75 * 0.25 * lead / 2
    assert float(agent.policy.actor.steps[-1].bias[2]) == pytest.approx(ending)


def test_an_option_is_kept_until_it_ends():
    agent = options()
    agent.policy.option_values.steps[-1].bias.assign([6, 2])
    assert agent.step(np.zeros((2, 1)), {"option": [1, -1]})[1]["option"].tolist() == [1, 0]
    agent.updater.advance_schedules()
    _, state = agent.step(np.zeros((4000, 1)), {"option": np.ones(4000)}, deterministic=False)
    assert np.mean(state["option"] == 0) == pytest.approx(0.25 * 0.75, abs=0.02)


def test_a_rollout_of_65_in_batches_of_64_is_finite():
    history = fit(small(Aim, PPO, collect_steps=65, batch_size=64), steps_per_epoch=130)
    assert history["updates"] == [2 * 2 * 2]
    assert np.isfinite([history[key] for key in PPO.log_keys]).all()


def test_padding_changes_no_mean():
    agent = small(Counter, A2C, normalize_rewards=False, gamma=0, collect_steps=10)
    agent.compile(keras.optimizers.SGD(0.0), jit_compile=False)
    agent.critic.set_weights([0 * weight for weight in agent.critic.get_weights()])
    env = SyncVectorEnv([lambda: Counter(2, reward=3), lambda: Counter(5, reward=3)])
    assert fit(agent, env, steps_per_epoch=200)["critic_loss"] == pytest.approx([9])
    assert list(agent.updater.steps.graphs) == [(1, 12)]  # For rollouts of 10 or 11 steps.


def test_a_partial_rollout_carries_over():
    whole, split = (small(Aim, PPO) for _ in range(2))
    fit(whole, steps_per_epoch=42)
    for _ in range(6):
        fit(split, steps_per_epoch=7)
    assert same_weights(whole, split)
    live, env = small(Counter, A2C), Counter(100)
    assert [fit(live, env, steps=4)["updates"][0] for _ in range(5)] == [0, 0, 1, 1, 2]


def test_ppo_stops_its_passes_at_the_target_divergence():
    settings = {"update_epochs": 9, "learning_rate": 0.1, "batch_size": 10}
    runs = [fit(small(Aim, PPO, target_kl=kl, **settings), steps=10) for kl in (None, 1e-4)]
    assert [run["updates"] for run in runs] == [[9], [2]]


def test_reinforce_waits_for_whole_episodes():
    env = Counter(25)
    history = fit(small(env, REINFORCE), env, epochs=5, steps_per_epoch=10)
    assert history["updates"] == [0, 0, 1, 1, 2]


def test_normalised_rewards_leave_values_in_the_environments_units():
    env = functools.partial(Counter, 1, True, 5000.0)
    agent = small(env, A2C, learning_rate=0.05, clip_rewards=False)
    assert fit(agent, env, steps_per_epoch=1500)["episode_return"] == [5000]
    assert agent.predict_value([[0.0]]) == pytest.approx([5000], rel=0.02)


def test_a_schedule_reaches_the_compiled_step():
    env = Sampler(UNIT, TWO)
    bonus = {"start": 1000, "end": 0, "steps": 40}
    agent = small(env, A2C, entropy_bonus=bonus, learning_rate=1e-9)
    history = fit(agent, env, epochs=5, steps_per_epoch=10)
    expected = -LOG_2 * np.array([750, 500, 250, 0, 0])
    np.testing.assert_allclose(history["actor_loss"], expected, atol=0.5)
