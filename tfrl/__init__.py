"""Reinforcement learning for TensorFlow 2 and Keras 3.

Importing this package is cheap: TensorFlow loads when an agent is first used.
"""

import importlib
from typing import TYPE_CHECKING

from tfrl import _registration
from tfrl.distribute.place import rank
from tfrl.errors import ServingError, TfrlError, TfrlWarning

if TYPE_CHECKING:
    from tfrl import agents, callbacks
    from tfrl.agents.offline.fitted_q import estimate_return
    from tfrl.data.recording import record
    from tfrl.data.table import Table
    from tfrl.envs.making import make_env
    from tfrl.evaluation.comparing import evaluate
    from tfrl.memory.hindsight import Hindsight
    from tfrl.runs.fine_tuning.api import warm_start
    from tfrl.runs.inline import play, plot
    from tfrl.runs.loading import load
    from tfrl.runs.tuning.api import tune
    from tfrl.serving.client import Client
    from tfrl.serving.releases import Releases
    from tfrl.settings import Linear

__version__ = "0.1.0"
__all__ = [
    "Client",
    "Hindsight",
    "Linear",
    "Releases",
    "ServingError",
    "Table",
    "TfrlError",
    "TfrlWarning",
    "__version__",
    "agents",
    "callbacks",
    "estimate_return",
    "evaluate",
    "load",
    "make_env",
    "play",
    "plot",
    "rank",
    "record",
    "tune",
    "warm_start",
]

_HOMES = {
    "Client": "tfrl.serving.client",
    "Hindsight": "tfrl.memory.hindsight",
    "Linear": "tfrl.settings",
    "evaluate": "tfrl.evaluation.comparing",
    "load": "tfrl.runs.loading",
    "Releases": "tfrl.serving.releases",
    "make_env": "tfrl.envs.making",
    "play": "tfrl.runs.inline",
    "plot": "tfrl.runs.inline",
    "record": "tfrl.data.recording",
    "Table": "tfrl.data.table",
    "estimate_return": "tfrl.agents.offline.fitted_q",
    "tune": "tfrl.runs.tuning.api",
    "warm_start": "tfrl.runs.fine_tuning.api",
}


def __getattr__(name: str) -> object:
    if name in ("agents", "callbacks"):
        return importlib.import_module(f"tfrl.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'tfrl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)


_registration.register_when_keras_loads()
