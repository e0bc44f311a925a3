"""Atari games with the preprocessing of Mnih et al. (2015).

Rewards are not clipped and losing a life does not terminate, so the return is the game's score.
"""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfrl.envs.groups import Env

_FRAME_SKIP, _STACK_SIZE, _NOOPS = 4, 4, 30


class ContinuousNoop(
    gym.ActionWrapper[np.ndarray, object, object], gym.utils.RecordConstructorArgs
):
    """Translates the action 0, which no-op resets send, for a continuous action space."""

    def __init__(self, env: Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ActionWrapper.__init__(self, env)

    def action(self, action: object) -> object:
        return np.zeros(3, np.float32) if isinstance(action, int) and action == 0 else action


def is_pixel_game(spec: EnvSpec, kwargs: Mapping[str, object]) -> bool:
    is_game = str(spec.entry_point).startswith("ale_py.")
    return is_game and {**spec.kwargs, **kwargs}.get("obs_type") != "ram"


def make_game(id: str, frameskip: int = _FRAME_SKIP, **kwargs: Any) -> Env:
    """Stacks four greyscale 84 x 84 frames, each max-pooled over the last two of its frame skip."""
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    # Gymnasium would put the limit inside the preprocessing, where it counts frames.
    limit = kwargs.pop("max_episode_steps", None) or gym.spec(id).max_episode_steps or -1
    # The wrapper reads the screen itself, and a greyscale observation is the cheapest to discard.
    env = gym.make(id, **{"obs_type": "grayscale", **kwargs}, frameskip=1, max_episode_steps=-1)
    game = env.unwrapped
    assert isinstance(game, ale_py.AtariEnv)
    has_noop = game.get_action_meanings()[0] == "NOOP"
    env = ContinuousNoop(env) if game.continuous else env
    env = gym.wrappers.AtariPreprocessing(env, _NOOPS if has_noop else 0, frameskip)
    env = gym.wrappers.FrameStackObservation(env, _STACK_SIZE)
    return env if limit == -1 else gym.wrappers.TimeLimit(env, limit)
