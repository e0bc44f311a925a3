"""Atari games with the preprocessing of Mnih et al. (2015).

Rewards are not clipped, and a lost life ends nothing, so an episode's return is the game's score.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

_FRAME_SKIP, _STACK_SIZE, _NOOPS = 4, 4, 30


class ContinuousNoop(gym.ActionWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    """The preprocessing waits with the action 0, which a continuous joystick does not take."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ActionWrapper.__init__(self, env)

    def action(self, action: Any) -> Any:
        return np.zeros(3, np.float32) if isinstance(action, int) and action == 0 else action


def is_pixel_game(spec: EnvSpec, kwargs: dict[str, Any]) -> bool:
    is_game = str(spec.entry_point).startswith("ale_py.")
    return is_game and (spec.kwargs | kwargs).get("obs_type") != "ram"


def make_game(id: str, frameskip: int = _FRAME_SKIP, **kwargs: Any) -> gym.Env[Any, Any]:
    """The last four frames, grey, 84 x 84, each the maximum of the last two that were skipped."""
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    # Gymnasium would put the limit inside the preprocessing, where it counts frames.
    limit = kwargs.pop("max_episode_steps", None) or gym.spec(id).max_episode_steps or -1
    # The wrapper reads the screen itself, and a grey one is the cheapest to throw away.
    env = gym.make(id, **{"obs_type": "grayscale", **kwargs}, frameskip=1, max_episode_steps=-1)
    game: Any = env.unwrapped
    can_wait = game.get_action_meanings()[0] == "NOOP"
    env = ContinuousNoop(env) if game.continuous else env
    env = gym.wrappers.AtariPreprocessing(env, _NOOPS if can_wait else 0, frameskip)
    env = gym.wrappers.FrameStackObservation(env, _STACK_SIZE)
    return env if limit == -1 else gym.wrappers.TimeLimit(env, limit)
