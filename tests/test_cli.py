import csv
import json
import subprocess
import sys

import keras
import pytest
import yaml
from helpers import python
from probes import same_weights

from tfrl.cli import main

TINY = ["--set", "hidden_units=8", "--set", "validation_episodes=1", "--steps", "600"]


def tfrl(*arguments):
    return main([str(argument) for argument in arguments])


def test_the_main_job_from_train_to_the_score_of_the_export(tmp_path, capsys):
    command = ["train", "FetchReach-v4", "--steps", "4e3", "--set", "validation_episodes=10"]
    result = subprocess.run(
        [sys.executable, "-m", "tfrl", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    run = tmp_path / "runs" / "FetchReach-v4-ddpg-seed0"
    assert {path.name for path in run.iterdir()} == {
        *("config.yaml", "progress.csv", "tensorboard", "agent.keras", "best.keras", "savedmodel"),
        *("checkpoints", ".lock"),
    }
    rows = list(csv.DictReader((run / "progress.csv").read_text().splitlines()))
    assert [float(row["env_steps"]) for row in rows] == [2000, 4000]
    assert "mujoco" in yaml.safe_load((run / "config.yaml").read_text())["made_with"]
    scores = []
    for path in (run, run / "best.keras"):
        assert tfrl("evaluate", path, "--episodes", 10, "--json") == 0
        scores.append(json.loads(capsys.readouterr().out))
    assert scores[0] == scores[1]
    assert scores[0]["success_rate"] >= 0.9


def test_a_runs_config_repeats_it_and_no_run_is_overwritten(tmp_path, capsys):
    first, second = tmp_path / "first run", tmp_path / "deuxième"
    flags = ["--agent", "A2c", "--set", "learning_rate={start: 1e-2, end: 0, steps: 1_000}"]
    assert tfrl("train", "Pendulum-v1", *flags, *TINY, "--env-arg", "g=3", "--out", first) == 0
    assert tfrl("train", "--config", first / "config.yaml", "--out", second) == 0
    agents = [keras.saving.load_model(run / "agent.keras") for run in (first, second)]
    assert same_weights(*agents)
    assert (agents[1].updates, agents[1].provenance.env.args) == (9, {"g": 3})

    before = (first / "agent.keras").read_bytes()
    assert tfrl("train", "Pendulum-v1", "--out", first) == 2
    assert "already holds a run" in capsys.readouterr().err
    assert (first / "agent.keras").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train FetchPush-v1", "use FetchPush-v4"),
        ("train", "Name an environment"),
        ("train Pendulum-v1 --agent sacc", "Did you mean 'sac'"),
        ("train Pendulum-v1 --agent dqn", "These agents support it: DDPG"),
        ("train Pendulum-v1 --set gama=0.9", "Did you mean 'gamma'"),
        ("train Pendulum-v1 --set gamma=2", "less than or equal to 1"),
        ("train Pendulum-v1 --set gamma", "takes KEY=VALUE"),
        ("train Pendulum-v1 --set gamma=0.9 --set gamma=0.8", "given twice"),
        ("train Pendulum-v1 --set buffer_size=1e12", "buffer_size below"),
        ("train Pendulum-v1 --steps many", "whole number"),
        ("train Pendulum-v1 --env-arg gravity=3", "Check their names"),
        ("train --config missing.yaml", "no config file"),
        ("evaluate nowhere", "does not exist"),
        ("evaluate .", "neither a .keras file"),
        ("export nowhere.keras", "does not exist"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_run(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert tfrl(*arguments.split()) == 2
    error = capsys.readouterr().err
    assert error.startswith("tfrl: error: ")
    assert message in error
    assert not list(tmp_path.glob("runs/*"))


def test_help_and_list_load_no_tensorflow():
    code = """
import contextlib, sys
from tfrl.cli import main
with contextlib.suppress(SystemExit):
    main(["--help"])
is_light = "numpy" not in sys.modules
main(["list"])
import tfrl.cli.evaluate, tfrl.cli.train  # They load it later, and quietly.
print(is_light, "tensorflow" in sys.modules)
"""
    assert python(code) == "True False"


def test_list_describes_every_setting(agent_class, capsys):
    assert tfrl("list", agent_class.__name__) == 0
    lines = capsys.readouterr().out.splitlines()[1:]
    assert {line.split()[0] for line in lines[::2]} >= set(agent_class.Hyperparameters.model_fields)
    assert all(line.strip().endswith(".") for line in lines[1::2])


@pytest.mark.parametrize(
    ("agent", "env", "setting"),
    [("crossq", "Pendulum-v1", "warmup_steps=500"), ("pqn", "CartPole-v1", "q_lambda=0.5")],
)
def test_agents_without_target_networks_train_and_export(agent, env, setting, tmp_path, capsys):
    flags = ["--agent", agent, "--set", setting, "--set", "xla=false", *TINY]
    assert tfrl("train", env, *flags, "--out", tmp_path) == 0
    assert "This policy" in capsys.readouterr().out
    assert keras.saving.load_model(tmp_path / "agent.keras").updates > 0
    assert not {"tau", "target_period"} & set(
        yaml.safe_load((tmp_path / "config.yaml").read_text())
    )
    scores = []
    for path in (tmp_path, tmp_path / "best.keras"):
        assert tfrl("evaluate", path, "--episodes", 1, "--json") == 0
        scores.append(json.loads(capsys.readouterr().out)["episode_return"])
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)


def test_a_run_that_ends_in_its_warmup_says_so_once(tmp_path, capsys):
    assert tfrl("train", "CartPole-v1", "--agent=dqn", *TINY, "--out", tmp_path) == 0
    out, errors = capsys.readouterr()
    assert errors.count("made no update") == 1
    assert not any(text in out for text in ("warm-up", "This policy"))


def test_several_seeds_are_ready_to_plot(tmp_path, capsys):
    command = ["train", "CartPole-v1", "--agent=reinforce", *TINY, "--out", tmp_path]
    assert tfrl(*command, "--seeds", 3, 4) == 0
    assert "[seed 4] Epoch 1/1" in capsys.readouterr().out
    agents = [keras.saving.load_model(tmp_path / f"seed{n}" / "agent.keras") for n in (3, 4)]
    assert [(agent.seed, agent.env_steps) for agent in agents] == [(3, 600), (4, 600)]
    assert tfrl("plot", tmp_path) == 0
    assert "| reinforce | 2 " in capsys.readouterr().out
    assert tfrl(*command, "--seeds", 5, 4) == 2
    assert not (tmp_path / "seed5").exists()
