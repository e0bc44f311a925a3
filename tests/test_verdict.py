"""A run ends by saying how it went."""

import math
import shlex

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from probes import UNIT, Sampler, layouts

from tfrl.cli import main
from tfrl.reports.verdict import Score, Verdict
from tfrl.training.baselines import Baseline


def score(mean, std=0.0, **more):
    return Score({"episode_return": mean, "episode_return_std": std, "episodes": 25, **more})


def verdict(policy, random, idle, validations=(0, 0, 0), **history):
    history = {"episode_return": [1, 2], "episode_return_std": [1, 1], **history}
    return Verdict(policy, random, idle, history | {"val_episode_return": validations})


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_lead_counts_from_two_standard_errors(unit):
    other = score(0, 15 * unit)  # With a deviation of 20, the difference has an error of 5.
    assert score(10.1 * unit, 20 * unit).beats(other)
    assert not score(9.9 * unit, 20 * unit).beats(other)
    assert score(-unit, success_rate=0.5).beats(score(0, success_rate=0.04))


def test_a_score_is_printed_without_exponents():
    assert str(score(-27051, 1666)) == "return -27050 ± 330 (25 episodes)"


@pytest.mark.parametrize(
    ("validations", "is_improving"),
    [
        ([1, 5], None),
        ([1, 5, 9], True),
        ([1, 2, 80, 90, 100, 100], True),
        ([1, 100, 101], False),
    ],
)
def test_the_trend(validations, is_improving):
    assert verdict(score(9), score(0), score(0), validations).is_improving() is is_improving


@pytest.mark.parametrize(
    ("scores", "history", "cause"),
    [
        ((0, 0, 0), {"episode_return": [math.nan] * 2}, "No training episode ended"),
        ((0, 0, 0), {"episode_return": [-9, -9], "episode_return_std": [0, 0]}, "the return -9"),
        ((0, 0, 0), {"validations": [-9, -5, 0]}, "more steps"),
        ((0, 0, 0), {"success_rate": [math.nan, 0]}, "No training episode succeeded"),
        ((0, -30, 0), {}, "doing nothing"),
        ((-5, 0, -5), {}, "stuck in a loop"),
        ((0, 0, 0), {}, "all that the reward depends on"),
    ],
)
def test_the_likely_cause(scores, history, cause):
    found = verdict(*map(score, scores), **history)
    assert not found.has_learned
    assert cause in found.likely_cause()


def test_doing_nothing_is_the_action_nearest_to_zero():
    box = spaces.Box(np.float32([-1, 2]), np.float32([5, 3]))
    env = Sampler(UNIT, spaces.Tuple([box, spaces.Discrete(3, start=-1)]))
    push, choice = Baseline(*layouts(env)).act([0.0])
    assert (push.tolist(), choice) == ([0, 2], 0)


class Lever(gym.Env):
    observation_space, action_space = UNIT, spaces.Discrete(2)

    def __init__(self, prize):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        return np.float32([0]), {}

    def step(self, action):
        return np.float32([0]), self.prize * float(action), True, False, {}


@pytest.mark.parametrize("prize", [4, 0])
def test_the_command_gives_baselines_and_a_way_on(prize, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(gym.registry, "Lever-v0", gym.envs.registration.EnvSpec("Lever-v0", Lever))
    flags = "--agent a2c --steps 384 --set steps_per_epoch=128 --set xla=false"
    run = ["--out", str(tmp_path / "my run"), f"--env-arg=prize={prize}", *flags.split()]
    assert main(["train", "Lever-v0", *run]) == 0
    out, errors = capsys.readouterr()
    assert f"This policy      return {prize} ± 0 (38 episodes)" in out
    assert "Always action 0  return 0 ± 0 (10 episodes)" in out
    random = float(out.partition("Random actions   return ")[2].split()[0])
    assert random == pytest.approx(prize / 2, abs=1.7)
    assert ("Every training episode had the return 0" in errors) == (prize == 0)
    assert "It had stopped improving." in out
    assert main(shlex.split(out.partition("To train longer: tfrl")[2])) == 0
    assert "768 steps" in capsys.readouterr().out
