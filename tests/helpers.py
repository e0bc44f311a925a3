"""Small agents, quickly trained."""

import ctypes
import gc
import subprocess
import sys

import pytest
from probes import SMALL, Aim

from tfrl.agents import DDPG
from tfrl.registry import AGENTS


def serves(agent_class):
    return AGENTS[agent_class.__name__].actions


def known(agent_class, settings):
    """Those of `settings` that the agent has."""
    fields = {"seed", *agent_class.Hyperparameters.model_fields}
    return {key: value for key, value in settings.items() if key in fields}


def briefly_trained(agent_class, env, steps=60, **settings):
    agent = small(env, agent_class, **settings)
    agent.fit(env, steps=steps, validation_episodes=0, verbose=0)
    return agent


class _MallocInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def live_memory():
    """The bytes that malloc has out, and the small objects that Python keeps apart from those.

    Resident pages will not do. After other tests the heap has room to hide a leak in, and grows by
    megabytes without one.
    """
    if not (info := getattr(ctypes.CDLL(None), "mallinfo2", None)):
        pytest.skip("needs glibc 2.33 or later")
    info.restype = _MallocInfo
    gc.collect()
    counts = info().counts
    mapped, in_heap = counts[4], counts[7]
    return mapped + in_heap, sys.getallocatedblocks()


def python(code, *arguments):
    """The last line that `code` prints in a new interpreter."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[-1]


def small(env=Aim, agent_class=DDPG, **settings):
    quick = {"seed": 0, **SMALL, "num_envs": 1, "update_epochs": 2, "critic_epochs": 2}
    agent = agent_class.for_env(env, **known(agent_class, quick) | settings)
    agent.compile(jit_compile=False)
    return agent


def fit(agent, env=Aim, **arguments):
    defaults = {"steps_per_epoch": 30, "validation_episodes": 2, "verbose": 0}
    return agent.fit(env, **defaults | arguments).history
