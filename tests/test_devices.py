"""GPUs and clusters. No GPU is at hand, so TensorFlow's own context is told that it has some."""

import os
import subprocess

import pytest
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import config

import tfrl
from tfrl import runtime
from tfrl.agents.core import fast_path
from tfrl.distribute import gpus, hosts, launching
from tfrl.distribute.place import place

GPUS = [tf.config.PhysicalDevice(f"/physical_device:GPU:{n}", "GPU") for n in range(3)]


@pytest.fixture
def machine(monkeypatch):
    """A context that has not started, with three GPUs. It checks each call as it would theirs."""
    fresh = context.Context()
    fresh._initialize_physical_devices()
    fresh._physical_devices = [*fresh.list_physical_devices("CPU"), *GPUS]
    fresh._visible_device_list = list(fresh._physical_devices)
    fresh._memory_growth_map = dict.fromkeys(GPUS)
    monkeypatch.setattr(config, "context", type("Module", (), {"context": lambda: fresh}))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    return fresh


def options(machine):
    """What TensorFlow would start with."""
    found = machine._compute_gpu_options()
    return found.visible_device_list, found.allow_growth


@pytest.mark.parametrize(
    ("variables", "visible"),
    [
        ({}, "0,1,2"),
        ({"TFRL_TURN": "4"}, "1"),
        ({"PMI_SIZE": "4", "PMI_RANK": "2", "SLURM_LOCALID": "2"}, "2"),
        ({"SLURM_STEP_NUM_TASKS": "2", "SLURM_LOCALID": "1", "TFRL_ALONE": "1"}, "1"),
    ],
)
def test_memory_grows_and_peers_spread_out(variables, visible, machine):
    os.environ.update(variables)
    for _ in range(2):
        gpus.configure_gpus()
        assert options(machine) == (visible, True)


def test_a_seed_gets_its_local_index_from_its_cpu_share(machine, monkeypatch):
    os.environ.update(launching.child_options(1, 2)["env"])
    monkeypatch.setattr(os, "sched_setaffinity", lambda *_: None)
    monkeypatch.setattr(launching, "_follow_launcher", lambda: None)
    assert launching.init_child()
    gpus.configure_gpus()
    assert options(machine) == ("1", True)


def test_the_users_own_limits_stand(machine):
    limit = tf.config.LogicalDeviceConfiguration(memory_limit=100)
    tf.config.set_visible_devices(GPUS[0], "GPU")
    tf.config.set_logical_device_configuration(GPUS[0], [limit])
    gpus.configure_gpus()
    assert options(machine) == ("0", False)


def test_a_hidden_gpu_does_not_count(machine, tmp_path, monkeypatch):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(gpus, "_DEVICES", tmp_path)
    assert fast_path._has_gpu()
    tf.config.set_visible_devices([], "GPU")
    gpus.configure_gpus()
    assert (runtime.device(), fast_path._has_gpu()) == ("CPU", False)


def test_a_gpu_without_its_libraries_is_named(machine, tmp_path, monkeypatch):
    machine._physical_devices = machine._visible_device_list = machine.list_physical_devices("CPU")
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(gpus, "_DEVICES", tmp_path)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    gpus.configure_gpus()
    del os.environ["CUDA_VISIBLE_DEVICES"]
    with pytest.warns(tfrl.TfrlWarning, match="GPU that TensorFlow cannot use"):
        gpus.configure_gpus()


def test_srun_with_pmi2_gives_the_local_rank(monkeypatch):
    monkeypatch.setattr(os, "environ", {"PMI_SIZE": "4", "PMI_RANK": "3", "SLURM_LOCALID": "3"})
    assert place()[1:] == (4, 3, 3)


def test_only_named_variables_travel_to_another_host():
    env = dict.fromkeys(["TF_TOKEN_app_terraform_io", "TF_VAR_x", "HOROVOD_SECRET_KEY"], "s3")
    env |= {"TFRL_KEY": "s3", "PYTHONPATH_OLD": "s3", "MUJOCO_GL": "egl", "RIG": "a b"}
    line = hosts.over_ssh("beta", ["env"], env, ["RIG"])[-1]
    assert "s3" not in line
    arrived = subprocess.check_output(line, shell=True, text=True, env={"PATH": os.defpath})
    assert {"MUJOCO_GL=egl", "RIG=a b"} <= set(arrived.splitlines())
