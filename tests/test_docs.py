"""The manual's code runs, its commands are valid, and its links lead somewhere."""

import re
import shlex

import gymnasium as gym
import pytest
from probes import ROOT

import tfrl
from tfrl.agents.core.agent import Agent
from tfrl.cli import _parser, planning, train

PAGES = [ROOT / "README.md", ROOT / "savedmodels" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [(page.name, code) for page in PAGES for code in pattern.findall(page.read_text())]


# The client's block needs a server: test_client.py has one, and runs the longer example.
CODE = [pytest.param(code, id=name) for name, code in blocks("python") if "Client(" not in code]


@pytest.mark.parametrize("code", CODE)
def test_python(code, tmp_path, monkeypatch):
    """As written, but that training and scoring are cut short."""
    monkeypatch.chdir(tmp_path)
    fit, evaluate = Agent.fit, Agent.evaluate
    brief = {"steps": 16, "validation_episodes": 1}
    monkeypatch.setattr(Agent, "fit", lambda *given, **named: fit(*given, **named | brief))
    monkeypatch.setattr(
        Agent, "evaluate", lambda *given, **named: evaluate(*given, **named | {"episodes": 1})
    )
    names = {}
    exec(code, names)
    if "agent" in names:
        assert names["agent"].env_steps == 16
    else:
        assert gym.registry.pop("Gantry-v0").max_episode_steps == 50


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [line for _, code in blocks("sh") for line in code.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("tfrl ")]
    assert len(commands) > 15
    for command in commands:
        arguments = _parser().parse_args(command)
        if arguments.command == "train" and arguments.env:
            plan = planning.make_plan(arguments)
            if plan.settings:
                assert type(train._make_agent(plan)).__name__ in tfrl.agents.__all__
        elif "savedmodels/" in str(getattr(arguments, "path", "")):
            assert (ROOT / arguments.path).exists()


def test_links():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
                anchors = {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles}
                assert anchor in anchors, (page, anchor)
