import contextlib
import time
import tracemalloc
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from probes import Point, collect

import tfrl
from tfrl import Hindsight, TfrlError, TfrlWarning
from tfrl.checkpoints.state import capture, restore
from tfrl.envs.collector import Transitions
from tfrl.envs.goals import GoalRules
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.opening import open_envs
from tfrl.memory.hindsight import HindsightReplay
from tfrl.memory.replay import MemorySettings

LINE = spaces.Box(-np.inf, np.inf, (1,), np.float64)
LINE_GOALS = spaces.Dict(achieved_goal=LINE, desired_goal=LINE)


def sparse(achieved, desired, info):
    return -(np.abs(achieved - desired)[..., 0] > 0.5).astype(float)


def buffer_for(space, rules, action_size=1, capacity=10_000, n_step=1, **settings):
    hindsight = Hindsight(**{"relabel_fraction": 1, **settings})
    memory = MemorySettings(buffer_size=capacity, gamma=0.9, n_step=n_step)
    rng = np.random.default_rng(0)
    return HindsightReplay(ObservationLayout(space), action_size, memory, rng, hindsight, rules)


def line_buffer(reward=sparse, **settings):
    return buffer_for(LINE_GOALS, GoalRules(reward), **settings)


def episode(states, goal=-9.0, env=0, reward=sparse, terminated=False):
    """An episode that passes through `states` on a line."""
    states, count = np.array(states, float)[:, None], len(states) - 1
    goals, last = np.full((count, 1), goal), np.arange(count) == count - 1
    return Transitions(
        np.full(count, env),
        {"achieved_goal": states[:-1], "desired_goal": goals},
        np.zeros((count, 1)),
        reward(states[1:], goals, None),
        {"achieved_goal": states[1:], "desired_goal": goals},
        last & terminated,
        last & (not terminated),
        np.array([{}] * count),
    )


def sampled(memory, size=2000):
    """The state, the next state, the goal, the reward and the discount of sampled rows."""
    batch = memory.sample(1, size)
    goals = batch.observation["desired_goal"][0]
    np.testing.assert_array_equal(goals, batch.next_observation["desired_goal"][0])
    states = batch.observation["achieved_goal"][0], batch.next_observation["achieved_goal"][0]
    return [np.squeeze(column) for column in (*states, goals, batch.reward, batch.discount)]


def filled_from(env, steps=1500, **settings):
    memory = buffer_for(
        env.observation_space, GoalRules.of(env), env.action_space.shape[0], **settings
    )
    memory.add(collect(env, steps)[0])
    return memory


def rewards_by_state(memory):
    state, *_, reward, _ = sampled(memory)
    return dict(zip(state.tolist(), reward.tolist(), strict=True))


@pytest.mark.parametrize(("unit", "pay", "shift"), [(1, 1, 0), (2.0**-20, 2.0**20, 2.0**21)])
def test_the_movement_bonus_by_hand(unit, pay, shift):
    """The region is 9 long, so a step of 1/64 is jitter, and one of 1 is a move."""

    def reward(achieved, desired, info):
        return pay * sparse(achieved / unit, desired / unit, info) + shift

    memory = line_buffer(reward, relabel_fraction=0, movement_bonus_steps=4)
    states = unit * np.array([0, 1 / 64, 1])
    for bonus in (0.75, 0.5, 0.25, 0, 0):
        memory.add(episode(states, -9 * unit, reward=reward))
        assert rewards_by_state(memory) == {0: shift - pay, states[1]: shift - pay * (1 - bonus)}


def test_the_movement_bonus_is_not_paid_outside_the_region_or_above_success():
    memory = line_buffer(relabel_fraction=0, movement_bonus_steps=4, region_margin=0)
    memory.add(episode([0, -1, -9, -20]))
    assert rewards_by_state(memory) == {0: -0.5, -1: 0, -9: -1}


def test_the_movement_bonus_goes_on_from_a_checkpoint():
    first, second = (line_buffer(movement_bonus_steps=4) for _ in range(2))
    first.add(episode([0, 1]))
    restore(second, capture(first))
    assert second.bonus.weight == 0.75


def test_only_an_untrained_agent_gets_the_movement_bonus(tmp_path):
    def weight(agent):
        with contextlib.closing(open_envs(Point, 1)) as envs:
            return agent.make_actor_learner(envs, 0)[1].memory.bonus.weight

    settings = {"hidden_units": (4,), "warmup_steps": 0, "collect_steps": 60, "xla": False}
    agent = tfrl.agents.DDPG.for_env(Point, critic_optimizer=None, **settings)
    assert weight(agent) == 1
    tfrl.record(agent, Point, tmp_path / "shown-v0", episodes=1)
    shown = tfrl.agents.DDPG.for_env(Point, demonstrations=tmp_path / "shown-v0", **settings)
    assert weight(shown) == 0
    agent.fit(Point, steps=120, validation_episodes=0, verbose=0)
    assert weight(agent) == 0


@pytest.mark.parametrize(
    ("strategy", "pairs"),
    [
        ("final", {(0, 3), (1, 3), (2, 3)}),
        ("future", {(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)}),
        ("episode", {(state, goal) for state in (0, 1, 2) for goal in (1, 2, 3)}),
    ],
)
def test_strategies(strategy, pairs):
    memory = line_buffer(strategy=strategy)
    memory.add(episode([0, 1, 2, 3]))
    state, after, goal, reward, _ = sampled(memory)
    assert set(zip(state, goal, strict=True)) == pairs
    np.testing.assert_array_equal(reward, np.where(goal == after, 0, -1))


def test_blended_goals_lie_evenly_on_the_way_to_the_real_one():
    memory = line_buffer(strategy="final", blend_goals=0.6)
    memory.add(episode([0, 1, 2, 3], goal=5.0))
    for _ in range(2):  # The second sample shows that the stored goals have not changed.
        _, after, goal, reward, _ = sampled(memory, 4000)
        assert np.mean(goal == 3) == pytest.approx(0.4, abs=0.03)
        quartiles = np.quantile(goal[goal != 3], [0, 0.25, 0.5, 0.75, 1])
        np.testing.assert_allclose(quartiles, [3, 3.5, 4, 4.5, 5], atol=0.06)
        np.testing.assert_array_equal(reward, np.where((after == 3) & (goal <= 3.5), 0, -1))


def test_goals_of_whole_numbers_are_not_blended():
    bits = spaces.MultiBinary(3)
    space, settings = spaces.Dict(achieved_goal=bits, desired_goal=bits), {"blend_goals": 0.5}
    with pytest.raises(TfrlError, match=r"needs goals of floats.*Set it to 0"):
        tfrl.agents.DQN(space, spaces.Discrete(3), hindsight=settings)


def test_the_relabelled_fraction_and_that_sampling_changes_nothing_stored():
    memory = line_buffer(relabel_fraction=0.8)
    memory.add(episode([0, 1, 2, 3]))
    for _ in range(3):
        assert np.mean(sampled(memory)[2] == -9) == pytest.approx(0.2, abs=0.03)


@given(
    lengths=st.lists(st.integers(1, 30), min_size=2, max_size=12),
    capacity=st.integers(3, 80),
    round_size=st.integers(1, 25),
    strategy=st.sampled_from(["future", "final", "episode"]),
    focus=st.sampled_from([0.0, 0.9]),
)
def test_goals_come_from_the_same_episode(lengths, capacity, round_size, strategy, focus):
    """States are 100 * episode + time. Two environments take turns, and the buffer overflows."""
    episodes = [episode(100 * i + np.arange(n + 1), env=i % 2) for i, n in enumerate(lengths)]
    rows = Transitions.join(episodes)
    turn = np.where(rows.env == 0, np.cumsum(rows.env == 0), np.cumsum(rows.env == 1))
    rows = rows[np.argsort(turn, kind="stable")]
    memory = line_buffer(capacity=capacity, strategy=strategy, moved_fraction=focus)
    for start in range(0, len(rows), round_size):
        memory.add(rows[start : start + round_size])
    state, after, goal, _, _ = sampled(memory, 300)
    assert len(memory) == min(capacity, sum(lengths))
    np.testing.assert_array_equal(after, state + 1)
    np.testing.assert_array_equal(goal // 100, state // 100)
    assert strategy == "episode" or np.all(goal > state)
    if strategy == "final" and capacity >= max(lengths):
        np.testing.assert_array_equal(goal % 100, np.array(lengths)[state.astype(int) // 100])


def test_n_step_rewards_are_all_for_the_new_goal_and_stay_in_the_episode():
    memory = line_buffer(strategy="final", n_step=3)
    for states in ([0, 1, 2, 3, 4], [10, 11]):
        memory.add(episode(states))
    rows = {tuple(np.round(row, 3).tolist()) for row in np.float64(sampled(memory)).T}
    assert rows == {
        (0, 3, 4, -2.71, 0.729),
        (1, 4, 4, -1.9, 0.729),
        (2, 4, 4, -1, 0.81),
        (3, 4, 4, 0, 0.9),
        (10, 11, 11, 0, 0.9),
    }


def test_an_n_step_return_stops_at_a_relabelled_success_that_ends_the_episode():
    rules = GoalRules(sparse, lambda a, d, info: sparse(a, d, info) == 0)
    memory = buffer_for(LINE_GOALS, rules, n_step=3)
    memory.add(episode([0, 1, 2, 3, 4]))
    state, after, goal, reward, discount = sampled(memory)
    np.testing.assert_array_equal(after, np.minimum(goal, state + 3))
    np.testing.assert_array_equal(discount == 0, after == goal)
    np.testing.assert_allclose(reward, np.array([0, 0, -1, -1.9, -2.71])[np.int64(goal - state)])


def test_an_abandoned_episode_is_not_joined_to_the_next():
    memory = line_buffer(strategy="final")
    memory.add(episode([0, 1, 2, 3])[:2])
    assert len(memory) == 0
    memory.end_episodes()
    memory.add(episode([10, 11]))
    state, _, goal, _, _ = sampled(memory)
    assert set(zip(state, goal, strict=True)) == {(0, 2), (1, 2), (10, 11)}


def test_the_arguments_of_compute_reward_are_not_swapped():
    def difference(achieved, desired, info):
        return (achieved - desired)[..., 0]

    memory = line_buffer(difference, strategy="final")
    memory.add(episode([5, 3, 1], reward=difference))
    _, after, goal, reward, _ = sampled(memory)
    assert set(zip(after, goal, reward, strict=True)) == {(3, 1, 2), (1, 1, 0)}


@pytest.mark.parametrize(
    "one_goal",
    [
        lambda a, d, info: -float(np.linalg.norm(a - d) > 0.15),
        lambda a, d, info: 0.0 if np.hypot(*(a - d)) <= 0.15 else -1.0,
        # The right shape on a batch, and wrong only for near pairs.
        lambda a, d, info: -1.0 * (np.linalg.norm(a - d) + 0 * a[..., 0] > 0.15),
    ],
)
def test_a_reward_written_for_one_goal_is_called_row_by_row_with_one_warning(one_goal):
    env = Point()
    env.compute_reward = one_goal
    memory = filled_from(env, 200)
    with pytest.warns(TfrlWarning, match="row by row") as caught:
        results = [sampled(memory, 300) for _ in range(2)]
    assert len(caught) == 1
    _, after, goal, reward, _ = results[1]
    np.testing.assert_array_equal(reward, Point().compute_reward(after, goal, {}))


def test_a_reward_that_works_in_place_harms_nothing():
    def in_place(achieved, desired, info):
        achieved -= desired
        return sparse(achieved, 0, info)

    memory = line_buffer(in_place, strategy="final")
    memory.add(episode([0, 1, 2]))
    assert set(sampled(memory)[1]) == {1, 2}


def test_a_reward_that_disagrees_with_step_is_an_error_that_shows_both():
    with pytest.raises(TfrlError, match="returned the reward -7, but compute_reward gives -1"):
        filled_from(gym.wrappers.TransformReward(Point(), lambda reward: 7 * reward))


@pytest.mark.parametrize(
    "cost",
    [
        lambda info: info["cost"],
        lambda info: info.get("cost", 0.0),
        lambda info: info["cost"] if isinstance(info, dict) else [one["cost"] for one in info],
    ],
)
def test_a_reward_that_reads_info(cost):
    env = Point()
    env.compute_reward = lambda a, d, info: Point().compute_reward(a, d, info) - cost(info)
    with warnings.catch_warnings(action="ignore", category=TfrlWarning):
        assert sorted(set(sampled(filled_from(env, 200))[3])) == pytest.approx([-1.3, -0.3])


class WithRule(Point):
    def compute_terminated(self, achieved, desired, info):
        return bool(np.linalg.norm(achieved - desired) < 0.15)


class WithStub(Point):
    def compute_terminated(self, achieved, desired, info):
        raise NotImplementedError


class WithStaleRule(Point):
    def compute_terminated(self, achieved, desired, info):
        return info["is_success"]


@pytest.mark.parametrize("kind", [Point, WithRule, WithStub, WithStaleRule])
@pytest.mark.parametrize("rewards", [(-1, 0), (0, 1)])
def test_where_success_ends_an_episode_a_relabelled_success_does_too(kind, rewards):
    memory = filled_from(kind(ends=True, rewards=rewards), strategy="episode", relabel_fraction=0.8)
    *_, reward, discount = sampled(memory)
    assert set(reward) == set(rewards)
    np.testing.assert_array_equal(discount == 0, reward == rewards[1])


def test_with_dense_rewards_the_ending_distance_is_learned():
    *_, reward, discount = sampled(filled_from(Point(ends=True, rewards="dense"), 4000))
    assert np.all(discount[reward > -0.13] == 0)
    assert np.all(discount[reward < -0.15] > 0)


def test_a_failure_stays_terminal_under_any_goal():
    memory = line_buffer(strategy="episode")
    memory.add(episode([0, 1, 2, 3], terminated=True))
    _, after, _, _, discount = sampled(memory)
    np.testing.assert_array_equal(discount == 0, after == 3)


def test_in_fetch_nothing_is_terminal_and_the_reward_is_found_behind_wrappers():
    env = gym.wrappers.RecordEpisodeStatistics(tfrl.make_env("FetchReach-v4"))
    *_, reward, discount = sampled(filled_from(env, 100))
    assert set(reward) == {-1, 0}
    assert np.all(discount > 0)


def test_episodes_that_moved_get_their_share():
    memory = line_buffer(moved_fraction=0.8)
    for states in [[0, 0, 0]] * 9 + [[5, 6, 7]]:
        memory.add(episode(states))
    assert np.mean(sampled(memory)[0] >= 5) == pytest.approx(0.8 + 0.2 / 10, abs=0.03)


def test_episodes_that_moved_lose_their_share_once_overwritten():
    memory = line_buffer(capacity=4, moved_fraction=1)
    for start in range(0, 90, 10):
        memory.add(episode([start, start + 1, start + 2]))
    assert set(sampled(memory)[0]) == {70, 71, 80, 81}
    memory.add(episode([5, 5, 5]))
    assert set(sampled(memory)[0]) == {80, 81}
    memory.add(episode([6, 6, 6]))
    assert set(sampled(memory)[0]) == {5, 6}


def test_a_goal_that_was_already_met_is_swapped_for_a_real_one():
    memory = line_buffer(strategy="final", swap_met_goals=1)
    memory.add(episode([0, 1, 1, 1]))
    state, _, goal, reward, _ = sampled(memory)
    assert set(zip(state, goal, reward, strict=True)) == {(0, 1, 0), (1, -9, -1)}


def test_steps_outside_the_goal_region_are_left_out_of_oversampling_and_statistics():
    memory = line_buffer(moved_fraction=1, region_margin=0.2)
    rows = episode([0, 5, 11, 13, 90], goal=10.0)  # The region is -2 to 12.
    memory.add(rows)
    assert set(sampled(memory)[2]) == {5, 11}
    assert memory.observations_for_statistics(rows)["achieved_goal"].max() == 11


def test_a_full_buffer_costs_no_more_than_an_almost_empty_one():
    def cost(episodes):
        memory = line_buffer(capacity=200_000, moved_fraction=0.8)
        rows = episode(np.arange(1001))
        for _ in range(episodes):
            memory.add(rows)
        times = []
        for _ in range(30):
            started = time.process_time()
            memory.sample(1, 256)
            times.append(time.process_time() - started)
        tracemalloc.start()
        memory.add(rows[:10])
        memory.sample(1, 256)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return min(times), peak

    (short_time, short_bytes), (full_time, full_bytes) = cost(2), cost(210)
    assert full_bytes < 1.2 * short_bytes
    assert full_time < 3 * short_time  # Work that grew with the buffer would be 100 times more.
