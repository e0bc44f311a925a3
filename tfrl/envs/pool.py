"""EnvPool's tasks behind Gymnasium's interfaces. Its seeds are fixed when a pool is made."""

import functools
import importlib.util
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from tfrl.envs.groups import Env, Info
from tfrl.envs.spaces import Space, is_goal_space
from tfrl.errors import TfrlError, did_you_mean
from tfrl.runtime import usable_cores

if TYPE_CHECKING:
    from envpool.python.protocol import EnvPool

_SET_BY_TFRL = (
    *("num_envs", "batch_size", "num_threads", "seed", "env_seed"),
    *("max_num_players", "gym_reset_return_info"),
)
_BOOKKEEPING = ("env_id", "players")


def _make_pool(task: str, args: Mapping[str, object], seeds: Sequence[int]) -> "EnvPool":
    if importlib.util.find_spec("envpool") is None:
        raise TfrlError(f'envpool:{task} needs tfrl\'s "envpool" extra. Run: pip install envpool')
    import envpool

    if task not in (known := envpool.list_all_envs()):
        raise TfrlError(f"EnvPool has no task {task!r}.{did_you_mean(task, known)}")
    if taken := [key for key in args if key in _SET_BY_TFRL]:
        raise TfrlError(
            f"tfrl sets EnvPool's {taken[0]}. Leave it out, and give the agent num_envs and seed."
        )
    own = {"num_envs": len(seeds), "num_threads": min(len(seeds), usable_cores())}
    try:
        # Its spaces warn that their bounds are rounded to float32.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            pool = envpool.make_gymnasium(task, seed=[x % 2**31 for x in seeds], **own, **args)
            _ = pool.observation_space, pool.action_space
    except (TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise TfrlError(
            f"envpool:{task} could not be made with the arguments {dict(args)}: {reason}"
        ) from error
    if pool.config["max_num_players"] > 1:
        raise TfrlError(f"envpool:{task} is for several players, and tfrl trains one.")
    return pool


def _mended(space: Space) -> Space:
    """With keys in Gymnasium's order, and infinite bounds where EnvPool means none.

    For no lower bound, it writes the least positive number of the type.
    """
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _mended(space[key])) for key in sorted(space.spaces)])
    if not (isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)):
        return space
    limits = np.finfo(space.low.dtype)
    low = np.where(np.isin(space.low, (limits.tiny, limits.min)), -np.inf, space.low)
    high = np.where(space.high == limits.max, np.inf, space.high)
    return spaces.Box(low, high, dtype=limits.dtype.type)


class Pool(VectorEnv[Any, Any, Any]):
    """Copies of `example`, which EnvPool steps in its own threads. A seed makes them anew."""

    def __init__(self, example: "PoolEnv", count: int) -> None:
        self.example, self.num_envs, self.spec = example, count, example.spec
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = example.observation_space
        self.single_action_space = example.action_space
        self.observation_space = batch_space(example.observation_space, count)
        self.action_space = batch_space(example.action_space, count)
        self.native: EnvPool | None = None

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[object, Info]:
        if options:
            raise TfrlError(f"EnvPool's tasks take no options for reset; got {options}.")
        if seed is not None or self.native is None:
            self.close_extras()
            if not isinstance(seed, list):
                seed = np.random.SeedSequence(seed).generate_state(self.num_envs).tolist()
            self.native = _make_pool(self.example.task, self.example.args, seed)
        observation, info = self.native.reset()
        return observation, _without_bookkeeping(info)

    def step(self, actions: object) -> tuple[object, np.ndarray, np.ndarray, np.ndarray, Info]:
        if self.native is None:
            raise gym.error.ResetNeeded("Call reset before step.")
        observation, reward, terminated, truncated, info = self.native.step(actions)
        return observation, reward, terminated, truncated, _without_bookkeeping(info)

    def close_extras(self, **_: object) -> None:
        if self.native is not None:
            self.native.close()
            self.native = None


def _without_bookkeeping(info: Info) -> Info:
    return {key: value for key, value in info.items() if key not in _BOOKKEEPING}


class PoolEnv(gym.Env[Any, Any]):
    """One of EnvPool's environments. Recorded datasets name this class: do not move or rename it.

    EnvPool has no compute_reward. For a goal task, `original` makes Gymnasium's, which has.
    """

    def __init__(
        self, task: str, original: Callable[[], Env] | None = None, **args: object
    ) -> None:
        self.task, self.args, self._make_original = task, args, original
        native = _make_pool(task, args, [0])
        self.observation_space = _mended(native.observation_space)
        self.action_space = _mended(native.action_space)
        self.render_mode = native.render_mode
        self.metadata = {"render_modes": native.metadata["render_modes"], "render_fps": 30}
        self.uses_mujoco = any("mujoco" in base.__module__ for base in type(native).__mro__)
        is_atari = type(native).__name__.startswith("Atari")
        self.spec = EnvSpec(
            f"ALE/{task}" if is_atari else task,
            entry_point=f"{__name__}:{type(self).__name__}",
            max_episode_steps=native.config["max_episode_steps"],
            kwargs={"task": task, **args},
        )
        native.close()
        self._pool = Pool(self, 1)
        if original and is_goal_space(self.observation_space):
            self.compute_reward = functools.partial(self._ask_original, "compute_reward")
            self.compute_terminated = functools.partial(self._ask_original, "compute_terminated")

    @functools.cached_property
    def _original(self) -> Env:
        assert self._make_original is not None
        env = self._make_original().unwrapped
        for name in self.args.keys() & vars(env).keys() - {"render_mode"}:
            setattr(env, name, self.args[name])  # Such as distance_threshold.
        return env

    def _ask_original(self, method: str, *arguments: object) -> object:
        return getattr(self._original, method)(*arguments)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[object, Info]:
        super().reset(seed=seed)
        observation, info = self._pool.reset(seed=None if seed is None else [seed], options=options)
        return next(iterate(self._pool.observation_space, observation)), _first(info)

    def step(self, action: object) -> tuple[object, float, bool, bool, Info]:
        batch = np.asarray([action], self.action_space.dtype)
        observation, reward, terminated, truncated, info = self._pool.step(batch)
        first = next(iterate(self._pool.observation_space, observation))
        return first, float(reward[0]), bool(terminated[0]), bool(truncated[0]), _first(info)

    def render(self) -> Any:
        frames = self._pool.native.render() if self._pool.native and self.render_mode else None
        return None if frames is None else frames[0]

    def close(self) -> None:
        self._pool.close_extras()
        if "_original" in vars(self):
            self._original.close()


def _first(info: Info) -> Info:
    return {key: _first(x) if isinstance(x, dict) else x[0] for key, x in info.items()}
