import contextlib
import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from probes import Counter, Point, Sampler, collect, layouts

from tfrl import TfrlWarning
from tfrl.envs.actions import ActionLayout
from tfrl.envs.goals import GoalRules
from tfrl.envs.opening import open_envs
from tfrl.envs.pitfalls import warn_of_pitfalls
from tfrl.export.interface import Acts
from tfrl.policies.exploration import NoiseSettings, NoisyExploration
from tfrl.training import evaluation

UNEVEN = [functools.partial(Counter, 3, False), functools.partial(Counter, 5, True)]


class Still(Acts):
    """Always takes the middle action. Its state counts the steps of the episode."""

    def __init__(self, envs):
        self.layouts, self.counts = layouts(envs), []

    def initial_state(self, n=1):
        return {"count": np.zeros(n)}

    def _layouts(self):
        return self.layouts

    def _respond(self, observation, state, deterministic):
        self.counts.append(state["count"][0])
        actions = self.layouts[1].scale(np.zeros((len(state["count"]), self.layouts[1].size)))
        return actions, {"count": state["count"] + 1}


def score_in(envs, episodes, seed=0, epsilon=0):
    warn_of_pitfalls(envs)
    played, has_success = evaluation.run_episodes(Still(envs), envs, episodes, [seed], epsilon)
    fewer = {"episodes": len(played)} if len(played) < episodes else {}
    return evaluation.summarize(played, has_success) | fewer


def score(env, episodes, count=1, seed=0, epsilon=0):
    with contextlib.closing(open_envs(env, count)) as envs:
        return score_in(envs, episodes, seed, epsilon)


def test_evaluation_carries_the_state_and_restarts_it_with_the_episode():
    envs = open_envs(Counter(3), 1)
    policy = Still(envs)
    evaluation.run_episodes(policy, envs, 2, [0], 0)
    assert policy.counts == [0, 1, 2, 0, 1, 2]


def test_evaluation_epsilon_is_seeded_and_has_its_share():
    envs = [Sampler(action_space=spaces.Discrete(2)) for _ in range(2)]
    assert score(envs[0], 200, epsilon=0.5) == score(envs[1], 200, epsilon=0.5)
    assert np.mean(envs[0].actions) == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("copy", [True, False])
def test_every_autoreset_mode_gives_only_true_transitions(mode, copy):
    class Fresh(gym.ObservationWrapper):  # SAME_STEP itself keeps the array that it is given.
        def observation(self, observation):
            return observation.copy()

    env = SyncVectorEnv([lambda f=f: Fresh(f()) for f in UNEVEN], copy=copy, autoreset_mode=mode)
    rows, episodes = collect(env, 20)
    now, after = rows.observation["observation"][:, 0], rows.next_observation["observation"][:, 0]
    np.testing.assert_array_equal(after, now + 1)
    np.testing.assert_array_equal(rows.truncated, (rows.env == 0) & (after == 3))
    np.testing.assert_array_equal(rows.terminated, (rows.env == 1) & (after == 5))
    np.testing.assert_array_equal([info["seen"][0] for info in rows.info], after)
    assert {(e.length, e.episode_return, e.success) for e in episodes} == {(3, 3, 1), (5, 5, 1)}
    assert len(rows) == (32 if mode == AutoresetMode.NEXT_STEP else 40)


def test_an_environment_that_reuses_its_array_and_info():
    rows, _ = collect(Counter, 4)
    assert rows.observation["observation"].ravel().tolist() == [0, 1, 2, 0]
    assert rows.next_observation["observation"].ravel().tolist() == [1, 2, 3, 1]
    assert [info["seen"][0] for info in rows.info] == [1, 2, 3, 1]


def test_goal_functions_are_found_behind_subprocesses():
    with contextlib.closing(open_envs(lambda: AsyncVectorEnv([Point], context="spawn"), 1)) as envs:
        rules = GoalRules.of(envs.example())
        assert rules.reward(np.zeros((1, 2)), np.ones((1, 2)), np.array([{}])) == [-1]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_short_episodes_are_not_over_counted(mode):
    env = SyncVectorEnv([lambda: Counter(1), lambda: Counter(9)], autoreset_mode=mode)
    assert score(env, 10)["episode_length"] == 5


def test_a_score_depends_on_the_seed_and_not_on_the_number_of_environments():
    one, four, other = (score("Pendulum-v1", 6, *case) for case in [(1, 0), (4, 0), (1, 1)])
    assert one == pytest.approx(four)
    assert one != pytest.approx(other)
    assert "success_rate" not in one


@pytest.mark.parametrize("key", ["is_success", "success"])
def test_success_counts_at_the_last_step_only(key):
    class Early(Counter):
        def step(self, action):
            return *super().step(action)[:4], {key: self.state[0] == 2}

    assert score(lambda: Early(3), 2)["success_rate"] == 0
    assert score(lambda: Early(2), 2)["success_rate"] == 1


def test_an_endless_episode_does_not_hang_evaluation(monkeypatch):
    monkeypatch.setattr("tfrl.envs.stepping.STEP_LIMIT", 50)
    with pytest.warns(TfrlWarning, match="TimeLimit"):
        assert score(lambda: Counter(np.inf), 3)["episode_length"] == 50


def explore(steps=400, starts=False, **settings):
    actions, rng = ActionLayout(spaces.Box(-1, 1, (4,))), np.random.default_rng(0)
    exploration = NoisyExploration(actions, 100, rng, NoiseSettings(**settings))
    flags = [np.full(100, starts or step == 0) for step in range(steps)]
    return np.array([exploration(np.zeros((100, 4)), flag) for flag in flags])


def correlation(series):
    return np.corrcoef(series[1:].ravel(), series[:-1].ravel())[0, 1]


def test_gaussian_noise():
    actions = explore(noise_std=0.1)
    assert (actions.std(), correlation(actions)) == pytest.approx((0.1, 0), abs=0.01)
    assert np.abs(explore(noise_std=5)).max() == 1


def test_ornstein_uhlenbeck_noise_drifts_and_restarts_with_the_episode():
    settings = {"noise": "ornstein_uhlenbeck", "noise_std": 0.1, "noise_theta": 0.2}
    actions = explore(**settings)
    assert (actions.std(), correlation(actions)) == pytest.approx((0.1 / 0.6, 0.8), abs=0.01)
    assert correlation(explore(starts=True, **settings)) == pytest.approx(0, abs=0.01)


def test_random_actions_are_held_without_changing_their_share():
    actions = explore(random_actions=0.3, random_hold=0.8)
    is_random = actions != 0
    assert is_random.mean() == pytest.approx(0.3, abs=0.02)
    assert (actions[1:] == actions[:-1])[is_random[:-1]].mean() == pytest.approx(0.8, abs=0.02)
