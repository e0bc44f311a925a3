"""The agents. Each is a `keras.Model`."""

# ruff: noqa: E402
from tfrl.runtime import load_tensorflow

load_tensorflow()

from tfrl.distribute.replicas import take_own_gpu

take_own_gpu()

from tfrl.agents.a2c import A2C
from tfrl.agents.a3c import A3C
from tfrl.agents.c51 import C51
from tfrl.agents.ddpg import DDPG
from tfrl.agents.dqn import DQN
from tfrl.agents.nstep_dqn import NStepDQN
from tfrl.agents.option_critic import OptionCritic
from tfrl.agents.ppo import PPO
from tfrl.agents.qrdqn import QRDQN
from tfrl.agents.quota import QUOTA
from tfrl.agents.rainbow import Rainbow
from tfrl.agents.reinforce import REINFORCE
from tfrl.agents.sac import SAC
from tfrl.agents.td3 import TD3
from tfrl.agents.tqc import TQC
from tfrl.agents.trpo import TRPO
from tfrl.agents.vpg import VPG

__all__ = [
    "A2C",
    "A3C",
    "C51",
    "DDPG",
    "DQN",
    "PPO",
    "QRDQN",
    "QUOTA",
    "REINFORCE",
    "SAC",
    "TD3",
    "TQC",
    "TRPO",
    "VPG",
    "NStepDQN",
    "OptionCritic",
    "Rainbow",
]
