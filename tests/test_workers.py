"""Two real ranks under Horovod, which `make test` builds."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import worker_scenarios
from helpers import python
from worker_scenarios import HALVED, SYNCHRONOUS

from tfrl.cli import main
from tfrl.distribute import building, hosts

LAUNCH = "import sys; from tfrl.distribute.launching import launch; "
LAUNCH += "sys.exit(launch(sys.argv[1:], ['localhost'] * 2))"
LAUNCHERS = {
    "tfrl": [sys.executable, "-c", LAUNCH],
    "horovodrun": [Path(sys.executable).with_name("horovodrun"), "--gloo", "-np", "2"],
    "mpirun": ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2"],
}
NEEDS_MPI = pytest.mark.skipif(not building.has_mpi(), reason="needs mpirun and mpicxx")
EXTERNAL_LAUNCHERS = ["horovodrun", pytest.param("mpirun", marks=NEEDS_MPI)]


def start(folder, *scenarios, launcher="tfrl"):
    command = [*LAUNCHERS[launcher], sys.executable, worker_scenarios.__file__, folder, *scenarios]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def results(folder, scenario):
    return [json.loads((folder / f"{scenario}-{rank}.json").read_text()) for rank in (0, 1)]


def assert_in_sync(first, second):
    assert first["digests"] == second["digests"]
    assert len(set(first["digests"])) > 1
    np.testing.assert_equal(first["history"], second["history"])
    assert first["history"]["updates"][-1] > 0


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    scenarios = "half_batches", "statistics", "uneven", "callbacks", "refusals", "resumed", "stored"
    done = start(folder, "each_agent", "variants", *scenarios)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


@pytest.mark.xdist_group("job")
class TestOneJob:
    def test_ranks_stay_bit_identical_for_each_agent(self, job):
        first, second = results(job[0], "each_agent")
        for name in SYNCHRONOUS:
            assert_in_sync(first[name], second[name])
            assert first[name]["history"]["env_steps"] == [60]
        first, second = results(job[0], "variants")
        for name in first:
            assert_in_sync(first[name], second[name])
        assert 3 < first["kl stop"]["history"]["updates"][0] < 3 * 8

    @pytest.mark.parametrize("name", HALVED)
    def test_half_a_batch_each_matches_one_process_with_the_whole(self, job, name):
        first, second = (one[name] for one in results(job[0], "half_batches"))
        whole, half = (worker_scenarios.updated_on(name, slice(count)) for count in (16, 8))
        scale = np.abs(whole).max()
        np.testing.assert_allclose(first, whole, atol=2e-3 * scale)
        assert first == second
        assert not np.allclose(half, whole, atol=2e-2 * scale)

    def test_ranks_collect_different_episodes_and_share_statistics(self, job):
        first, second = results(job[0], "statistics")
        seen = np.array(first["log"] + second["log"])
        assert len(set(seen[:, 0])) == len(set(seen[:, 1])) == 60
        assert first["noise"] != second["noise"]
        assert first["moments"] == second["moments"]
        np.testing.assert_allclose(
            first["moments"], [60, seen[:, 0].mean(), seen[:, 0].var()], 1e-12
        )
        assert (len(first["validated"]), len(second["validated"])) == (4, 3)
        for key, rows in [("", seen), ("val_", np.array(first["validated"] + second["validated"]))]:
            misses = (rows[:, 1:] - [0.5, -1] - rows[:, :1] * [0.3, 2]) / [0.5, 4]
            expected = -(misses**2).sum(1).mean()
            assert first["history"][f"{key}episode_return"] == [pytest.approx(expected, 1e-5)]

    def test_uneven_episodes_keep_the_ranks_in_sync(self, job):
        first, second = results(job[0], "uneven")
        for name in first:
            assert_in_sync(first[name], second[name])
            assert 135 <= first[name]["history"]["env_steps"][-1] < 135 + 4
        for history in (first[name]["history"] for name in ("whole episodes", "vector ppo")):
            for prefix in ("", "val_"):  # The last count is the episode's length, on either rank.
                lengths = history[f"{prefix}episode_length"]
                np.testing.assert_allclose(history[f"{prefix}info_seen"], lengths)

    def test_any_rank_can_stop_all_and_only_the_first_prints_and_writes(self, job):
        first, second = results(job[0], "callbacks")
        assert_in_sync(first, second)
        assert first["history"]["env_steps"] == [60, 100]
        assert first["files"] == ["agent.keras", "board", "epoch.keras", "log.csv"]
        assert second["files"] == []
        assert (
            job[1].count("Epoch 1/5") == job[1].count("1: LearningRateScheduler setting actor") == 1
        )

    def test_asynchronous_agents_and_differing_settings_are_refused(self, job):
        for asynchronous, unlike in results(job[0], "refusals"):
            assert "Use A2C" in asynchronous
            assert "gamma: 0.5, then 0.75" in unlike

    def test_ranks_resume_from_the_newest_checkpoint_that_all_have(self, job):
        for rank in results(job[0], "resumed"):
            for unbroken, resumed in rank.values():
                assert resumed["digests"] == unbroken["digests"][3:]
                np.testing.assert_equal(resumed["history"], unbroken["history"])

    def test_a_checkpoint_of_format_1_goes_on_as_it_would_have(self, job):
        first, second = results(job[0], "stored")
        assert first == second
        assert first[0] == 64


@pytest.mark.parametrize("launcher", EXTERNAL_LAUNCHERS)
def test_one_script_runs_under_any_launcher_and_an_error_ends_the_job(launcher, tmp_path):
    done = start(tmp_path, "brief", "raising", launcher=launcher)
    assert_in_sync(*results(tmp_path, "brief"))
    assert done.returncode != 0
    assert "ZeroDivisionError: the first cause" in done.stderr
    assert time.time() - (tmp_path / "pid-1").stat().st_mtime < 60
    for file in tmp_path.glob("pid-*"):
        with contextlib.suppress(psutil.NoSuchProcess):  # mpirun does not wait for those it kills.
            psutil.Process(int(file.read_text())).wait(10)


def test_a_launched_process_never_trains_alone_in_silence():
    code = """
import os, sys
sys.modules["horovod"] = None
os.environ["OMPI_COMM_WORLD_SIZE"] = "2"
import tfrl
agent = tfrl.agents.A2C.for_env("CartPole-v1", hidden_units=[])
try:
    agent.fit("CartPole-v1")
except tfrl.TfrlError as error:
    os.environ["TFRL_ALONE"] = "1"
    agent.fit("CartPole-v1", steps=8, validation_episodes=0, verbose=0)
    print("tfrl install-horovod" in str(error), agent.env_steps)
"""
    assert python(code) == "True 8"


def test_asking_for_workers_without_horovod_names_the_command(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "horovod", None)
    assert main(["train", "CartPole-v1", "--workers", "2", "--out", str(tmp_path)]) == 2
    assert "tfrl install-horovod" in capsys.readouterr().err


def test_the_installer_checks_its_tools_first(monkeypatch, capsys, tmp_path):
    for name in ("c++", "make"):
        (tmp_path / name).symlink_to(shutil.which(name))
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)})
    assert main(["install-horovod"]) == 2
    assert "needs CMake." in capsys.readouterr().err
    (tmp_path / "cmake").write_text("#!/bin/sh\necho cmake version 3.10.2\n")
    (tmp_path / "cmake").chmod(0o700)
    assert main(["install-horovod"]) == 2
    assert "3.13 or later" in capsys.readouterr().err


def test_a_command_for_another_host_keeps_text_as_text(tmp_path, monkeypatch):
    folder = tmp_path / "a b; $(touch x) 'é"
    folder.mkdir()
    monkeypatch.chdir(folder)
    code = "import os, sys; print(os.getcwd(), os.environ['MUJOCO_GL'], *sys.argv[1:], sep='|')"
    *ssh, line = hosts.over_ssh(
        "beta", [sys.executable, "-c", code, "`id`"], {"MUJOCO_GL": "$a;", "KEY": "s3"}
    )
    assert (ssh[-1], "s3" in line) == ("beta", False)
    assert subprocess.check_output(line, shell=True, text=True, cwd="/") == f"{folder}|$a;|`id`\n"
    assert hosts.slots("a:2, b.c:1") == ["a", "a", "b.c"]
    for bad in ("a", "-oProxyCommand=x:1", "a;b:1", "a:0"):
        with pytest.raises(ValueError, match="NAME:WORKERS"):
            hosts.slots(bad)
