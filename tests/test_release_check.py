"""A policy that is clearly worse than the served one is not published."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
from helpers import fit, small
from model_server import export
from probes import UNIT, Aim

from tfrl import Releases, TfrlError, TfrlWarning
from tfrl.agents import DDPG
from tfrl.agents.core.release_check import ScoreCheck
from tfrl.cli import main
from tfrl.envs.making import EnvRecipe
from tfrl.serving import publish


class Lottery(Aim):
    """Pays the action, and a far larger bonus that depends on the episode alone."""

    action_space = UNIT

    def __init__(self, success=None, luck=0):
        self.success, self.luck = success, luck

    def step(self, action):
        info = {} if self.success is None else {"is_success": self.success * action[0] > 0}
        gain = action[0] * (np.sign(self.x[0]) if self.luck else 1)
        return self.x, float(100 * self.x[0] + gain), True, False, info


gym.register("Lottery-v0", Lottery)


def leaning(bias, agent=None):
    """Plays tanh(bias) everywhere."""
    agent = agent or DDPG(UNIT, UNIT, hidden_units=(4,))
    *weights, last = (np.zeros_like(x) for x in agent.policy.actor.get_weights())
    agent.policy.actor.set_weights([*weights, last + bias])
    return agent


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "1"
    export(leaning(0.1), path)
    return path


@pytest.fixture
def folder(served, tmp_path, monkeypatch):
    monkeypatch.setattr(publish, "verify", lambda *_: "no runtime")  # Slow, and tested elsewhere.
    return shutil.copytree(served, tmp_path / "m" / "1").parent


def test_a_small_loss_is_found_beneath_large_noise_and_force_overrides_it(folder):
    loss = f"{-np.tanh(0.1):.4g}"
    message = f"clearly worse than .*1.* same 50 episodes.* {loss} to {loss}.*force=True"
    with pytest.raises(TfrlError, match=message):
        leaning(0).publish(folder, env=Lottery)
    assert [path.name for path in folder.iterdir()] == ["1"]
    assert leaning(0).publish(folder, env=Lottery, force=True).name == "2"


@pytest.mark.parametrize(
    ("bias", "arguments", "worse_in"),
    [
        (0.2, {}, None),
        (0.2, {"luck": 1}, None),  # One of these two has the lower mean, but not clearly.
        (0.0, {"luck": 1}, None),
        (-0.1, {"success": 1}, "success_rate"),
        (-0.1, {"success": -1}, None),  # It succeeds more often, for a lower return.
        (0.05, {"success": 1}, "episode_return"),
    ],
)
def test_what_counts_as_clearly_worse(bias, arguments, worse_in, served):
    check = ScoreCheck(leaning(bias), "other weights", lambda: lambda: Lottery(**arguments), 50)
    if worse_in:
        with pytest.raises(TfrlError, match=f"its {worse_in} is"):
            check(served)
    else:
        check(served)
    assert len(check.comparison["new"].rows) == 50


def test_the_environment_is_by_default_the_one_that_fit_validated_on(folder):
    agent = small(Lottery)
    fit(agent, Lottery)
    with pytest.raises(TfrlError, match="clearly worse"):
        leaning(0, agent).publish(folder)


def test_without_an_environment_it_says_that_nothing_was_compared(folder):
    with pytest.warns(TfrlWarning, match="without a comparison"):
        assert leaning(0).publish(folder).name == "2"


def test_the_served_versions_environment_is_used_but_imports_nothing(folder, tmp_path, monkeypatch):
    (tmp_path / "stranger.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    for id, message in [("Lottery-v0", "clearly worse"), ("stranger:Lottery-v0", "trust")]:
        old = leaning(0.3)
        old.provenance.env = EnvRecipe(id)
        old.publish(folder, force=True)
        with pytest.raises(TfrlError, match=message):
            leaning(0).publish(folder)
    with pytest.raises(TfrlError, match=r"could not be compared.*stranger.*trust"):
        leaning(0, old).publish(folder)  # As an agent from a downloaded file would.


def test_a_version_that_another_publisher_adds_meanwhile_is_compared_too(folder, monkeypatch):
    def verify(*_):
        export(leaning(0.5), folder / "2")

    monkeypatch.setattr(publish, "verify", verify)
    with pytest.raises(TfrlError, match=r"clearly worse than .*2,"):
        leaning(0.3).publish(folder, env=Lottery)
    assert sorted(path.name for path in folder.glob("[!.]*")) == ["1", "2"]


def test_the_version_to_beat_is_the_one_that_the_config_serves(folder):
    leaning(0.5).publish(folder, env=Lottery)
    config = folder / "models.config"
    config.write_text(config.read_text().replace("all {}", "specific { versions: 1 }"))
    with pytest.warns(TfrlWarning, match="published but not served"):
        leaning(0.3).publish(folder, env=Lottery)
    assert (Releases(folder).versions, Releases(folder).served) == ([1, 2, 3], 1)


def test_the_command_line(folder, tmp_path, capsys):
    for name, bias in (("worse", 0), ("better", 0.2)):
        agent = leaning(bias)
        agent.provenance.env = EnvRecipe("Lottery-v0")
        agent.save(tmp_path / f"{name}.keras")

    def run(name, *flags):
        status = main(["export", str(tmp_path / f"{name}.keras"), "--to", str(folder), *flags])
        return status, "".join(capsys.readouterr())

    status, text = run("worse", "--episodes", "7")
    assert (status, "same 7 episodes" in text, "--force" in text) == (2, True, True)
    status, text = run("better", "--env", "Nowhere-v0")
    assert (status, "could not be compared" in text) == (2, True)
    status, text = run("better")
    assert (status, "higher in 50" in text, "docker compose" in text) == (0, True, True)
    assert run("worse", "--env-arg", "luck=1")[0] == 0
    assert run("better")[0] == 0
    assert run("worse", "--force")[0] == 0
    assert Releases(folder).versions == [1, 2, 3, 4, 5]
