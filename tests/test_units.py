"""The units of rewards, observations and actions do not change what is learned."""

import functools

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import known
from hypothesis import given
from hypothesis import strategies as st
from probes import UNIT, Counter, Sampler

from tfrl.agents import C51, DQN, PPO, QRDQN, SAC, TD3, TQC, OptionCritic
from tfrl.distribute.replicas import Replicas
from tfrl.networks.normalizers import RunningNormalizer, vector_floor
from tfrl.networks.statistics import RewardScale

QUICK = {"seed": 0, "hidden_units": [32, 32], "warmup_steps": 100, "batch_size": 64, "xla": False}
QUICK |= {"learning_rate": 3e-3, "collect_steps": 50, "num_envs": 1}


def trained(agent_class, env, steps, **settings):
    agent = agent_class.for_env(env, **known(agent_class, QUICK) | settings)
    agent.fit(env, steps=steps, validation_episodes=0, verbose=0)
    return agent


class Track(gym.Env):
    """Episodes of three steps, in which the best action follows x, in any units."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, is_discrete, reward=1.0, scale=1.0, shift=0.0, reach=1.0):
        self.reward, self.scale, self.shift, self.reach = reward, scale, shift, reach
        box = spaces.Box(np.float32([reach]), np.float32([3 * reach]))
        self.action_space = spaces.Discrete(3) if is_discrete else box

    def seen(self, x):
        return np.float32([self.scale * (x + self.shift)])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.x = 0, self.np_random.uniform(-0.8, 0.8)
        return self.seen(self.x), {}

    def position(self, action):
        return action[..., 0] / self.reach - 2 if self.action_space.shape else action - 1

    def step(self, action):
        reward = -self.reward * float(self.position(action) - self.x) ** 2
        self.time, self.x = self.time + 1, self.np_random.uniform(-0.8, 0.8)
        return self.seen(self.x), reward, self.time == 3, False, {}


@pytest.mark.parametrize("agent_class", [SAC, TD3, DQN])
def test_other_units_give_the_same_policy_and_values(agent_class):
    x, results = np.array([-0.7, 0.0, 0.7]), []
    for units in [
        {},
        {"reward": 1e-6, "scale": 1e-11, "shift": 30, "reach": 1e4},
        {"reward": 1e6, "scale": 1e7, "shift": -5, "reach": 1e-3},
    ]:
        make = functools.partial(Track, agent_class is DQN, **units)
        agent, env = trained(agent_class, make, 900, n_step=1, optimizer="adam"), make()
        seen = [env.seen(one) for one in x]
        results.append([env.position(agent.predict(seen)), agent.predict_value(seen) / env.reward])
        assert results[-1][0] == pytest.approx(x.round() if agent_class is DQN else x, abs=0.2)
    np.testing.assert_allclose(results[1:], [results[0]] * 2, atol=0.1)


def test_the_default_optimizer_learns_the_right_policy_in_other_units():
    """SOAP magnifies rounding as another seed would, so only Adam's runs can be compared."""
    make = functools.partial(Track, False, reward=1e-6, scale=1e7, shift=-5, reach=1e4)
    agent, env, x = trained(SAC, make, 900), make(), np.array([-0.7, 0.0, 0.7])
    assert agent.hyperparameters.critic_optimizer == "soap"
    assert env.position(agent.predict([env.seen(one) for one in x])) == pytest.approx(x, abs=0.2)


class Switches(Track):
    """The best action turns the first switch on for x > 0, and the second for x < 0."""

    def __init__(self, actions, **units):
        super().__init__(True, **units)
        self.action_space = actions

    def position(self, action):
        return (action[..., 0] - float(action[..., 1])) / 2


@pytest.mark.parametrize("actions", [spaces.MultiDiscrete([2, 2]), spaces.MultiBinary(2)])
def test_ppo_learns_alike_in_other_units_from_its_first_rollout(actions):
    x, values = np.array([-0.6, 0.6]), []
    for units in [{}, {"reward": 1e-6, "scale": 1e-11, "shift": 30}, {"reward": 1e6, "scale": 1e7}]:
        make = functools.partial(Switches, actions, **units)
        agent, env = trained(PPO, make, 200, collect_steps=200), make()
        seen = [env.seen(one) for one in x]
        values.append(agent.predict_value(seen) / env.reward)
        agent.fit(make, steps=1000, validation_episodes=0, verbose=0)
        assert agent.predict(seen).tolist() == [[0, 1], [1, 0]]
    np.testing.assert_allclose(values[1:], [values[0]] * 2, atol=0.03)


def test_a_wrapped_task_with_a_preset_has_its_rewards_scaled():
    env = gym.wrappers.TransformReward(gym.make("Pendulum-v1"), lambda reward: 1e6 * reward)
    settings = SAC.for_env(env).hyperparameters
    assert (settings.scale_rewards, settings.gamma) == (True, 0.98)


class LateEndings(gym.Env):
    """Steps cost about 1. From step 300 on, the fifth pays 100 for action 1, and else -100."""

    observation_space, action_space = spaces.Discrete(6), spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time, self.steps = self.time + 1, self.steps + 1
        if self.time == 5 and self.steps > 300:
            return 5, 200.0 * action - 100, True, False, {}
        return self.time, -1 - 1e-4 * action, False, self.time == 5, {}


@pytest.mark.parametrize("agent_class", [DQN, QRDQN])
def test_the_units_follow_larger_rewards_that_come_late(agent_class):
    settings = {"gamma": 0.9, "buffer_size": 500, "target_period": 10, "n_step": 1}
    agent = trained(agent_class, LateEndings, 2000, **settings)
    assert agent.act(4) == 1
    first = 100 * 0.9**4 - sum(0.9**k for k in range(4))
    assert agent.predict_value([0, 4]) == pytest.approx([first, 100], abs=6)


@pytest.mark.parametrize(
    ("agent_class", "settings"),
    [(DQN, {"dueling": True}), (QRDQN, {"noisy": True}), (TD3, {}), (TQC, {"temperature": 0})],
)
def test_a_change_of_units_keeps_the_values(agent_class, settings):
    env = Track(is_discrete=issubclass(agent_class, DQN))
    agent = agent_class.for_env(env, seed=0, hidden_units=[8], gamma=0.9, **settings)
    agent.observe_rewards(np.float32([5, 7]), terminates=False)
    before = agent.predict_value([[0.5], [-1.0]])
    agent.observe_rewards(np.float32([-30]), terminates=False)
    width = float(agent.rewards.scale) * agent.hyperparameters.reward_span
    assert (width, float(agent.rewards.offset)) == (37, 0)
    assert agent.predict_value([[0.5], [-1.0]]) == pytest.approx(before, abs=1e-4)
    pairs = [(agent.target, agent.policy)] if env.action_space.shape == () else agent.target_pairs()
    for target, source in pairs:
        assert all(map(np.array_equal, target.get_weights(), source.get_weights(), strict=True))


_REWARDS = st.lists(st.floats(-(2**20), 2**20, width=32).map(lambda x: round(x, 4)), min_size=1)


@given(st.lists(st.tuples(_REWARDS, st.booleans()), min_size=1, max_size=4))
def test_scaled_rewards_stay_small(draws):
    scale = RewardScale(0.5, True)
    for rewards, terminates in draws:
        scale.update(np.float32(rewards), terminates, Replicas())
        for discount in (0.5, 0.0)[: 1 + terminates]:
            assert np.abs(scale.reward(np.float32(rewards), discount)).max() <= 8.01


@pytest.mark.parametrize(("length", "gamma"), [(50, 0.9), (200, 0.975), (3000, 0.998)])
def test_long_episodes_raise_the_discount(length, gamma):
    env = functools.partial(Counter, length)
    settings = {"gamma": 0.9, "extend_horizon": True, "warmup_steps": length, "collect_steps": 10}
    agent = trained(TD3, env, length + 10, **settings)
    (learner,) = agent._run.learners
    assert learner.memory.sample(1, 4).discount == pytest.approx(gamma**learner._settings.n_step)


@given(st.floats(-100, 100), st.floats(0, 0.99), st.floats(-50, 50))
def test_centring_changes_no_return(mean, discount, next_return):
    scale = RewardScale(0.99, True, centers=True)
    rewards, discounts = np.float32([[mean - 1, mean + 1]]), np.float32([[discount, 0]])
    scale.center(rewards, discounts, Replicas())
    scale.update(rewards, True, Replicas())
    centred = scale.reward(rewards, discounts)
    assert np.mean(centred) == pytest.approx(0, abs=1e-4)
    target = scale.to_return(centred + discounts * scale.to_value(next_return))
    np.testing.assert_allclose(target, rewards + discounts * next_return, atol=1e-3)


def test_with_centring_a_long_horizon_s_value_is_right_at_once():
    env = functools.partial(Counter, 1000, reward=3.0)
    agent = trained(TD3, env, 200, gamma=0.998, center_rewards=True)
    assert agent.predict_value([[50.0]]) == pytest.approx([3 / 0.002], rel=0.01)


def test_a_discount_that_is_asked_for_is_kept():
    assert not C51.for_env(Track(True), gamma=0.5).hyperparameters.extend_horizon


def test_an_input_that_never_varied_has_no_effect_and_rare_values_stay_apart():
    data = np.zeros((1000, 3), np.float32)
    data[:, 0], data[0, 1], data[1, 1] = 0.1, 1, 2
    normalizer = RunningNormalizer(3, vector_floor(1e-8), 10.0, log_tails=True)
    normalizer.update(tf.constant(data), Replicas())
    scores = (np.array([1, 2]) - data[:, 1].mean()) / data[:, 1].std()
    expected = [[0, 10 + np.log1p(score - 10), 0] for score in scores]
    found = normalizer(np.float32([[0.2, 1, 1e-7], [0.1, 2, 50]]))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("agent_class", [PPO, OptionCritic])
def test_exploring_starts_inside_a_single_bound(agent_class):
    low, high = np.float32([50, -np.inf, -np.inf, -3]), np.float32([np.inf, -20, np.inf, np.inf])
    env = Sampler(UNIT, spaces.Tuple([spaces.Discrete(2), spaces.Box(low, high)]))
    agent = agent_class.for_env(env, seed=0, initial_std=0.5)
    drawn = agent.predict(np.zeros((400, 1)), deterministic=False)[1]
    assert drawn.mean(0) == pytest.approx([51, -21, 0, 0], abs=0.1)
    assert drawn.std(0) == pytest.approx(0.5, abs=0.07)
