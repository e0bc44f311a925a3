"""The agents. Each is a `keras.Model`."""

# ruff: noqa: E402
from tfrl.runtime import load_tensorflow

load_tensorflow()

from tfrl.distribute.gpus import configure_gpus

configure_gpus()

from tfrl.agents.actor_critic.crossq import CrossQ
from tfrl.agents.actor_critic.ddpg import DDPG
from tfrl.agents.actor_critic.sac import SAC
from tfrl.agents.actor_critic.td3 import TD3
from tfrl.agents.actor_critic.tqc import TQC
from tfrl.agents.offline.bc import BC
from tfrl.agents.offline.iql import IQL
from tfrl.agents.offline.td3bc import TD3BC
from tfrl.agents.policy_gradient.a2c import A2C
from tfrl.agents.policy_gradient.a3c import A3C
from tfrl.agents.policy_gradient.gail import GAIL
from tfrl.agents.policy_gradient.option_critic import OptionCritic
from tfrl.agents.policy_gradient.ppo import PPO
from tfrl.agents.policy_gradient.reinforce import REINFORCE
from tfrl.agents.policy_gradient.trpo import TRPO
from tfrl.agents.policy_gradient.vpg import VPG
from tfrl.agents.value.c51 import C51
from tfrl.agents.value.dqn import DQN
from tfrl.agents.value.nstep_dqn import NStepDQN
from tfrl.agents.value.pqn import PQN
from tfrl.agents.value.qrdqn import QRDQN
from tfrl.agents.value.quota import QUOTA
from tfrl.agents.value.rainbow import Rainbow

__all__ = [
    "A2C",
    "A3C",
    "BC",
    "C51",
    "DDPG",
    "DQN",
    "GAIL",
    "IQL",
    "PPO",
    "PQN",
    "QRDQN",
    "QUOTA",
    "REINFORCE",
    "SAC",
    "TD3",
    "TD3BC",
    "TQC",
    "TRPO",
    "VPG",
    "CrossQ",
    "NStepDQN",
    "OptionCritic",
    "Rainbow",
]
