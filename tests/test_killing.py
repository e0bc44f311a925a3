"""Real processes of `tfrl train`, killed at moments that are drawn at random."""

import csv
import random
import signal
import subprocess
import sys
import time

import keras
import psutil
from probes import same_weights

from tfrl.cli import main

SETTINGS = {"hidden_units": 16, "steps_per_epoch": 170, "validation_episodes": 1}


def train(folder, *arguments):
    flags = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    return ["train", *arguments, *flags, "--resume", "--out", str(folder)]


def start(folder, *arguments):
    command = [sys.executable, "-m", "tfrl", *train(folder, *arguments)]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    output, errors = process.communicate(timeout=300)
    others = [line for line in errors.splitlines() if "better than both baselines" not in line]
    assert (process.returncode, others) == (0, [])
    return output


def wait_for(process, folder, pattern):
    """Until a new path matches."""
    old = set(folder.glob(pattern))
    while set(folder.glob(pattern)) <= old:
        assert process.poll() is None, process.communicate()
        time.sleep(0.001)


def assert_same_run(a, b):
    for name in ("agent.keras", "best.keras"):
        assert same_weights(*(keras.saving.load_model(run / name) for run in (a, b)))
    tables = [
        list(csv.DictReader((run / "progress.csv").read_text().splitlines())) for run in (a, b)
    ]
    for row in tables[0] + tables[1]:
        del row["seconds"], row["steps_per_second"]
    assert tables[0] == tables[1]


def test_one_worker(tmp_path, capsys):
    arguments, folder = ["FetchReach-v4", "--steps", "1700"], tmp_path / "entraînement 1"
    assert main(train(tmp_path / "unbroken", *arguments)) == 0
    for number, pattern, delay in [
        (signal.SIGKILL, "checkpoints/*/state-*", random.Random(0).uniform(0.1, 1)),
        (signal.SIGKILL, "checkpoints/*/.tfrl-*", 0),  # While a checkpoint is being written.
        (signal.SIGTERM, "checkpoints/*/state-*", 0.1),
    ]:
        process = start(folder, *arguments)
        wait_for(process, folder, pattern)
        time.sleep(delay)
        process.send_signal(number)
        output, _ = process.communicate(timeout=10)
        assert process.returncode == (143 if number == signal.SIGTERM else -number)
    assert "To resume: tfrl train --resume" in output
    resume = ["train", "--resume", "--out", str(folder)]
    assert main(resume) == 0
    assert_same_run(tmp_path / "unbroken", folder)
    assert not list(folder.rglob(".tfrl-*"))

    exports = sorted(folder.glob("savedmodel/*"))
    assert main(resume) == 0
    assert sorted(folder.glob("savedmodel/*")) == exports
    assert main([*resume, "--set", "hindsight=final"]) == 2
    assert "hindsight.strategy: 'future', then 'final'" in capsys.readouterr().err
    assert main([*resume, "--steps", "100"]) == 2
    for state in folder.glob("checkpoints/*/state-*"):
        state.unlink()
    assert main(resume) == 2
    assert "would overwrite them" in capsys.readouterr().err
    assert_same_run(tmp_path / "unbroken", folder)


def test_a_killed_rank_ends_the_job_and_two_workers_resume(tmp_path):
    arguments, folder = ["CartPole-v1", "--agent", "a2c", "--steps", "1700"], tmp_path / "killed"
    arguments += ["--workers", "2"]
    assert finish(start(tmp_path / "unbroken", *arguments)).count("Epoch 1/") == 1
    process = start(folder, *arguments)
    wait_for(process, folder, "checkpoints/worker-1/state-000003*")
    workers = process.children()
    next(one for one in workers if one.environ()["HOROVOD_RANK"] == "1").kill()
    _, errors = process.communicate(timeout=60)
    assert process.returncode != 0
    assert errors == "tfrl: error: Worker 1 was killed by SIGKILL.\n"
    assert not any(worker.is_running() for worker in workers)
    assert "Resuming" in finish(start(folder, *arguments))
    assert_same_run(tmp_path / "unbroken", folder)
