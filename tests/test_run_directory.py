"""`tfrl train` touches only its own files, and a run outlasts what befalls its directory."""

import csv
import json
import math
import os
import shlex
import shutil
import sys
import zlib
from pathlib import Path

import gymnasium as gym
import keras
import numpy as np
import pytest
import yaml
from probes import ROOT, same_weights

from tfrl import presets
from tfrl.cli import main
from tfrl.runs import recorder as recording

QUICK = (
    "--agent a2c --set hidden_units=[] --set xla=false --set num_envs=1 --set collect_steps=8 "
    "--set steps_per_epoch=32 --set validation_episodes=2"
)


def tfrl(*parts):
    return main(shlex.split(" ".join(parts)))


class Shop(gym.Env):
    """Each episode is one purchase. `events` has what happens at a given step of training."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)
    prices, events, steps = (1, 2), None, 0

    def __init__(self, quantity=1):
        self.quantity = quantity

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        Shop.steps += 1
        Shop.events.pop(Shop.steps, lambda: None)()
        return np.zeros(1, np.float32), -self.quantity * float(Shop.prices[action]), True, False, {}


class Coin(gym.Env):
    """Any policy wins half of its episodes, but each wins other ones."""

    observation_space = action_space = gym.spaces.Box(-99, 99, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.normal(size=1).astype(np.float32)
        return self.seen, {}

    def step(self, action):
        wins = zlib.crc32(self.seen.tobytes() + action.tobytes()) >> 7 & 1
        return self.seen, float(wins), True, False, {"is_success": bool(wins)}


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    for kind in (Shop, Coin):
        spec = gym.envs.registration.EnvSpec(f"{kind.__name__}-v0", kind)
        monkeypatch.setitem(gym.registry, spec.id, spec)
    for name, value in {"prices": (1, 2), "events": {}, "steps": 0}.items():
        monkeypatch.setattr(Shop, name, value)
    monkeypatch.chdir(tmp_path)


def train(flags="", steps=64):
    return tfrl(f"train Shop-v0 --out run --steps {steps}", QUICK, flags)


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def rows(run="run"):
    return list(csv.DictReader(Path(run, "progress.csv").read_text().splitlines()))


def exported(version):
    return json.loads(Path(f"run/savedmodel/{version}/assets.extra/tfrl.json").read_text())


def load(path):
    return keras.saving.load_model(path)


def score(capsys, flags=""):
    capsys.readouterr()
    assert tfrl("evaluate run --json --episodes 2", flags) == 0
    return json.loads(capsys.readouterr().out)["episode_return"]


def test_the_users_files_outlast_a_failed_run_and_a_whole_one():
    names = ["checkpoints/model.pt", ".tfrl-settings/a.txt", "checkpoints/worker-0/.tfrl-notes"]
    names += [f"checkpoints/worker-0/{x}.npz" for x in ("state-best", "state-1", "rows-of-mine")]
    for name in names:
        Path("run", name).parent.mkdir(parents=True, exist_ok=True)
        Path("run", name).write_text("mine")
    before = snapshot()
    assert tfrl("train Shop-v0 --out run --agent dqn --set buffer_size=1e12") == 2
    assert snapshot() == before
    assert train(steps=96) == 0
    assert before.items() <= snapshot().items()
    assert [(row["env_steps"], row["updates"]) for row in rows()][::2] == [
        ("32", "4"),
        ("96", "12"),
    ]


def test_resume_leaves_a_config_that_is_not_a_runs(capsys):
    Path("run").mkdir()
    Path("run/config.yaml").write_text("# Mine.\ngamma: 0.5\n")
    before = snapshot()
    assert train("--resume") == 2
    assert "neither a complete config.yaml nor a checkpoint" in capsys.readouterr().err
    assert snapshot() == before


def test_a_run_is_rebuilt_from_its_checkpoint(capsys):
    assert train("--set gamma=0.75 --env-arg quantity=3") == 0
    config, best = Path("run/config.yaml"), Path("run/best.keras")
    whole, table, agent = config.read_text(), rows(), load(best)
    for text in (whole[: whole.index("gamma: 0.75") + 10], "", None):
        config.unlink() if text is None else config.write_text(text)
        os.truncate(best, 999)
        os.truncate("run/progress.csv", 250)
        before = snapshot()
        assert tfrl("train --resume --out run --set gamma=0.9") == 2
        assert "gamma: 0.75, then 0.9" in capsys.readouterr().err
        assert snapshot() == before
        assert tfrl("train --resume --out run") == 0
        assert (config.read_text(), rows()) == (whole, table)
        assert same_weights(load(best), agent)
    assert Path("run/config.yaml.damaged-1").read_text().endswith("gamma: 0.7")
    assert [path.name for path in Path("run/savedmodel").glob("[0-9]*")] == ["1"]
    assert score(capsys, "--env Shop-v0") == score(capsys) in (-3, -6)


def test_a_released_run_is_rebuilt_too_once_it_is_told_its_length(capsys):
    shutil.copytree(ROOT / "tests" / "stored" / "run-1", "run")
    Path("run/config.yaml").unlink()
    Path("run/progress.csv").unlink()
    assert tfrl("train --resume --out run") == 2
    assert "Give --steps" in capsys.readouterr().err
    assert tfrl("train --resume --out run --steps 128") == 0
    assert [row["env_steps"] for row in rows()] == ["64", "128"]


def test_a_released_run_says_when_its_choices_for_speed_change(capsys):
    shutil.copytree(ROOT / "tests" / "stored" / "run-1", "run")
    config = Path("run/config.yaml")
    config.write_text(config.read_text() + "  xla_updates: false\n")
    assert tfrl("train --resume --out run") == 0
    assert "xla_updates: False, then True" in capsys.readouterr().err


def test_a_runs_config_takes_nothing_from_a_later_preset(monkeypatch):
    assert train(steps=32) == 0
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    del config["weight_decay"]
    Path("old.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.setitem(presets.table()["defaults"]["any"]["all"], "weight_decay", 0.5)
    assert tfrl("train --config old.yaml --out again") == 0
    assert load("again/agent.keras").hyperparameters == load("run/agent.keras").hyperparameters


def test_a_run_that_is_moved_stops_and_goes_on_in_its_new_place(capsys):
    Shop.events[50] = lambda: os.rename("run", "moved")
    assert train(steps=96) == 2
    assert "run was moved" in capsys.readouterr().err
    assert not Path("run").exists()
    assert tfrl("train --resume --out moved") == train(steps=96) == 0
    assert same_weights(load("moved/agent.keras"), load("run/agent.keras"))


def test_training_outlasts_the_reader_of_its_output(monkeypatch):
    reader, writer = os.pipe()
    Shop.events[5] = lambda: os.close(reader)
    with open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert train() == 0
    assert exported(1)["score"] is not None


def test_an_environments_broken_pipe_is_shown_with_the_way_on(capsys):
    def hang_up():
        raise BrokenPipeError(32, "Broken pipe")

    Shop.events[50] = hang_up
    assert train() == 1
    output = capsys.readouterr()
    assert all(text in output.err for text in ("Traceback", "in hang_up", "step"))
    assert "To resume: tfrl train --resume --out run" in output.out
    assert tfrl("train --resume --out run") == 0


def test_the_best_is_validated_again_when_the_task_has_changed(capsys):
    assert train("--set learning_rate=0.05") == 0
    assert score(capsys) == -1
    shutil.copytree("run/savedmodel/1", "old")
    Shop.prices = (9, 3)
    assert tfrl("train --resume --out run --steps 480") == 0
    assert "return of -9, after -1" in capsys.readouterr().err
    assert score(capsys) == exported(2)["score"]["episode_return"] == -3

    shutil.rmtree("run/savedmodel/2")  # As if it had been killed before it exported.
    assert score(capsys) == -3


def test_the_score_of_the_best_is_not_its_lucky_validation():
    assert tfrl("train Coin-v0 --out run --steps 1024", QUICK) == 0
    assert max(float(row["val_success_rate"]) for row in rows()) == 1
    found = exported(1)["score"]
    assert found["validation_episodes"] == 100
    assert found["success_rate"] == pytest.approx(0.5, abs=0.15)
    assert found["env_steps"] == load("run/best.keras").env_steps
    assert load("run/best.keras").export_metadata()["score"] == found


def test_a_nan_is_never_the_best(monkeypatch):
    selection_key = recording.selection_key

    def spoilt(logs):
        return (0.0, math.nan) if logs["env_steps"] in (32, 96) else selection_key(logs)

    monkeypatch.setattr(recording, "selection_key", spoilt)
    assert train(steps=96) == 0
    assert load("run/best.keras").env_steps == 64
