"""Tracking, against the real clients: MLflow with a local store, and W&B in offline mode."""

import json
import os
import signal
import sys

import gymnasium as gym
import keras
import pytest
from helpers import small
from probes import Aim

import tfrl
from tfrl.agents import A2C
from tfrl.cli import main

SECRET = "a-very-secret-word"
gym.register("TrackedAim-v0", lambda api_token=None: Aim())


@pytest.fixture(autouse=True)
def local_only(tmp_path, monkeypatch):
    """Nothing here contacts another host, or writes outside the test's folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(tfrl.__path__[0]))
    for name in [x for x in os.environ if x.startswith(("MLFLOW_", "WANDB_"))]:
        monkeypatch.delenv(name)
    variables = {
        "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        **{f"WANDB_{kind}_DIR": str(tmp_path) for kind in ("CONFIG", "CACHE", "DATA")},
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def fit(agent, *callbacks, steps=80):
    length = {"steps": steps, "steps_per_epoch": 40, "validation_episodes": 1}
    return agent.fit("TrackedAim-v0", **length, callbacks=callbacks, verbose=0).history


def test_mlflow_follows_a_run_that_is_resumed(tmp_path, capsys, monkeypatch):
    import mlflow

    monkeypatch.setattr("tfrl.runs.best_export.export_best", lambda *_: None)  # It takes seconds.
    flags = ["--agent", "a2c", "--set", "xla=false", "--set", "steps_per_epoch=64", "--out", "run"]
    flags += ["--env-arg", f"api_token={SECRET}", "--track", "mlflow"]
    assert main(["train", "TrackedAim-v0", *flags, "--steps", "128"]) == 0
    assert main(["train", "--resume", "--out", "run", "--steps", "256"]) == 0
    assert capsys.readouterr().out.count("Tracking with mlflow: run ") == 2

    client = mlflow.MlflowClient(os.environ["MLFLOW_TRACKING_URI"])
    (run,) = client.search_runs([client.get_experiment_by_name("tfrl").experiment_id])
    assert (run.info.run_name, run.info.status) == ("run", "FINISHED")
    expected = {"agent": "a2c", "gamma": "0.99", "env_args.api_token": "<withheld>"}
    assert run.data.params.items() >= expected.items()
    logged = client.get_metric_history(run.info.run_id, "val_episode_return")
    header, *rows = (x.split(",") for x in (tmp_path / "run/progress.csv").read_text().split())
    returns = [float(row[header.index("val_episode_return")]) for row in rows]
    assert [(x.step, x.value) for x in logged] == [*zip((64, 128, 192, 256), returns, strict=True)]
    assert SECRET.encode() not in (tmp_path / "mlflow.db").read_bytes()


def offline_records(path):
    """A .wandb file is a LevelDB log: a header, then blocks of records, each a protobuf."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, payload = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        payload, at = payload + data[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):  # A whole record, or the last part of one.
            yield Record.FromString(payload)
            payload = b""
        at += -at % 2**15 if -at % 2**15 < 7 else 0


def test_wandb_follows_a_run_that_is_resumed(tmp_path):
    for steps in (80, 160):
        tracker = tfrl.callbacks.WandB("arms", settings={"note": "first try", "password": SECRET})
        agent = small("TrackedAim-v0", A2C)
        history = fit(agent, tracker, tfrl.callbacks.Checkpoint("checkpoints"), steps=steps)
    files = sorted(tmp_path.glob("wandb/offline-run-*/*.wandb"))
    records = [record for path in files for record in offline_records(path)]
    runs = [record.run for record in records if record.HasField("run")]
    assert len({(run.run_id, run.project) for run in runs}) == 1
    assert runs[0].project == "arms"

    def values(items):
        return {x.key or x.nested_key[0]: json.loads(x.value_json) for x in items}

    config = values(runs[0].config.update)
    assert config.items() >= {"env": "TrackedAim-v0", "note": "first try", "gamma": 0.99}.items()
    rows = [values(record.history.item) for record in records if record.HasField("history")]
    assert [row["_step"] for row in rows] == [40, 80, 120, 160]
    assert [row["val_episode_return"] for row in rows] == history["val_episode_return"]
    assert not any(SECRET.encode() in path.read_bytes() for path in files)


def test_a_tracker_that_fails_does_not_end_the_run():
    tracker = tfrl.callbacks.MLflow(tracking_uri=f"nonsense://me:{SECRET}@store")
    with pytest.warns(tfrl.TfrlWarning, match="Tracking with mlflow failed") as caught:
        assert fit(small("TrackedAim-v0", A2C), tracker)["env_steps"] == [40, 80]
    assert not any(SECRET in str(one.message) for one in caught)


@pytest.mark.parametrize(("number", "text"), [("SIGSTOP", "did not answer"), ("SIGKILL", "failed")])
def test_nor_does_one_that_hangs_or_dies(number, text):
    tracker = tfrl.callbacks.MLflow(timeout=0.3, settings={"fills the pipe": "x" * 300_000})

    def strike(*_):
        os.kill(tracker._link._process.pid, getattr(signal, number))

    striker = keras.callbacks.LambdaCallback(on_epoch_begin=strike)
    with pytest.warns(tfrl.TfrlWarning, match=text):
        assert fit(small("TrackedAim-v0", A2C), tracker, striker, steps=40)["env_steps"] == [40]


@pytest.mark.parametrize("tracker", ["mlflow", "wandb"])
def test_a_missing_extra_is_refused_before_training(tracker, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, tracker, None)
    assert main(["train", "CartPole-v1", "--track", tracker]) == 2
    assert f"pip install '.[{tracker}]'" in capsys.readouterr().err
    assert os.listdir() == []
