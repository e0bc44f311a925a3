"""`tfrl tune`. The study's logic runs on scores of known form, and a few tests train for real."""

import contextlib
import csv
import math
import os
import sys
from pathlib import Path

import numpy as np
import optuna
import pytest
import yaml
from probes import ROOT

import tfrl
from benchmarks import pages
from benchmarks import tuning as benchmark
from tfrl.cli import main
from tfrl.registry import AGENTS
from tfrl.runs.planning import Request, make_plan
from tfrl.runs.tuning import files, jobs, ranges
from tfrl.runs.tuning.api import read_ranges
from tfrl.runs.tuning.result import Tuning
from tfrl.runs.tuning.scoring import Outcome
from tfrl.runs.tuning.space import Space

SECRET = "a-very-secret-word"
RATE = {"learning_rate": "1e-5..1e-1"}


class Simulated:
    """Stands in for training: the score peaks at a rate of 0.01, and each seed adds noise."""

    def __init__(self):
        self.slope, self.noise, self.plans, self.faults = 1.0, 0.01, [], {}

    def __call__(self, plan, watcher):
        self.plans.append(plan)
        if fault := self.faults.get(len(self.plans)):
            if isinstance(fault, Outcome):
                return fault
            raise fault
        rate = plan.settings.get("learning_rate", 1e-3)
        rng = np.random.default_rng([plan.run["seed"], int(rate * 1e12)])
        score = -self.slope * abs(math.log10(rate) + 2) + self.noise * rng.normal()
        scores = {"episode_return": score, "episode_length": -score}
        for epoch in range(5):
            if watcher(epoch, scores) and epoch < 4:
                return Outcome("pruned", scores, 1.0)
        return Outcome("complete", scores, 1.0)


@pytest.fixture
def training(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jobs, "train_and_score", simulated := Simulated())
    return simulated


@pytest.fixture
def in_memory(monkeypatch):
    """For studies that are opened once. SQLite would take most of their time."""
    storage = optuna.storages.InMemoryStorage
    monkeypatch.setattr(files, "_storage", lambda path: contextlib.nullcontext(storage()))


def tune(out="study", **arguments):
    usual = {"agent": "ppo", "ranges": RATE, "steps": 1000, "trials": 3, "confirm_seeds": 3}
    return tfrl.tune("CartPole-v1", out=out, **usual | arguments)


def trials(folder="study"):
    return list(csv.DictReader(Path(folder, "trials.csv").read_text().splitlines()))


def test_a_real_gain_is_found_and_confirmed_on_unseen_seeds(training, in_memory):
    result = tune(trials=20)
    assert result.winner["learning_rate"] == pytest.approx(0.01, rel=0.5)
    assert result.is_confirmed
    assert result.gain == pytest.approx(1, abs=0.25)
    assert make_plan(Request(config=result.config)).settings == result.winner
    seeds = [plan.run["seed"] for plan in training.plans]
    assert [len(set(x)) for x in (seeds[:20], seeds[20:24], seeds[24:], seeds)] == [1, 2, 3, 6]
    rows = trials()
    assert float(rows[0]["learning_rate"]) == 1e-3
    assert {row["epochs"] for row in rows if row["state"] == "pruned"} == {"2"}


def test_luck_is_not_reported_as_gain(training, in_memory):
    training.slope, training.noise = 0.0, 1.0
    result = tune(trials=12, confirm_seeds=8, prune=False)
    assert {row["state"] for row in trials()} == {"complete"}
    scores = [float(row["episode_return"]) for row in trials()]
    assert max(scores) > scores[0] + 1  # What a search alone would report.
    assert not result.is_confirmed
    assert "could be luck" in result.config.read_text().splitlines()[0]
    assert ("learning_rate" in result.config.read_text()) == (result.gain > 0)


def test_the_interval_and_the_verdicts():
    def result(tuned, minimize=False):
        return Tuning(Path(), {"gamma": 0.9}, "cost", minimize, (1.0, 2.0, 3.0), tuned)

    better = result((5.0, 7.0, 9.0))  # Gains of 4, 5 and 6, and t(2) = 4.303.
    assert (better.gain, *better.interval) == pytest.approx((5, 2.516, 7.484), abs=1e-3)
    assert better.verdict().startswith("Confirmed")
    worse = result((5.0, 7.0, 9.0), minimize=True)
    assert (worse.gain, worse.keeps_winner) == (-5, False)
    assert "worse" in worse.verdict()
    diverged = result((50.0, math.nan, 90.0))
    assert (diverged.is_confirmed, diverged.keeps_winner) == (False, False)
    assert "diverged on 1 of 3" in str(diverged)


def test_a_metric_can_be_minimised(training, in_memory):
    result = tune(trials=6, metric="val_episode_length", minimize=True)
    assert np.mean(result.tuned_scores) < np.mean(result.default_scores)
    assert result.gain > 0
    with pytest.raises(tfrl.TfrlError, match="does not measure 'success_rate'"):
        tune("other", metric="success_rate")


def test_an_interrupted_study_ends_as_an_uninterrupted_one(training, capsys):
    whole = tune("whole", trials=4, seed=3)
    runs, training.plans = len(training.plans), []
    training.faults = dict.fromkeys((1, 4, runs), KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        tune("cut [1]?%41", trials=4, seed=3)
    assert [main(["tune", "--resume", "--out", "cut [1]?%41"]) for _ in range(4)] == [130] * 2 + [
        0
    ] * 2
    assert len(training.plans) == runs + 3
    assert Path("cut [1]?%41/best.yaml").read_text() == whole.config.read_text()
    for other in ({"steps": 2000}, {"ranges": {"gamma": "0.9..1"}}, {"settings": {"gamma": 0.5}}):
        with pytest.raises(tfrl.TfrlError, match="could not be compared"):
            tune("whole", trials=4, seed=3, **other)
    tune("whole", trials=5, seed=3)
    assert len(trials("whole")) == 5


def test_failures(training):
    training.faults = {2: Outcome("failed", message="The loss became nan."), 3: OSError("Rig off")}
    tune()
    assert [row["state"] for row in trials()] == ["complete", "failed", "error", "complete"]
    for folder, first, message in (("a", 1, "The first trial"), ("b", 2, "3 runs in a row")):
        training.plans, training.faults = [], dict.fromkeys(range(first, 9), OSError("Rig off"))
        with pytest.raises(tfrl.TfrlError, match=f"(?s){message}.*Rig off"):
            tune(folder)
    training.faults = {}
    tune("a")
    assert float(trials("a")[1]["learning_rate"]) == 1e-3  # The defaults have their turn again.


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--range learning_rate=1e-2..1e-4", "is empty"),
        ("--range learning_rate=0..1e-2", "greater than 0"),
        ("--range gamma=0.9..1.5", "gamma=1.5 is not valid"),
        ("--range gamma=[0.9,0.99]", "could be an interval or two choices"),
        ("--range gamma=0.9", "use --set"),
        ("--range gamma={min:1,max:2}", "must be LOW..HIGH"),
        ("--range gamma=[0.9,0.8,0.9]", "twice"),
        ("--range gama=0.8..0.9", "Did you mean 'gamma'"),
        ("--range batch_size=1.5..8", "batch_size=1.5 is not valid"),
        ("--range hidden_units=8..64", "list of choices"),
        ("--range activation=[relu,nope]", "activation='nope'"),
        ("--range steps=10..20", "same in every trial"),
        ("--range gamma=0.8..0.9 --set gamma=0.5", "both a range and a fixed value"),
        ("--agent dqn --range hindsight=[final,future]", "cannot be searched"),
        ("--ranges nowhere.yaml", "no file of ranges"),
        ("--metric info_cost", "add KEY to info_keys"),
        ("--minimize", "Name the metric"),
        ("--trials 0", "at least 1"),
        ("--confirm-seeds 1", "at least 2"),
        ("--set validation_episodes=0", "cannot be 0"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(flags, message, training, capsys):
    agent = [] if "--agent" in flags else ["--agent", "ppo"]
    assert main(["tune", "CartPole-v1", "--out", "study", *agent, *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert (training.plans, os.listdir()) == ([], [])


@pytest.mark.parametrize("name", ["best.yaml", "study.db"])
def test_the_users_own_files_are_kept(name, training):
    Path(name).write_text("mine")
    with pytest.raises(tfrl.TfrlError, match="Choose another --out"):
        tune(".")
    assert (os.listdir(), Path(name).read_text()) == ([name], "mine")


def test_a_missing_extra(training, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    monkeypatch.delitem(sys.modules, "tfrl.runs.tuning.files", raising=False)
    monkeypatch.delattr("tfrl.runs.tuning.files", raising=False)
    with pytest.raises(tfrl.TfrlError, match=r"pip install '\.\[tune\]'"):
        tune()


def test_the_manuals_ranges(tmp_path):
    text = (ROOT / "docs" / "tuning.md").read_text().split("```yaml\n")[1].split("```")[0]
    (tmp_path / "ranges.yaml").write_text(text)
    plan = make_plan(Request(env="CartPole-v1", agent="ppo"))
    assert Space(plan, read_ranges(tmp_path / "ranges.yaml"), ()).ranges == {
        "learning_rate": ranges.Interval(1e-4, 1e-2, log=True),
        "gae_lambda": ranges.Interval(0.8, 1, log=False),
        "update_epochs": ranges.Interval(3, 20, log=False, is_whole=True),
        "gamma": ranges.Choices(("default", 0.9, 0.99)),
        "hidden_units": ranges.Choices(([64, 64], [256, 256])),
        "batch_size": ranges.Choices((64, 256)),
    }
    assert pages.filled(benchmark.PAGE, benchmark.blocks()[benchmark.PAGE]) == (
        benchmark.PAGE.read_text()
    )


@pytest.mark.parametrize("agent", [name for name in AGENTS if name != "BC"])
def test_each_agents_ranges_hold_its_defaults(agent):
    is_box = AGENTS[agent].actions != "Discrete"
    for env in ("MountainCarContinuous-v0", "Pendulum-v1") if is_box else ("Taxi-v4", "Acrobot-v1"):
        space = Space(make_plan(Request(env=env, agent=agent)), None, ["batch_size"])
        assert len(space.ranges) >= 4
        assert "batch_size" not in space.ranges
        assert space.resolved(space.changes(space.default_parameters())) == space.defaults


def test_a_real_trial_in_a_process_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RIG_TOKEN", SECRET)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    wrappers = [{"gymnasium.wrappers.ClipReward": {"min_reward": 7.0}}]
    base = {"xla": False, "collect_steps": 64, "steps_per_epoch": 64, "wrappers": wrappers}
    Path("base.yaml").write_text(yaml.safe_dump(base))
    flags = "--agent a2c --config base.yaml --steps 128 --trials 1 --jobs 2 --out study"
    flags += " --env-secret api_token=RIG_TOKEN --info-key cost=sum --metric info_cost --minimize"
    assert main(["tune", "tuning_rig:Rig", *flags.split()]) == 0
    (trial,) = optuna.load_study(study_name="tfrl", storage="sqlite:///study/study.db").trials
    scores = trial.user_attrs["outcome"]["scores"]
    assert (trial.value, scores["episode_return"], scores["episodes"]) == (3, 7, 30)
    assert trial.intermediate_values == {1: 3, 2: 3}
    assert not any(SECRET.encode() in path.read_bytes() for path in Path("study").iterdir())
    plan = make_plan(Request(config=Path("study/best.yaml"), env_args={"api_token": SECRET}))
    assert (plan.run["wrappers"], plan.run["info_keys"]) == (wrappers, {"cost": "sum"})


def test_a_process_that_dies(training, in_memory, monkeypatch):
    monkeypatch.setattr(jobs, "own_command", lambda: [sys.executable, "-c", "exit(9)", "tfrl"])
    with pytest.raises(tfrl.TfrlError, match="ended with status 9"):
        tune(jobs=2)
