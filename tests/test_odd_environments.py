"""Environments as people really write them: each gives true scores, or a message."""

import functools
import random
import sqlite3
import threading
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from helpers import fit, small
from probes import Aim, Counter, Sampler, collect
from test_collecting import Still, score, score_in

import tfrl
from tfrl import TfrlError, TfrlWarning
from tfrl.agents import A2C, A3C
from tfrl.envs import stepping
from tfrl.envs.checking import examine
from tfrl.envs.opening import open_envs, open_for_evaluation
from tfrl.training import evaluation


def altered(change, length=3):
    """A Counter whose `step` returns what `change` makes of its five results."""

    class Altered(Counter):
        def step(self, action):
            return change(*super().step(action))

    return functools.partial(Altered, length)


def test_arrays_that_all_environments_reuse_are_copied():
    shared = {key: np.zeros(1, np.float32) for key in ("seen", "reward", "over")}

    class Sharing(Counter):
        def reset(self, *, seed=None, options=None):
            for array in shared.values():
                array[:] = 0
            return super().reset(seed=seed)

        def step(self, action):
            state, _, _, over, _ = super().step(action)
            shared["seen"][:] = shared["reward"][:] = state * self.reward
            shared["over"][:] = over
            return shared["seen"], shared["reward"], False, shared["over"], {"pair": (state, 0)}

    rewards = iter([1, 10])
    rows, episodes = collect(lambda: Sharing(reward=next(rewards)), 3, 2)
    assert [one.episode_return for one in episodes] == [6, 60]
    assert rows.next_observation["observation"].ravel().tolist() == [1, 10, 2, 20, 3, 30]
    assert [info["pair"][0][0] for info in rows.info] == [1, 1, 2, 2, 3, 3]


def test_stepping_copies_observations_and_actions():
    class Scaling(Counter):
        def step(self, action):
            action *= 0
            return super().step(action)

    def policy(observation):
        observation += 100
        return np.float32([0.5])

    moments = list(stepping.step_episodes(policy, Scaling(), 1, (0,)))[1:]
    assert [(one.action[0], one.observation[0]) for one in moments] == [(0.5, x) for x in (1, 2, 3)]


@pytest.mark.parametrize(
    ("flag", "rate"),
    [
        *((x, 0) for x in (np.nan, None, [], {}, {"task": False}, [True, np.nan], 0.0)),
        *((x, 1) for x in (1.0, np.True_, np.ones(2), {"task": True})),
        *((x, None) for x in ("False", 0.3, -1, object())),
    ],
)
def test_success_is_a_flag(flag, rate):
    env = altered(lambda *results: (*results[:4], {"is_success": flag}))
    if rate is None:
        with pytest.raises(TfrlError, match=r"is_success.*True or False"):
            score(env, 1)
    else:
        assert score(env, 1)["success_rate"] == rate


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("form", ["unmasked", "list", "columns"])
def test_other_forms_of_a_vector_step(mode, form):
    def unmasked(info):
        kept = {key: value for key, value in info.items() if not key.startswith("_")}
        return {k: unmasked(v) if isinstance(v, dict) else v for k, v in kept.items()}

    class Other(gym.vector.VectorWrapper):
        def step(self, actions):
            seen, *numbers, info = self.env.step(actions)
            if form == "columns":
                return seen, *(x[:, None] for x in numbers), info
            return seen, *numbers, unmasked(info) | {"version": 3}

    env = SyncVectorEnv([lambda: Counter(2), lambda: Counter(4)], autoreset_mode=mode)
    env = gym.wrappers.vector.DictInfoToList(env) if form == "list" else Other(env)
    scores = score(env, 4)
    assert (scores["episode_return"], scores["success_rate"]) == (3, 1)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("size", [1, 3])
def test_a_seed_plays_the_same_episodes_in_a_vector_env(mode, size):
    make = functools.partial(gym.make, "Pendulum-v1", max_episode_steps=3)
    envs = open_for_evaluation(SyncVectorEnv([make] * size, autoreset_mode=mode), 7, None)
    assert score_in(envs, 7) == pytest.approx(score(make, 7))


def test_native_vector_envs_report_their_spec_and_ale_reward_clipping_warns():
    assert open_envs(gym.make_vec("CartPole-v1", 2), 2).spec.id == "CartPole-v1"
    pytest.importorskip("ale_py")
    make = functools.partial(gym.make_vec, "ALE/Pong-v5", max_num_frames_per_episode=60)
    with pytest.warns(TfrlWarning, match="reward_clipping=False"):
        score(make, 1)
    with warnings.catch_warnings(action="error", category=TfrlWarning):
        score(lambda: make(reward_clipping=False), 1)


def test_atari_takes_a_continuous_joystick_and_counts_its_time_limit_in_steps():
    make = functools.partial(tfrl.make_env, "ALE/Pong-v5", continuous=True, max_episode_steps=40)
    assert score(make, 1)["episode_length"] == 40


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: gym.wrappers.NormalizeObservation(Aim()), "NormalizeObservation.*normalize_obs"),
        (lambda: gym.wrappers.NormalizeReward(Aim()), "NormalizeReward.*normalize_rewards"),
        (
            lambda: gym.wrappers.vector.NormalizeObservation(SyncVectorEnv([Aim])),
            "NormalizeObservation.*normalize_obs",
        ),
    ],
)
def test_a_wrapper_with_running_statistics_gets_one_warning(make, advice):
    with pytest.warns(TfrlWarning, match=advice) as said:
        fit(small(Aim, A2C), make, epochs=2, steps_per_epoch=10)
    assert sum("running statistics" in str(one.message) for one in said) == 1
    with pytest.warns(TfrlWarning, match=advice):
        score(make, 1)


@pytest.mark.parametrize("place", [0, 1])
def test_nan_while_scoring_is_an_error(place):
    broken = altered(lambda *x: (*x[:place], x[place] * np.nan, *x[place + 1 :]))
    with pytest.raises(TfrlError, match="being scored, the environment gave nan"):
        fit(small(Counter, A2C), Counter, steps_per_epoch=5, validation_env=broken)
    assert evaluation.selection_key({"val_episode_return": -1e9}) > evaluation.selection_key(
        {"val_episode_return": np.nan, "val_success_rate": 1.0}
    )


def test_validation_leaves_the_global_generators_as_they_were():
    class Global(Counter):
        def __init__(self):
            super().__init__(50)
            self.draws = []
            made.append(self)

        def reset(self, *, seed=None, options=None):
            np.random.seed(seed)
            random.seed(seed)
            return super().reset(seed=seed)

        def step(self, action):
            self.draws.append((np.random.normal(), random.random()))
            return super().step(action)

    made, runs = [], []
    for episodes in (0, 1):
        agent = small(Counter, A2C)
        made.clear()
        fit(agent, Global, epochs=3, steps_per_epoch=4, validation_episodes=episodes)
        runs.append(made[0].draws)
    assert runs[0] == runs[1]

    noisy = altered(lambda seen, _, *rest: (seen, random.random(), *rest))
    assert score(noisy, 2, seed=1) == score(noisy, 2, seed=1) != score(noisy, 2, seed=2)


def test_evaluation_says_how_many_endless_episodes_it_played(monkeypatch):
    monkeypatch.setattr(stepping, "STEP_LIMIT", 50)
    with pytest.warns(TfrlWarning, match="only 5 of the 100 episodes"):
        assert score(lambda: Counter(np.inf), 100, 5)["episodes"] == 5


@pytest.mark.parametrize("count", [1, 3])
def test_validation_finds_out_once_that_episodes_never_end(monkeypatch, count):
    monkeypatch.setattr(stepping, "STEP_LIMIT", 300)
    steps, limit = [], evaluation.EpisodeLimit(steps=10)

    def lengths(length):
        steps.clear()
        envs = open_envs(altered(lambda *results: steps.append(1) or results, length), count)
        played, _ = evaluation.run_episodes(Still(envs), envs, 4, [0], 0, limit=limit)
        return [one.length for one in played]

    assert (lengths(25), len(steps)) == ([25] * 4, 100)  # Long ones are played whole, once.
    with pytest.warns(TfrlWarning, match="after 50 steps"):
        assert lengths(np.inf) == [50] * 4
    assert len(steps) == 300 + (count - 1) * 50 + 200
    with pytest.warns(TfrlWarning, match="after 50 steps"):
        assert (lengths(np.inf), len(steps)) == ([50] * 4, 200)


@pytest.mark.parametrize("env", ["Edited-v0", lambda: gym.make("Edited-v0")])
@pytest.mark.filterwarnings("ignore:.*Overriding")
def test_an_id_that_is_registered_again_is_made_again(env):
    agent = small(Counter, A2C)
    try:
        for reward in (1.0, -1.0):
            gym.register("Edited-v0", Counter, kwargs={"reward": reward}, disable_env_checker=True)
            assert fit(agent, env, steps_per_epoch=7)["episode_return"] == [3 * reward]
    finally:
        del gym.registry["Edited-v0"]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (A3C, {"async_workers": 2}),
        (A3C, {"async_workers": 2, "vectorization": "threads", "num_envs": 3}),
        (A2C, {"vectorization": "threads", "num_envs": 3}),
    ],
)
def test_an_environment_stays_on_the_thread_that_made_it(monkeypatch, kind, settings):
    monkeypatch.setattr("tfrl.envs.opening.usable_cores", lambda: 2)
    opened, threads = set(), set()

    class Ledger(Counter):
        def __init__(self):
            super().__init__()
            self.database = sqlite3.connect(":memory:")
            opened.add(self)

        def reset(self, *, seed=None, options=None):
            self.database.execute("select 0")
            return super().reset(seed=seed)

        def step(self, action):
            self.database.execute("select 1")
            threads.add(threading.current_thread())
            return super().step(action)

        def close(self):
            self.database.close()
            opened.remove(self)

    with small(Ledger, kind, **settings) as agent:
        for _ in range(2):
            assert fit(agent, Ledger, steps_per_epoch=60)["val_episode_return"] == [3]
    assert not opened
    assert len(threads) > 1
    assert [one for one in threads if one.is_alive()] in ([], [threading.current_thread()])


def problems(make):
    return " ".join(one.text for one in examine(make) if one.level == "problem")


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (spaces.Box(0, 1, (1,), np.int32), np.float32([0.9]), "fractions, such as 0.9"),
        (spaces.Discrete(2), 0.5, "fractions"),
        (spaces.Discrete(2), 10, "outside Discrete(2)"),
        (spaces.MultiDiscrete([2, 2]), np.array([0, -1]), "outside"),
        (spaces.Box(0, 255, (1,), np.uint8), np.array([300]), "outside"),
    ],
)
def test_check_finds_values_that_the_space_cannot_hold(space, value, message):
    class Wrong(Sampler):
        def step(self, action):
            return value, *super().step(action)[1:]

    assert message in problems(lambda: Wrong(space))


def test_check_copes_with_a_reset_that_replaces_the_action_space():
    class Replacing(Sampler):
        def reset(self, *, seed=None, options=None):
            self.action_space = spaces.Box(-1, 1, (1,))
            return super().reset(seed=seed)

    assert not problems(Replacing)


def test_a_factory_that_stops_returning_environments_is_named():
    results = iter([Counter(3), None])
    with pytest.raises(TfrlError, match=r"a gymnasium\.Env and then None"):
        collect(lambda: next(results), 1, 2)
