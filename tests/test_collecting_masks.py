"""Action masks and `info_keys` in the collector, under every vectorisation."""

import contextlib
import functools
import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from tfrl.envs.actions import ActionLayout
from tfrl.envs.checking import examine
from tfrl.envs.collector import Collector, Transitions
from tfrl.envs.info_keys import InfoTotals, check_info_keys
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.mask_reading import Observer
from tfrl.envs.opening import open_envs
from tfrl.errors import TfrlError

KEYS = {"cost": "sum", "at": "last", "parts.speed": "mean"}


def counter(source="info", fault=None, truncates=False):
    class Counter(gym.Env):
        """Counts up to 4 from 0 or 1. Its one mask array allows `count % 2`, and `count % 3`."""

        action_space = spaces.MultiDiscrete([2, 3])
        observation_space = spaces.Dict(count=spaces.Discrete(5))
        if source == "observation":
            observation_space["action_mask"] = spaces.MultiBinary(5)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.count = options.pop("count") if options else int(self.np_random.integers(2))
            self.mask = np.zeros(5, np.int8)
            return self.seen({})

        def step(self, action):
            self.count += 1
            parts = {"speed": np.float32(self.count)}
            observation, info = self.seen({"cost": 2, "at": self.count, "parts": parts})
            done = self.count == 4
            return observation, 0.0, done and not truncates, done and truncates, info

        def seen(self, info):
            self.mask[:] = allowed(self.count) if self.count < 4 or truncates else 0
            mask, observation = self.mask, {"count": self.count}
            if fault and self.count == 2:
                mask = fault[0]
            if source == "observation":
                observation["action_mask"] = mask.copy()
            elif source != "method" and mask is not None:
                info["action_mask"] = (mask[:2] + 0, mask[2:] + 0) if source == "tuple" else mask
            return observation, info

    env = Counter()
    if source == "method":
        env.action_masks = lambda: env.mask
    return gym.Wrapper(env)


def allowed(count):
    return [count % 2 == i for i in range(2)] + [count % 3 == i for i in range(3)]


@contextlib.contextmanager
def collecting(make, mode="serial", **keywords):
    if isinstance(mode, tuple):
        env, mode = functools.partial(mode[0], [make] * 3, autoreset_mode=mode[1]), "serial"
    else:
        env = make
    with contextlib.closing(open_envs(env, 3, mode)) as group:
        layout = ObservationLayout(group.observation_space, mask_size=5)
        yield Collector(group, layout, ActionLayout(group.action_space), [0], **keywords)


def collect(collector, steps):
    return Transitions.join([collector.step(np.zeros((3, 2))) for _ in range(steps)])


SYNC = [(SyncVectorEnv, mode) for mode in AutoresetMode]
SOURCES = ["info", "tuple", "method", "observation"]


@pytest.mark.parametrize(
    ("mode", "source"),
    [(mode, source) for mode in ["serial", "threads", *SYNC] for source in SOURCES]
    + [("processes", "method")],
)
@pytest.mark.parametrize("truncates", [False, True])
def test_masks_and_infos_belong_to_their_step(mode, source, truncates):
    make = functools.partial(counter, source, truncates=truncates)
    with collecting(make, mode, info_keys=KEYS) as collector:
        rows = collect(collector, 14)
    assert rows.observation["action_mask"].tolist() == list(map(allowed, rows.observation["count"]))
    knows_last = truncates and (source, mode) != ("method", SYNC[1])
    assert rows.next_observation["action_mask"].tolist() == [
        allowed(count) if count < 4 or knows_last else [True] * 5
        for count in rows.next_observation["count"]
    ]
    episodes = collector.take_episodes()
    assert len(episodes) >= 6
    for episode in episodes:
        speed = {4: 2.5, 3: 3.0}[episode.length]
        assert episode.info == {"cost": 2 * episode.length, "at": 4, "parts.speed": speed}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_async_vector_env_is_asked_for_its_masks():
    mode = AsyncVectorEnv, AutoresetMode.NEXT_STEP
    with collecting(functools.partial(counter, "method"), mode) as collector:
        seen = collect(collector, 9).observation
    assert seen["action_mask"].tolist() == list(map(allowed, seen["count"]))


@pytest.mark.parametrize("mode", ["serial", SYNC[1]])
@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (None, "no action mask"),
        (np.array([1, 0, 0, 0, 0]), "no choice for component 1"),
        (np.array([1, 0, 1, 0, 3]), "got 3"),
    ],
)
def test_a_bad_mask_names_its_environment_and_step(mode, mask, message):
    with (
        collecting(functools.partial(counter, fault=[mask]), mode) as collector,
        pytest.raises(TfrlError, match=rf"Environment \d, after step [12] of its .*{message}"),
    ):
        collect(collector, 3)


def test_masks_and_totals_come_back_on_resuming():
    with collecting(counter, info_keys=KEYS) as first, collecting(counter, info_keys=KEYS) as then:
        collect(first, 6)
        first.take_episodes()
        then.set_state(first.get_state())
        assert then.has_reproduced_episodes
        masks = [collect(one, 5).observation["action_mask"] for one in (first, then)]
    assert np.array_equal(*masks)
    assert first.take_episodes() == then.take_episodes()


def test_chosen_seeds_and_options_reach_each_reset():
    with collecting(counter, seeds=[7, 8, 9, 10], options={"count": 2}) as collector:
        collect(collector, 2)
        assert collector.group.example().np_random_seed == 10
        assert collector.observation["count"].tolist() == [2, 2, 2]


def test_one_environment_is_observed_as_in_a_group():
    env = counter("method")
    layout = ObservationLayout(env.observation_space, mask_size=5)
    observe = Observer(layout, ActionLayout(env.action_space), env)
    first = observe.first(*env.reset(options={"count": 3}))
    observation, _, terminated, truncated, info = env.step([1, 0])
    assert observe.next(observation, info, terminated, truncated)["action_mask"].all()
    assert first["action_mask"].tolist() == [allowed(3)]


def test_keys_that_change_in_mid_episode_give_no_partial_sum():
    with collecting(counter) as collector:
        collect(collector, 1)
        collector.info_keys = KEYS
        collect(collector, 7)
    first, *_, last = collector.take_episodes()
    assert math.isnan(first.info["cost"])
    assert first.info["at"] == 4
    assert last.info["cost"] == 2 * last.length


@pytest.mark.parametrize("value", ["high", [1, 2], np.zeros(2), {"a": 1}, 1j])
def test_an_info_that_is_no_number_is_refused(value):
    with pytest.raises(TfrlError, match=r"info\['cost'\] must be one number"):
        InfoTotals({"cost": "sum"}).add({"cost": value})


@pytest.mark.parametrize("keys", ["cost", ["cost"], {"cost": "max"}, {1: "sum"}, {"cost": ["sum"]}])
def test_info_keys_need_a_reduction(keys):
    with pytest.raises(TfrlError, match='"sum"'):
        check_info_keys(keys)


@pytest.mark.parametrize(
    ("fault", "level", "text"), [(None, "ok", "action_masks=true"), ([[1, 0]], "note", "shape")]
)
def test_check_tries_the_masks_and_lists_the_numbers_in_info(fault, level, text):
    found = {one.topic: one for one in examine(functools.partial(counter, "info", fault))}
    assert found["Action masks"].level == level
    assert text in found["Action masks"].text
    assert "cost, at, parts.speed." in found["Info"].text


def test_a_vector_wrapper_may_answer_for_all_environments():
    class Masked(gym.vector.VectorWrapper):
        def action_masks(self):
            return np.stack([env.unwrapped.mask for env in self.unwrapped.envs])

    def vector(makers, autoreset_mode):
        return Masked(SyncVectorEnv(makers, autoreset_mode=autoreset_mode))

    with collecting(functools.partial(counter, "method"), (vector, SYNC[2][1])) as collector:
        seen = collect(collector, 9).observation
    assert seen["action_mask"].tolist() == list(map(allowed, seen["count"]))
