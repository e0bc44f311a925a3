"""Probe environments, in which what should be learned is known."""

import functools

import keras
import numpy as np
import pytest
from gymnasium import spaces
from helpers import known, serves
from probes import UNIT, Aim, Bits, Constant, Point, Quiz, Sampler, Side, image

from tfrl import TfrlWarning
from tfrl.agents import DDPG, DQN, PPO, QRDQN, REINFORCE, SAC, TD3

QUICK = {
    "seed": 0,
    "hidden_units": (32, 32),
    "learning_rate": 3e-3,
    "tau": 0.1,
    "batch_size": 64,
    "warmup_steps": 100,
    "collect_steps": 50,
}


def trained(agent, env, steps):
    agent.fit(env, steps=steps, validation_episodes=0, verbose=0)
    return agent


def test_values_under_both_endings_and_best_actions_after_a_reload(agent_class, tmp_path):
    env = functools.partial(Quiz, is_discrete=serves(agent_class) != "bounded Box")
    extra = {"gamma": 0.5, "temperature": 0.01, "target_period": 1, "update_epochs": 4}
    extra |= {"noise_std": 0.5, "policy_delay": 1}
    if serves(agent_class) == "bounded Box":  # With ReLU, a critic peaks only at one of its kinks.
        extra["activation"] = "silu"
    agent = agent_class.for_env(env, **known(agent_class, QUICK | extra))
    agent.save(tmp_path / "agent.keras")
    agent = keras.saving.load_model(tmp_path / "agent.keras")
    trained(agent, env, 2500 if "buffer_size" in agent.Hyperparameters.model_fields else 8000)
    best = [-1, 1] if env().action_space.shape == () else [-0.5, 0.5]
    assert agent.predict([2, 3]).ravel() == pytest.approx(best, abs=0.15)
    if agent_class is not REINFORCE:
        assert agent.predict_value([0, 1]) == pytest.approx([1, 2], abs=0.12)


def test_each_kind_of_action_is_learned():
    actions = spaces.Dict(
        a=spaces.Box(0, 2, (1,)), b=spaces.MultiDiscrete([3, 2]), c=spaces.MultiBinary(2)
    )

    class Combination(Sampler):
        def step(self, action):
            reward = (
                -abs(action["a"][0] - 1.5) + sum(action["b"] == [1, 0]) + sum(action["c"] == [0, 1])
            )
            return self.observation_space.sample(), reward, True, False, {}

    env = functools.partial(Combination, UNIT, actions)
    action = trained(PPO.for_env(env, seed=0), env, 5000).act([0.0])
    assert action["a"] == pytest.approx([1.5], abs=0.15)
    assert (action["b"].tolist(), action["c"].tolist()) == ([1, 0], [0, 1])


def test_the_value_of_sac_holds_its_entropy_bonus():
    """Actions change nothing, so the best policy is uniform on [-1, 1], with entropy log 2."""
    env = Constant(terminates=False)
    agent = trained(SAC.for_env(env, gamma=0.5, temperature=1, **QUICK), env, 1200)
    assert agent.predict_value([[0.0]]) == pytest.approx([(1 + np.log(2)) / 0.5], rel=0.04)


def check_aim(agent):
    x = np.float32([[-0.8], [0.0], [0.8]])
    assert np.abs((agent.predict(x) - ([0.5, -1] + x * [0.3, 2])) / [0.5, 4]).max() < 0.15


def test_an_agent_still_learns_after_many_saves(tmp_path):
    agent = SAC.for_env(Aim, **QUICK, prioritized=True, n_step=3)
    with pytest.raises(AssertionError):
        check_aim(agent)
    for _ in range(3):
        agent.save(tmp_path / "agent.keras")
        agent = keras.saving.load_model(tmp_path / "agent.keras")
    check_aim(trained(agent, Aim, 2000))


@pytest.mark.parametrize("settings", [{"normalization": "layer"}, {"normalization": "batch"}])
def test_options_still_learn(settings):
    check_aim(trained(TD3.for_env(Aim, **QUICK, **settings), Aim, 3000))


@pytest.mark.parametrize(
    ("agent_class", "task"),
    [
        (DDPG, {"unit": 1e-4, "rewards": (0, 1e-3), "shape": (1, 2)}),
        (DDPG, {"unit": 1e3, "origin": 1e5, "rewards": (500, 600)}),
        (DDPG, {"rewards": "dense", "unit": 50}),
        (SAC, {"rewards": (-1000, 0), "ends": True}),
    ],
)
def test_hindsight_needs_no_tuning(agent_class, task):
    env = functools.partial(Point, **task)
    agent = trained(agent_class.for_env(env, seed=0), env, 3000)
    assert agent.evaluate(env, episodes=50, seed=0)["success_rate"] >= 0.9


@pytest.mark.parametrize(
    ("agent_class", "settings", "learns"),
    [(DQN, {}, True), (QRDQN, {"prioritized": True}, True), (DQN, {"hindsight": None}, False)],
)
def test_bits_are_flipped_with_hindsight_and_not_without(agent_class, settings, learns):
    agent = trained(agent_class.for_env(Bits, seed=0, **settings), Bits, 5000)
    success = agent.evaluate(Bits, episodes=50, seed=0)["success_rate"]
    assert success >= 0.8 if learns else success < 0.3


@pytest.mark.parametrize(
    ("agent_class", "shape", "actions", "steps"),
    [
        (DDPG, (1, 8, 10), UNIT, 800),
        (SAC, (8, 10, 1), UNIT, 800),
        (DQN, (8, 10), spaces.Discrete(2), 800),
        (PPO, (8, 10, 1), spaces.Discrete(2), 1500),
    ],
)
def test_a_cnn_learns_a_pixel_task(agent_class, shape, actions, steps):
    env = functools.partial(Side, image(*shape), actions)
    settings = QUICK | {"learning_rate": 1e-3, "updates_per_step": 1, "collect_steps": 100}
    agent = trained(agent_class.for_env(env, **known(agent_class, settings)), env, steps)
    assert agent.evaluate(env, seed=0)["episode_return"] > 0.9  # A blind policy gets 0.5.


def test_saturated_actions_are_logged_and_warned_of_once():
    agent = DDPG.for_env(Sampler, **QUICK)  # The larger the action, the larger the reward.
    with pytest.warns(TfrlWarning, match="at their bounds.*action_penalty") as caught:
        history = agent.fit(Sampler, epochs=4, steps_per_epoch=300, verbose=0).history
    assert len(caught) == 1
    assert history["action_saturation"][-1] > 0.9
