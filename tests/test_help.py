"""Every setting shows in `help`, in signatures and in an editor, from its one definition."""

import inspect
import pydoc

import jedi
import pydantic
import pytest
from probes import ROOT, UNIT

from tfrl import _write_stubs
from tfrl.agents import DQN, SAC


def test_signatures_and_help_have_every_setting(any_agent_class):
    agent_class = any_agent_class
    settings = agent_class.Hyperparameters
    constructor, for_env = map(inspect.signature, (agent_class, agent_class.for_env))
    assert list(constructor.parameters)[:2] == ["observation_space", "action_space"]
    assert list(for_env.parameters) == ["env", *list(constructor.parameters)[2:]]
    own_part = pydoc.plaintext.document(agent_class).partition("Method resolution order")[0]
    for name, value in settings():
        assert constructor.parameters[name].default == value
        assert len(settings.describe(name)) > 10
        assert f"{name}: {settings.describe(name)} Default: `{value!r}`." in own_part


def test_a_subclass_shows_its_own_settings_too():
    class Soft(DQN):
        """Mine."""

        class Hyperparameters(DQN.Hyperparameters):
            gamma: float = 0.5
            softness: float = pydantic.Field(0.03, description="How soft.")

    class Wrapped(Soft):
        def __init__(self, size):
            super().__init__(UNIT, size)

    class Inherits(Wrapped):
        pass

    assert inspect.signature(Soft).parameters["softness"].default == 0.03
    assert Soft.__doc__.startswith("Mine.")
    assert "softness: How soft. Default: `0.03`." in Soft.__doc__
    assert "gamma: Discount factor. Default: `0.5`." in Soft.__doc__
    assert list(inspect.signature(Inherits).parameters) == ["size"]
    assert "gamma" not in inspect.signature(SAC(UNIT, UNIT, hidden_units=())).parameters


def test_the_stubs_are_current():
    assert _write_stubs.PATH.read_text() == _write_stubs.stubs(), "Run: make stubs"


@pytest.mark.parametrize("call", ["SAC(a, b, ", "SAC.for_env(env, "])
def test_an_editor_completes_the_settings(call, tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    script = jedi.Script(f"from tfrl.agents import SAC\n{call}target_", project=jedi.Project(ROOT))
    assert "target_entropy=" in [completion.name for completion in script.complete()]
