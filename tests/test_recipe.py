"""The ingredients of the recipes for tasks without a preset, and which task gets which."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from helpers import briefly_trained
from probes import UNIT, Counter, Point, Sampler, collect
from test_replay import replay, sampled

from tfrl import presets
from tfrl.agents import SAC
from tfrl.cli import main
from tfrl.envs.actions import ActionLayout
from tfrl.envs.opening import open_envs
from tfrl.memory.replay import IS_RANDOM
from tfrl.policies.exploration import Exploration, HeldNoise, HoldSettings

CHOICE = spaces.Discrete(3)


@pytest.mark.parametrize(
    ("env", "agent", "holds"),
    [
        (Sampler(UNIT, UNIT), "sac", True),
        (Sampler(UNIT, spaces.Box(-1, 1, (3,))), "sac", False),
        (Sampler(UNIT, CHOICE), "dqn", True),
        (Sampler(CHOICE, CHOICE), "dqn", False),
        (Sampler(UNIT, spaces.MultiBinary(2)), "ppo", False),
        (Point(), "ddpg", False),
        ("CartPole-v1", "ppo", False),
    ],
)
def test_the_spaces_choose_the_recipe(env, agent, holds):
    preset = presets.find(open_envs(env, 1))
    assert preset.run["agent"] == agent
    settings = preset.hyperparameters(agent.upper())
    assert (settings.get("hold_tail") == "heavy") == holds
    assert settings.get("average_critics", False) == (agent == "sac" and not holds)


def test_a_setting_of_the_former_default_agent_gets_its_flag(tmp_path, capsys):
    assert main(["train", "Taxi-v4", "--set=clip_range=0.1", f"--out={tmp_path}"]) == 2
    assert "add --agent ppo" in capsys.readouterr().err


@pytest.mark.parametrize("round_size", [1, 2, 6])
def test_returns_stop_before_a_random_action(round_size):
    rows, memory = collect(Counter(6), 6)[0], replay(n_step=3)
    rows.state[IS_RANDOM] = np.array([0, 0, 1, 0, 0, 0], bool)
    for start in range(0, 6, round_size):
        memory.add(rows[start : start + round_size])
    now, after, reward, _ = sampled(memory)
    assert dict(zip(now, after, strict=True)) == {0: 2, 1: 2, 2: 5, 3: 6, 4: 6, 5: 6}
    np.testing.assert_allclose(reward, (1 - 0.9 ** (after - now)) / 0.1, rtol=1e-5)


@pytest.mark.parametrize(("gamma", "steps"), [(0.5, 1), (0.99, 1), (0.995, 2), (0.999, 3), (1, 3)])
def test_returns_lengthen_with_the_horizon(gamma, steps):
    memory = replay(n_step=3, n_step_fraction=0.01)
    memory.add(collect(Counter(6), 6)[0])
    memory.gamma = gamma
    now, after, _, discount = sampled(memory)
    np.testing.assert_array_equal(after, np.minimum(now + steps, 6))
    np.testing.assert_allclose(discount, gamma ** (after - now), rtol=1e-5)


def test_a_grid_gets_fewer_updates_than_a_vector():
    def rate(observations):
        envs = open_envs(Sampler(observations, CHOICE), 1)
        return presets.find(envs).hyperparameters("DQN")["updates_per_step"]

    assert (rate(spaces.MultiBinary(64)), rate(spaces.MultiBinary((8, 8)))) == (0.25, 0.125)


def test_random_actions_fade_and_only_then_are_returns_long():
    fading = {"start": 1.0, "end": 0.0, "steps": 40}
    settings = {"warmup_steps": 10, "collect_steps": 10, "num_envs": 1, "hidden_units": [4]}
    settings |= {"n_step": 3, "cut_at_random_actions": True}
    agent = SAC.for_env(Counter, seed=0, random_actions=fading, xla=False, **settings)
    agent.fit(lambda: Counter(1000), steps=80, validation_episodes=0, verbose=0)
    now, after, _, _ = sampled(agent._run.learners[0].memory, 2000)
    assert set((after - now)[now < 9]) == {1}
    assert set((after - now)[(now >= 40) & (now < 78)]) == {3}


def test_holds_have_a_heavy_tail():
    """One in t holds lasts t steps or more, up to where `random_hold` takes over."""
    hold = HoldSettings(random_hold=0.99, hold_tail="heavy")
    exploration = Exploration(ActionLayout(UNIT), 20_000, np.random.default_rng(0), hold=hold)
    actions = np.array([exploration.random(np.full(20_000, t == 0)) for t in range(20)])
    np.testing.assert_allclose(
        (actions == actions[0]).mean((1, 2)), 1 / np.arange(1, 21), atol=0.01
    )


def test_noise_is_held_for_t_steps_in_proportion_to_one_over_t_squared():
    noise = HeldNoise(np.random.default_rng(0), lambda: 3)
    draws = [noise.generator().normal() for _ in range(20_000)]
    lengths = [len(list(same)) for _, same in itertools.groupby(draws)]
    shares = np.bincount(lengths) / len(lengths)
    np.testing.assert_allclose(shares, np.array([0, 36, 9, 4]) / 49, atol=0.01)
    assert (np.mean(draws), np.std(draws)) == pytest.approx((0, 1), abs=0.03)


@pytest.mark.parametrize(("n_step", "repeated"), [(1, 0), (3, 0.53)])
def test_sac_keeps_its_noise_only_with_multi_step_returns(n_step, repeated):
    """Holds of up to 16 steps last 2.13 on average, so 1 - 1 / 2.13 of the steps repeat."""
    taken = []

    def env():
        same = gym.wrappers.TransformObservation(Counter(1000), np.zeros_like, None)
        return gym.wrappers.TransformAction(same, lambda x: taken.append(x[0]) or x, None)

    still = {"learning_rate": 1e-30, "updates_per_step": 0.02, "random_actions": 0.0}
    briefly_trained(SAC, env, 1500, n_step=n_step, longest_noise_hold=16, warmup_steps=0, **still)
    assert np.mean(np.diff(taken) == 0) == pytest.approx(repeated, abs=0.07)


def test_a_task_s_own_preset_is_left_as_it_was_tuned():
    settings = SAC.for_env(gym.make("Pendulum-v1")).hyperparameters
    assert (settings.n_step, settings.scale_rewards, settings.observation_tails) == (
        1,
        None,
        "clip",
    )
