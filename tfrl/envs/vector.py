"""Adapting a Gymnasium VectorEnv to the interface of a group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from tfrl.envs.actions import ActionLayout
from tfrl.envs.attributes import Access, copied
from tfrl.envs.groups import (
    Env,
    EpisodeSeeds,
    Info,
    Outcome,
    SingleOrVectorEnv,
    snapshot,
    with_rows,
    wrapper_stack,
)
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.masks import MASK
from tfrl.envs.pool import Pool
from tfrl.envs.spaces import Arrays, is_goal_space, select_rows
from tfrl.envs.vector_masks import VectorMasks
from tfrl.envs.watchdog import call_with_watchdog, close_quietly
from tfrl.errors import TfrlError, mark_as_environment_error

_TAKE_SEED_LISTS = (SyncVectorEnv, AsyncVectorEnv, Pool)


class VectorGroup:
    """A Gymnasium VectorEnv, in any of its autoreset modes."""

    seeds_each_episode = False

    def __init__(self, env: VectorEnv[Any, Any, Any], owned: bool, for_evaluation: bool) -> None:
        self._env, self._owned = env, owned
        self._spare: Env | None = env.example if isinstance(env, Pool) else None
        self.size = env.num_envs
        # Other kinds take one seed for all environments. Training also seeds only the first reset.
        self.seeds_each_start = for_evaluation and isinstance(env.unwrapped, _TAKE_SEED_LISTS)
        spec = getattr(self.example(), "spec", None) or env.unwrapped.spec
        self.spec = spec if isinstance(spec, EnvSpec) else None  # EnvPool's is of its own kind.
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space
        # The attribute comes first: `metadata` can be shared with other instances of the task.
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: EpisodeSeeds
    ) -> Arrays:
        self._observations, self._actions = observations, actions
        self._resetting = np.zeros(self.size, bool)
        seeds = list(map(seed, range(self.size))) if self.seeds_each_start else seed(0)
        raw, info = self._call("reset", seed=seeds, **seed.reset_keywords())
        self._masks: VectorMasks | None = None
        observation = observations.batch_without_mask(raw)
        if observations.mask_leaf:
            self._masks = VectorMasks(self._env, self.example(), observations, actions)
            observation[MASK] = self._masks.after_reset(range(self.size), raw, self._infos(info))
        return observation

    def _call(self, method: str, *arguments: object, **keywords: object) -> Any:
        name = f"`{method}` of the VectorEnv"
        try:
            return call_with_watchdog(name, getattr(self._env, method), *arguments, **keywords)
        except (EOFError, ConnectionError) as error:
            inner = self._env.unwrapped
            # AsyncVectorEnv drops the pipe of a process that sent an error, and re-raises it.
            if not isinstance(inner, AsyncVectorEnv) or None in inner.parent_pipes:
                raise
            for process in inner.processes:  # Its own `close` would wait for the dead one.
                process.terminate()
            inner.closed = True
            died = TfrlError(
                "A process of the vector environment died. To see why, run the environment in "
                "this process, with SyncVectorEnv."
            )
            mark_as_environment_error(died, f"Raised in {name}.")
            raise died from error

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome:
        raw, reward, terminated, truncated, info = self._call("step", self._actions.batch(actions))
        reward = self._column("reward", reward, np.float64)
        terminated = self._column("terminated", terminated, bool)
        truncated = self._column("truncated", truncated, bool)
        ended = np.flatnonzero(terminated | truncated)
        rows = np.flatnonzero(active & ~self._resetting)
        infos = self._infos(info)
        reached = observation = self._observations.batch_without_mask(raw)
        masks, was_reset, finals = self._masks, self._resetting, dict[int, object]()
        fresh_infos = infos  # With those of `reset`, in the rows where an episode has begun.
        if self._mode == AutoresetMode.NEXT_STEP:
            self._resetting = terminated | truncated
        elif len(ended) and self._mode == AutoresetMode.SAME_STEP:
            finals, infos = _last_steps(ended.tolist(), infos)
            final = self._observations.stack_without_mask(list(finals.values()))
            reached = with_rows(observation, ended, final)
        if masks:
            stepped = np.flatnonzero(~was_reset).tolist()
            # Without a "final_info", an ended row's info has the mask of its next episode.
            own = [
                {} if row in finals and x is fresh_infos[row] else x for row, x in enumerate(infos)
            ]
            last = masks.after_step(stepped, raw, finals, own, terminated, truncated)
            reached = reached | {MASK: last}
        if len(ended) and self._mode == AutoresetMode.DISABLED:
            raw, info = self._call("reset", options={"reset_mask": terminated | truncated})
            observation = self._observations.batch_without_mask(raw)
            fresh_infos = self._infos(info) if masks else fresh_infos
        if masks:
            fresh = np.flatnonzero(was_reset) if self._mode == AutoresetMode.NEXT_STEP else ended
            observation = observation | {MASK: masks.after_reset(fresh.tolist(), raw, fresh_infos)}
        return Outcome(
            rows,
            select_rows(reached, rows),
            reward[rows],
            terminated[rows],
            truncated[rows],
            [infos[row] for row in rows],
            observation,
        )

    def _column(self, name: str, values: object, dtype: type) -> np.ndarray:
        column: np.ndarray = np.array(values, dtype)
        if column.size != self.size:
            raise TfrlError(
                f"`step` of a VectorEnv must return one {name} for each of its {self.size} "
                f"environments; got shape {column.shape}."
            )
        return column.reshape(self.size)

    def _infos(self, info: object) -> list[Info]:
        """A copy of each environment's info, from a dictionary of batches or from a list."""
        if isinstance(info, dict):
            return [snapshot(_info_of(info, row, self.size)) for row in range(self.size)]
        if not isinstance(info, list | tuple | np.ndarray) or len(info) != self.size:
            raise TfrlError(
                "`step` of a VectorEnv must return its info as a dictionary, or as a list with "
                f"one for each environment; got {info!r}."
            )
        return [snapshot(one) for one in info]

    def access(self, access: Access, rows: Sequence[int]) -> list[object]:
        """`rows` are all, as a VectorEnv's episodes are never replayed one by one."""
        inner, example = self._env.unwrapped, self.example()
        if example is None or not example.has_wrapper_attr(access.name):
            return self._access_as_whole(access)
        if hasattr(inner, "envs"):
            return [access.apply(wrapper_stack(inner.envs[row]), row) for row in rows]
        if not isinstance(inner, AsyncVectorEnv):
            return self._access_as_whole(access)
        if access.kind != "get_attr" and is_goal_space(self.observation_space):
            access.apply(wrapper_stack(example), 0)  # Hindsight calls this one's compute_reward.
        name = f"`{access.name}` of the VectorEnv"
        if access.kind == "set_attr":
            call_with_watchdog(name, inner.set_attr, access.name, list(access.args))
            return [None] * self.size
        return list(
            call_with_watchdog(name, inner.call, access.name, *access.args, **access.kwargs)
        )

    def _access_as_whole(self, access: Access) -> list[object]:
        """For an attribute of the VectorEnv itself, which all its environments share."""
        if access.kind == "set_attr" and not all(
            data_equivalence(value, access.args[0], exact=True) for value in access.args
        ):
            access.find_owner(self.wrapper_stack())
            raise TfrlError(
                f"{type(self._env.unwrapped).__name__} has one {access.name!r} for all its "
                "environments. Give set_attr one value, such as an array."
            )
        result = access.apply(self.wrapper_stack(), 0)
        return [copied(result) for _ in range(self.size)]

    def example(self) -> Env | None:
        inner = self._env.unwrapped
        if hasattr(inner, "envs"):
            first: Env = inner.envs[0]
            return first
        if self._spare is None and hasattr(inner, "env_fns"):  # The others are in subprocesses.
            self._spare = inner.env_fns[0]()
            self._spare.reset(seed=0)
        return self._spare

    def wrapper_stack(self) -> list[SingleOrVectorEnv]:
        example = self.example()
        return wrapper_stack(self._env) + ([] if example is None else wrapper_stack(example))

    def close(self) -> None:
        if self._spare is not None:
            close_quietly("`close` of the environment", self._spare.close)
        if self._owned:
            close_quietly("`close` of the VectorEnv", self._env.close)


def _last_steps(ended: list[int], infos: list[Info]) -> tuple[dict[int, object], list[Info]]:
    """After a reset in the same step: each ended row's last observation, and the step's infos."""
    if not all("final_obs" in infos[row] for row in ended):
        raise TfrlError(
            "A VectorEnv that resets in the same step must give each episode's last "
            'observation as info["final_obs"]. Add it, or declare another autoreset_mode.'
        )
    finals, own = {row: infos[row].pop("final_obs") for row in ended}, list(infos)
    for row in ended:
        own[row] = infos[row].get("final_info", infos[row]) or {}
    return finals, own


def _info_of(info: Info, row: int, size: int) -> Info:
    """One environment's part of a vector environment's info, where `_key`, if any, masks `key`.

    Gymnasium's DictInfoToList would reject values that are not batched, which VectorEnvs do return.
    """
    own: Info = {}
    for key, value in info.items():
        is_mask = isinstance(key, str) and key.startswith("_") and key[1:] in info
        if is_mask or (f"_{key}" in info and not info[f"_{key}"][row]):
            continue
        if isinstance(value, dict):
            own[key] = _info_of(value, row, size)
        elif isinstance(value, list | tuple):
            own[key] = value[row] if len(value) == size else value
        else:  # A value without a batch axis applies to every environment.
            own[key] = value[row] if tuple(getattr(value, "shape", ()))[:1] == (size,) else value
    return own
