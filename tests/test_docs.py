"""The manual's code runs, and its commands are valid. `make docs` checks its links."""

import functools
import re
import shlex
import sys

import gymnasium as gym
import numpy as np
import pytest
from helpers import known
from model_server import Double
from probes import ROOT

import tfrl
from tfrl.agents.core.agent import Agent
from tfrl.agents.offline.base import Offline
from tfrl.cli import main, planning
from tfrl.cli.parser import make_parser
from tfrl.runs.training import make_agent

TUTORIAL = ROOT / "docs" / "tutorial.md"
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {TUTORIAL})]
# Enough for a whole Fetch episode, and then a round of updates.
STEPS = 128
EARLY_UPDATES = {"num_envs": 1, "warmup_steps": 64, "collect_steps": 64, "xla": False}


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Runs in a new directory, and forgets the tank's modules and registration afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    gym.registry.pop("Tank-v0", None)
    for module in ("tank", "examples.tank"):
        sys.modules.pop(module, None)


# The client's block needs a server, which the tutorial's test has. Studies and trackers
# have tests of their own.
CODE = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in blocks("python", page)
    if "Client(" not in code and not re.search(r"tfrl\.tune\(|\.MLflow\(", code)
]


@pytest.mark.parametrize("code", CODE)
def test_python(code, tmp_path, monkeypatch):
    """As written, except that training and evaluation are short, and updates start early."""
    evaluate, preset = Agent.evaluate, Agent.preset.__func__
    brief = {"steps": STEPS, "validation_episodes": 1}

    def short_fit(*given, fit, **named):
        return fit(*given, **named | brief)

    def early_preset(kind, envs):
        return preset(kind, envs) | known(kind, EARLY_UPDATES)

    for kind in (Agent, Offline):
        monkeypatch.setattr(kind, "fit", functools.partialmethod(short_fit, fit=kind.fit))
    monkeypatch.setattr(tfrl, "estimate_return", functools.partial(tfrl.estimate_return, steps=1))
    monkeypatch.setattr(Agent, "preset", classmethod(early_preset))
    monkeypatch.setattr(
        Agent, "evaluate", lambda *given, **named: evaluate(*given, **named | {"episodes": 1})
    )
    script = tmp_path / "script.py"  # AutoGraph reads a subclass's source.
    script.write_text(code)
    names = {"__name__": "script"}
    exec(compile(code, script, "exec"), names)
    agent = names["agent"]
    assert (agent.env_steps or agent.updates) == STEPS
    assert agent.updates > 0
    assert np.isfinite([agent.history.history[key] for key in agent.log_keys]).all()


def test_commands():
    pages = [*PAGES, TUTORIAL]
    lines = [line for page in pages for code in blocks("sh", page) for line in code.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("tfrl ")]
    assert len(commands) > 15
    for command in commands:
        arguments = make_parser().parse_args(command)
        if (
            arguments.command == "train"
            and arguments.env
            and not (arguments.data or arguments.init)
        ):
            plan = planning.make_plan(arguments)
            if plan.settings:
                assert type(make_agent(plan)).__name__ in tfrl.agents.__all__
        elif "savedmodels/" in str(getattr(arguments, "path", "")):
            assert (ROOT / arguments.path).exists()


def without_numbers(text):
    return " ".join(re.sub(r"-?\d[\d,.:]*(e[+-]\d+)?", "0", text).split())


def test_the_tutorial(tmp_path, capsys):
    """With a sixth of its training: the output is as quoted, and the served policy is good."""
    environment, client = blocks("python", TUTORIAL)
    assert environment == (ROOT / "examples" / "tank.py").read_text()
    (tmp_path / "tank.py").write_text(environment)
    sessions = blocks("console", TUTORIAL)
    assert len(sessions) == 4
    for session in sessions:
        command, *quoted = session.replace("/home/you/tank", str(tmp_path)).splitlines()
        assert main(shlex.split(command.replace("--steps 30000", "--steps 5000"))[2:]) == 0
        printed = without_numbers(capsys.readouterr().out)
        # Whether it was still improving depends on the run's length.
        for line in (line for line in quoted if "--resume" not in line):
            assert without_numbers(line) in printed

    server = Double({"tank": tmp_path / "models" / "tank"})
    try:
        names = {}
        address = "http://localhost:8501/v1/models/tank"
        assert address in client
        exec(client.replace(address, server.address("rest", "tank")), names)
    finally:
        server.close()
    (quoted,) = blocks("text", TUTORIAL)
    assert without_numbers(capsys.readouterr().out) == without_numbers(quoted)
    assert names["level"] == pytest.approx(names["setpoint"], abs=4)


def test_the_reference_has_every_public_name():
    generated = {"tfrl.Hindsight", "tfrl.Linear", "tfrl.Table"}  # As tables, like the agents.
    text = "".join(page.read_text() for page in ROOT.glob("docs/reference/*.md"))
    public = {f"tfrl.{name}" for name in tfrl.__all__}
    public |= {f"tfrl.callbacks.{name}" for name in tfrl.callbacks.__all__}
    assert {name for name in public if name not in text} == generated
