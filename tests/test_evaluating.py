"""`tfrl.evaluate` and `tfrl evaluate`: rows, intervals, scenarios and comparisons."""

import csv
import json
import math
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from helpers import small
from probes import ROOT, Counter
from scipy import stats

import tfrl
from tfrl import TfrlError, TfrlWarning
from tfrl.agents import DQN
from tfrl.cli import main
from tfrl.envs import stepping
from tfrl.envs.making import EnvRecipe
from tfrl.evaluation import intervals

CARTPOLE = ROOT / "savedmodels" / "CartPole-v1"


class Dice(gym.Env):
    """Lasts 1 + seed % 3 steps. Each pays the action times `stake`, plus the seed."""

    observation_space = spaces.Box(0, np.inf, (1,), np.float64)
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.number, self.time = (seed or 0) % 1000, 0
        self.stake = (options or {}).get("stake", 1)
        return np.array([self.number + 0.1]), {}

    def step(self, action):
        self.time += 1
        info = {"is_success": action == 2, "time": self.time, "action": action}
        reward, ends = action * self.stake + self.number, self.time > self.number % 3
        return np.array([self.number + 0.1]), reward, ends, False, info


def one(observation):
    return 1


def by_parity(observation):
    return 2 * (int(observation[0]) % 2)


def by_hand(act, env, seed, **keywords):
    observation, total, ended = env.reset(seed=seed, **keywords)[0], 0, False
    while not ended:
        observation, reward, *endings, _ = env.step(act(observation))
        total, ended = total + reward, any(endings)
    return total


def column(result, key="episode_return"):
    return [row[key] for row in result.rows]


@pytest.fixture(scope="module")
def agent():
    return small(Dice, DQN, num_envs=3, evaluation_epsilon=0)


def test_intervals_by_hand():
    assert intervals.mean_interval([1, 2, 3]) == pytest.approx((-0.4841, 4.4841), abs=1e-4)
    assert intervals.mean_interval([5]) == (-math.inf, math.inf)
    assert intervals.rate_interval([1] * 10) == pytest.approx((0.025**0.1, 1))
    assert intervals.rate_interval([0] * 10) == pytest.approx((0, 1 - 0.025**0.1))
    margin = max(np.roots([100 + 38.41459, -10 - 38.41459, 0.25]))  # (10d - 1/2)² = z² 10d(1 - d)
    agreeing = intervals.rate_difference([1] * 10, [1] * 10)
    assert agreeing == pytest.approx((0, -margin, margin, 0, 10, 0), abs=1e-6)


@pytest.mark.parametrize(("win", "loss"), [(0.02, 0), (0.3, 0.1), (0.5, 0.5), (0.8, 0)])
def test_the_interval_of_paired_successes_covers_the_truth(win, loss):
    n = 10

    def covers(wins, losses):
        ties = [0] * (n - wins - losses)
        found = intervals.rate_difference(
            [1] * wins + [0] * losses + ties, [0] * wins + [1] * losses + ties
        )
        return found.low <= win - loss <= found.high

    counts = [(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a) if covers(a, b)]
    assert stats.multinomial.pmf(counts, n, [win, loss, 1 - win - loss]).sum() >= 0.95


@pytest.mark.parametrize("env", [Dice, Dice(), lambda: SyncVectorEnv([Dice] * 2)])
def test_each_rows_seed_repeats_its_episode(agent, env):
    results = tfrl.evaluate([agent, by_parity], env, episodes=8, seed=5)
    assert list(results) == ["DQN", "by_parity"]
    assert column(results["DQN"], "seed") == column(results["by_parity"], "seed")
    assert column(results["DQN"], "episode") == list(range(8))
    for result, act in zip(results.values(), (agent.act, by_parity), strict=True):
        assert column(result) == [by_hand(act, Dice(), seed) for seed in column(result, "seed")]
    assert results["DQN"] == agent.evaluate(Dice, episodes=8, seed=5)


def test_without_a_seed_the_policies_still_share_their_episodes():
    assert tfrl.evaluate([one, one], Dice, episodes=5).difference("one", "one 2").ties == 5


@pytest.mark.parametrize("env", [Dice, lambda: SyncVectorEnv([Dice] * 2)])
def test_chosen_seeds_and_options(agent, env):
    seeds, options = np.array([4, 0, 2, 9, 1]), {"stake": 10}
    results = tfrl.evaluate({"a": agent, "b": one}, env, seeds=seeds, options=options)
    assert column(results["b"]) == [28, 10, 36, 19, 22]
    expected = [by_hand(agent.act, Dice(), int(x), options=dict(options)) for x in seeds]
    assert column(results["a"]) == expected


def test_a_comparison_by_hand(tmp_path):
    keys = {"time": "last", "action": "sum"}
    results = tfrl.evaluate({"=a,b": by_parity, "one": one}, Dice, seeds=range(4), info_keys=keys)
    gaps = [-1, 2, -3, 1]
    low, high = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert results.difference("=a,b", "one") == pytest.approx((-0.25, low, high, 2, 0, 2))
    assert results.difference("=a,b", "one", "success_rate")[3:] == (2, 2, 0)
    assert (results["one"]["info_time"], results["=a,b"]["info_action"]) == (1.75, 1.5)
    assert "higher in 2, equal in 0, lower in 2" in results.summary()
    with pytest.raises(TfrlError, match="Did you mean 'info_time'"):
        results.difference("one", "one", "info_tim")
    results.to_csv(tmp_path / "table.csv")
    lines = (tmp_path / "table.csv").read_text().splitlines()
    header = "policy,episode,seed,episode_return,episode_length,success,info_time,info_action"
    assert (lines[0], lines[2], len(lines)) == (header, '"\'=a,b",1,1,6.0,2,1,2.0,4.0', 9)


def test_a_seed_repeats_the_random_actions_of_its_episode():
    agent = small(Dice, DQN, num_envs=3, evaluation_epsilon=0.5)
    result = tfrl.evaluate(agent, Dice, episodes=12, seed=0)
    backwards = tfrl.evaluate(agent, Dice(), seeds=column(result, "seed")[::-1])
    assert column(backwards)[::-1] == column(result)
    assert column(result) != [by_hand(agent.act, Dice(), x) for x in column(result, "seed")]


def test_a_controller_is_reset_and_sees_raw_observations():
    class Controller:
        def __init__(self):
            self.episodes = []

        def reset(self):
            self.episodes.append([])

        def act(self, observation):
            self.episodes[-1].append(observation.item())
            return 0

    tfrl.evaluate(controller := Controller(), Dice, seeds=[1, 2])
    assert controller.episodes == [[1.1] * 2, [2.1] * 3]
    with pytest.raises(TfrlError, match="one episode at a time"):
        tfrl.evaluate(controller, SyncVectorEnv([Dice] * 2))


def test_a_function_can_ask_for_the_mask():
    def last_legal(observation, action_mask):
        return np.flatnonzero(action_mask[:4])[-1]

    assert tfrl.evaluate(last_legal, "Taxi-v4", episodes=2)["episode_return"] == -200
    with pytest.raises(TfrlError, match="environment gives none"):
        tfrl.evaluate(last_legal, Dice)


def test_a_function_in_episodes_that_never_end(monkeypatch):
    monkeypatch.setattr(stepping, "STEP_LIMIT", 50)
    with pytest.warns(TfrlWarning, match="only 1 of the 100 episodes"):
        result = tfrl.evaluate(lambda _: np.zeros(1), Counter(np.inf))
    assert (result["episodes"], result["episode_return"]) == (1, 50)


def test_a_vector_env_that_seeds_itself():
    env = gym.make_vec("CartPole-v1", 2)
    assert column(tfrl.evaluate(one, env, episodes=3), "seed") == [None] * 3
    with pytest.warns(TfrlWarning, match="may play different"):
        tfrl.evaluate([one, one], env, episodes=3)
    with pytest.raises(TfrlError, match="cannot have chosen seeds"):
        tfrl.evaluate(one, env, seeds=[1])


@pytest.mark.parametrize(
    ("policy", "arguments", "message"),
    [
        (one, {"seeds": []}, "a seed for each episode"),
        (one, {"seeds": 5}, "a seed for each episode"),
        (one, {"seeds": [-1]}, "at least 0"),
        (one, {"seeds": [1], "seed": 0}, "Keep one"),
        (one, {"seeds": [1], "episodes": 2}, "lists 1 episodes"),
        (one, {"options": [{}]}, "evaluate once for each"),
        (one, {"info_keys": {"tim": "sum"}}, "in 10 episodes.*Did you mean 'time'"),
        (one, {"info_keys": {"time": "max"}}, '"sum", "last" or "mean"'),
        ("runs/a", {}, r"tfrl.load\('runs/a'\)"),
        (DQN, {}, "is a class"),
        ([one, 3], {}, "A policy is"),
        ({}, {}, "no policy"),
        (lambda _: None, {}, "returned None"),
    ],
)
def test_bad_arguments(policy, arguments, message):
    with pytest.raises(TfrlError, match=message):
        tfrl.evaluate(policy, Dice, **arguments)


def test_a_policy_for_other_spaces_is_refused_before_any_plays(agent):
    def never(observation):
        raise AssertionError

    with pytest.raises(TfrlError, match="b: The agent was built for"):
        tfrl.evaluate({"a": never, "b": agent}, "CartPole-v1")


@pytest.fixture
def rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_rules.py").write_text("def lean(seen):\n    return int(seen[2] > 0)\n")
    yield
    sys.modules.pop("my_rules", None)


def test_the_command_compares_an_export_with_a_function(rules, tmp_path, capsys):
    flags = ["--seeds", "7,", "08", "--option", "low=0.04", "--env-arg", "max_episode_steps=70"]
    command = ["evaluate", "my_rules:lean", str(CARTPOLE), *flags, "--table", "a.csv"]
    assert main([*command, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    lean, env = sys.modules["my_rules"].lean, gym.make("CartPole-v1")
    expected = [by_hand(lean, env, seed, options={"low": 0.04}) for seed in (7, 8)]
    assert [float(row["episode_return"]) for row in rows] == [*expected, 70, 70]
    assert [row["seed"] for row in rows] == ["7", "8"] * 2
    gap = printed["differences"][0]
    assert (gap["mean"], gap["losses"]) == (np.mean(expected) - 70, 2)
    assert printed["policies"]["my_rules:lean"]["episode_return_low"] < np.mean(expected)
    assert main(command) == 0  # Its own table is replaced.
    assert "2 policies on CartPole-v1, 2 episodes, chosen seeds" in capsys.readouterr().out


def test_each_stored_policy_keeps_its_own_wrappers(rules, capsys):
    limit = {"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 3}}
    small(EnvRecipe("CartPole-v1", {}, [limit]), DQN).save("short.keras")
    policies = ["short.keras", str(CARTPOLE), "my_rules:lean"]
    assert main(["evaluate", *policies, "--episodes=1", "--json"]) == 0
    out, notes = capsys.readouterr()
    assert [one["episode_length"] for one in json.loads(out)["policies"].values()] == [3, 500, 3]
    assert "plays with its own wrappers" in notes


def test_json_has_no_infinity(rules, capsys):
    assert main(["evaluate", "my_rules:lean", "--env=CartPole-v1", "--episodes=1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["episode_return_low"] is None


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("my_rules:lean", "--env ID"),
        ("my_rules:leen", "Did you mean 'lean'"),
        ("my_rules.py:lean", "without folders or .py"),
        ("no_rules:lean", "could not be imported"),
        ("my_rules:lean --table my_rules.py", "is not a table of episodes"),
        ("my_rules:lean --table my_rules.py/a.csv", "is a file"),
        ("my_rules:lean --seeds 1 --episodes 2", "leave out --seed and --episodes"),
        ("my_rules:lean --info-key cost", "KEY=sum"),
        ("my_rules:lean --env CartPole-v1 --info-key cost=sum", "which had no keys"),
    ],
)
def test_bad_flags(rules, command, message, capsys):
    assert main(["evaluate", *command.split()]) == 2
    assert message in capsys.readouterr().err
