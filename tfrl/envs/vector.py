"""Gymnasium's vector environments."""

from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, VectorEnv

from tfrl.envs.actions import ActionLayout
from tfrl.envs.groups import Env, EpisodeSeeds, Info, Outcome, snapshot, with_rows
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError


class VectorGroup:
    """A Gymnasium VectorEnv, in any of its autoreset modes."""

    seeds_each_episode = False

    def __init__(self, env: VectorEnv[Any, Any, Any], owned: bool) -> None:
        self._env, self._owned = env, owned
        self._spare: Env | None = None
        self.size = env.num_envs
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
        return observations.batch(self._call("reset", seed=seed(0))[0])

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            return getattr(self._env, method)(*arguments, **keywords)
        except (EOFError, ConnectionError) as error:
            inner = self._env.unwrapped
            if not isinstance(inner, AsyncVectorEnv):
                raise
            for process in inner.processes:  # Its own `close` would wait for the dead one.
                process.terminate()
            inner.closed = True
            raise TfrlError(
                "A process of the vector environment died. To see why, run the environment in "
                "this process, with SyncVectorEnv."
            ) from error

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome:
        raw, reward, terminated, truncated, info = self._call("step", self._actions.batch(actions))
        terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        ended = np.flatnonzero(terminated | truncated)
        rows = np.flatnonzero(active & ~self._resetting)
        infos = [_info_of(info, row) for row in range(self.size)]
        reached = observation = self._observations.batch(raw)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._resetting = terminated | truncated
        elif len(ended) and self._mode == AutoresetMode.SAME_STEP:
            final = self._observations.stack([info["final_obs"][row] for row in ended])
            reached = with_rows(observation, ended, final)
            for row in ended:
                infos[row] = infos[row].get("final_info", {})
        elif len(ended):
            raw, _ = self._call("reset", options={"reset_mask": terminated | truncated})
            observation = self._observations.batch(raw)
        return Outcome(
            rows,
            {name: array[rows] for name, array in reached.items()},
            np.asarray(reward, np.float64)[rows],
            terminated[rows],
            truncated[rows],
            [snapshot(infos[row]) for row in rows],
            observation,
        )

    def example(self) -> Env | None:
        inner: Any = self._env.unwrapped
        if hasattr(inner, "envs"):
            return inner.envs[0]  # type: ignore[no-any-return]
        if self._spare is None and hasattr(inner, "env_fns"):  # The others are in subprocesses.
            self._spare = inner.env_fns[0]()
            self._spare.reset(seed=0)
        return self._spare

    def close(self) -> None:
        if self._spare is not None:
            self._spare.close()
        if self._owned:
            self._env.close()


def _info_of(info: Info, row: int) -> Info:
    """One environment's part of a vector environment's info, where `_key` masks `key`."""
    return {
        key: _info_of(value, row) if isinstance(value, dict) else value[row]
        for key, value in info.items()
        if f"_{key}" in info and info[f"_{key}"][row]
    }
