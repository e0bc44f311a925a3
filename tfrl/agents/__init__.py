"""The agents. Each is a `keras.Model`."""

from tfrl.runtime import load_tensorflow

load_tensorflow()

from tfrl.agents.ddpg import DDPG  # noqa: E402
from tfrl.agents.sac import SAC  # noqa: E402
from tfrl.agents.td3 import TD3  # noqa: E402
from tfrl.agents.tqc import TQC  # noqa: E402

__all__ = ["DDPG", "SAC", "TD3", "TQC"]
