"""Which of `recurrent`, `action_masks` and `critic_only` an agent can train with."""

from tfrl.agents.core.settings import AgentSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Space
from tfrl.errors import TfrlError

_ABLE = {
    "recurrent": "PPO, A2C, A3C, any of the DQN family but QUOTA, or DDPG, TD3, SAC, TQC or CrossQ",
    "action_masks": "an agent for discrete actions, such as PPO or DQN",
    "critic_only": "an agent with a critic apart from its actor, such as PPO or SAC",
}


def _defining(agent: type, name: str) -> type:
    return next(kind for kind in agent.__mro__ if name in vars(kind))


def _declaring(agent: type) -> type | None:
    """The class whose `supports` holds for `agent`. A user's own train step inherits none."""
    step, declaring = _defining(agent, "train_step"), _defining(agent, "supports")
    return declaring if step.__module__.startswith("tfrl.") or issubclass(declaring, step) else None


def unsupported(agent: type) -> list[str]:
    declaring = _declaring(agent)
    return [name for name in _ABLE if not declaring or name not in vars(declaring)["supports"]]


def layouts(
    agent: type, settings: AgentSettings, observation_space: Space, action_space: Space
) -> tuple[ObservationLayout, ActionLayout]:
    """Raises if `settings` ask for what the agent or the spaces cannot give."""
    for name in unsupported(agent):
        if getattr(settings, name) and _declaring(agent):
            raise TfrlError(f"{agent.__name__} cannot train with {name}. Use {_ABLE[name]}.")
        if getattr(settings, name):
            raise TfrlError(
                f"{agent.__name__} has a train_step of its own, which would ignore {name}. If it "
                f"does handle that, say so in the class with supports = ({name!r},)."
            )
    actions = ActionLayout(action_space)
    if settings.action_masks and not actions.choices:
        raise TfrlError(f"action_masks needs discrete actions; got {action_space}.")
    counts = actions.counts if settings.action_masks else None
    return ObservationLayout(observation_space, settings.critic_only, counts), actions
