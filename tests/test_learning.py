"""Probe environments, in which what should be learned is known."""

import functools

import keras
import numpy as np
import pytest
from gymnasium import spaces

from probes import UNIT, Aim, Constant, Point, Sampler
from tfrl import TfrlWarning
from tfrl.agents import DDPG, SAC, TD3, TQC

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


@pytest.mark.parametrize(("terminates", "value"), [(True, 1), (False, 1 / (1 - 0.8))])
def test_critics_learn_the_true_value(agent_class, terminates, value):
    extra = {"temperature": 0, "scale_rewards": True} if issubclass(agent_class, SAC) else {}
    env = Constant(terminates)
    agent = trained(agent_class.for_env(env, gamma=0.8, **QUICK, **extra), env, 1200)
    assert agent.predict_value([[0.0]]) == pytest.approx([value], rel=0.05)


def test_the_value_of_sac_holds_its_entropy_bonus():
    """Actions change nothing, so the best policy is uniform on [-1, 1], with entropy log 2."""
    env = Constant(terminates=False)
    agent = trained(SAC.for_env(env, gamma=0.5, temperature=1, **QUICK), env, 1200)
    assert agent.predict_value([[0.0]]) == pytest.approx([(1 + np.log(2)) / 0.5], rel=0.04)


def check_aim(agent):
    x = np.float32([[-0.8], [0.0], [0.8]])
    assert np.abs((agent.predict(x) - ([0.5, -1] + x * [0.3, 2])) / [0.5, 4]).max() < 0.15


def test_actors_find_the_best_action_also_after_many_saves(agent_class, tmp_path):
    agent = agent_class.for_env(Aim, **QUICK)
    with pytest.raises(AssertionError):
        check_aim(agent)
    for _ in range(3):
        agent.save(tmp_path / "agent.keras")
        agent = keras.saving.load_model(tmp_path / "agent.keras")
    check_aim(trained(agent, Aim, 2000))


@pytest.mark.parametrize(
    "settings", [{"normalization": "layer"}, {"normalization": "batch"}, {"precision": "bfloat16"}]
)
def test_options_still_learn(settings):
    check_aim(trained(TD3.for_env(Aim, **QUICK, **settings), Aim, 3000))


@pytest.mark.parametrize(
    ("agent_class", "task"),
    [
        (DDPG, {}),
        (DDPG, {"unit": 1e-4, "rewards": (0, 1e-3), "shape": (1, 2)}),
        (DDPG, {"unit": 1e3, "origin": 1e5, "rewards": (500, 600)}),
        (DDPG, {"rewards": (0, 1), "ends": True}),
        (DDPG, {"rewards": "dense", "unit": 50}),
        (TD3, {"rewards": (-1000, 0)}),
        (SAC, {"rewards": (-1000, 0), "ends": True}),
        (TQC, {"rewards": (0, 1), "unit": 1e-3}),
    ],
)
def test_hindsight_needs_no_tuning(agent_class, task):
    env = functools.partial(Point, **task)
    agent = trained(agent_class.for_env(env, seed=0), env, 3000)
    assert agent.evaluate(env, episodes=50, seed=0)["success_rate"] >= 0.9


@pytest.mark.filterwarnings("ignore:.*at their bounds")
def test_without_hindsight_the_same_steps_are_too_few():
    agent = trained(DDPG.for_env(Point, seed=0, hindsight=None), Point, 3000)
    assert agent.evaluate(Point, episodes=50, seed=0)["success_rate"] < 0.7


def test_a_cnn_is_trained_with_the_agent():
    class Side(Aim):
        observation_space, action_space = spaces.Box(0, 255, (1, 8, 10), np.uint8), UNIT

        def reset(self, *, seed=None, options=None):
            self.side = np.sign(super().reset(seed=seed)[0][0])
            self.image = np.zeros((1, 8, 10), np.uint8)
            self.image[0, self.np_random.integers(8), 2 if self.side < 0 else 7] = 255
            return self.image, {}

        def step(self, action):
            return self.image, -(float(action[0] - self.side / 2) ** 2), True, False, {}

    agent = DDPG.for_env(Side, **QUICK | {"learning_rate": 1e-3}, updates_per_step=1)
    before = agent.policy.encoder.get_weights()[0]
    # The best that a blind policy can get is -0.25.
    assert trained(agent, Side, 800).evaluate(Side, seed=0)["episode_return"] > -0.05
    assert not np.allclose(before, agent.policy.encoder.get_weights()[0])


def test_saturated_actions_are_logged_and_warned_of_once():
    agent = DDPG.for_env(Sampler, **QUICK)  # The larger the action, the larger the reward.
    with pytest.warns(TfrlWarning, match="at their bounds.*action_penalty") as caught:
        history = agent.fit(Sampler, epochs=4, steps_per_epoch=300, verbose=0).history
    assert len(caught) == 1
    assert history["action_saturation"][-1] > 0.9
