"""What is known of each agent without loading TensorFlow."""

from typing import Literal, NamedTuple


class Entry(NamedTuple):
    actions: Literal["bounded Box", "Discrete", "any"]  # The action spaces that it supports.
    summary: str
    preset_sections: tuple[str, ...]  # Those that apply to it, from general to specific.
    is_for_data: bool = False  # Whether it is meant to learn from logs or demonstrations.


_ACTOR_CRITIC = ("all", "replay", "actor_critic")
_DQN = ("all", "replay", "value_based", "dqn")
_ONLINE_Q = ("all", "rollouts", "value_based")
_GRADIENT = ("all", "rollouts", "policy_gradient")
_OFFLINE = ("all", "replay", "offline")

# On the command line and in presets, agents go by the lower-case name.
AGENTS = {
    "DDPG": Entry("bounded Box", "Deep deterministic policy gradient", (*_ACTOR_CRITIC, "ddpg")),
    "TD3": Entry("bounded Box", "Twin delayed DDPG", (*_ACTOR_CRITIC, "ddpg", "td3")),
    "SAC": Entry("bounded Box", "Soft actor-critic", (*_ACTOR_CRITIC, "sac")),
    "TQC": Entry("bounded Box", "Truncated quantile critics", (*_ACTOR_CRITIC, "sac", "tqc")),
    "CrossQ": Entry(
        "bounded Box",
        "SAC without target networks",
        (*_ACTOR_CRITIC, "sac", "crossq"),
    ),
    "DQN": Entry("Discrete", "Deep Q-network", _DQN),
    "C51": Entry("Discrete", "DQN with a categorical distribution of returns", (*_DQN, "c51")),
    "QRDQN": Entry("Discrete", "DQN with quantiles of the return", (*_DQN, "qrdqn")),
    "Rainbow": Entry("Discrete", "C51 with all of DQN's extensions", (*_DQN, "c51", "rainbow")),
    "NStepDQN": Entry(
        "Discrete", "Q-learning on parallel environments, without replay", (*_ONLINE_Q, "nstepdqn")
    ),
    "QUOTA": Entry(
        "Discrete", "Options over quantiles, without replay", (*_ONLINE_Q, "nstepdqn", "quota")
    ),
    "PQN": Entry("Discrete", "Q-learning without replay or a target network", (*_ONLINE_Q, "pqn")),
    "REINFORCE": Entry("any", "Monte-Carlo policy gradient", (*_GRADIENT, "reinforce")),
    "VPG": Entry("any", "Policy gradient with a learned baseline", (*_GRADIENT, "vpg")),
    "A2C": Entry("any", "Advantage actor-critic", (*_GRADIENT, "a2c")),
    "A3C": Entry("any", "Asynchronous advantage actor-critic", (*_GRADIENT, "a2c", "a3c")),
    "TRPO": Entry("any", "Trust region policy optimisation", (*_GRADIENT, "vpg", "trpo")),
    "PPO": Entry("any", "Proximal policy optimisation", (*_GRADIENT, "ppo")),
    "OptionCritic": Entry(
        "any", "Learns options, and when to terminate them", (*_GRADIENT, "optioncritic")
    ),
    "BC": Entry("any", "Behaviour cloning, from data", (*_OFFLINE, "bc"), True),
    "TD3BC": Entry("bounded Box", "TD3 with cloning, from data", (*_OFFLINE, "td3bc"), True),
    "IQL": Entry("any", "Implicit Q-learning, from data", (*_OFFLINE, "iql"), True),
    "GAIL": Entry("any", "Adversarial imitation", (*_GRADIENT, "ppo", "gail"), True),
}
