"""Stepping environments in subprocesses, each of which runs a `LocalGroup`.

Not `multiprocessing` or AsyncVectorEnv: fork is unsafe with TensorFlow; spawn reruns the script.

Workers are new interpreters that never import the user's script, so it needs no `__main__` guard.
The factory reaches them through cloudpickle, over their standard input.
"""

import contextlib
import dataclasses
import itertools
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.attributes import Access
from tfrl.envs.groups import Env, EpisodeSeeds, Outcome, SingleOrVectorEnv
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.local import LocalGroup
from tfrl.envs.spaces import Arrays, concatenate, is_goal_space, select_rows
from tfrl.envs.watchdog import call_with_watchdog
from tfrl.errors import TfrlError, mark_as_environment_error

_SECONDS_TO_CLOSE = 3
_PROGRAM = "import sys; sys.path = sys.argv[1:]; from tfrl.envs.processes import serve; serve()"


class _Worker:
    def __init__(self, rows: slice) -> None:
        self.rows = rows
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._name = f"process {self._process.pid}, which has environment {rows.start}"
        self._name += f" to {rows.stop - 1}" if rows.stop - rows.start > 1 else ""

    def send(self, method: str, *arguments: object) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a worker that is gone.
            self._requests.write(pickle.dumps((method, arguments)))
            self._requests.flush()

    def receive(self, method: str) -> Any:
        # A worker that hangs also warns by itself, since only it has the stack trace.
        result, failure = call_with_watchdog(f"`{method}` in {self._name}", self._read)
        if failure:
            mark_as_environment_error(failure, f"Raised in {self._name}.")
            raise failure
        if isinstance(result, TfrlError):
            raise result
        return result

    def _read(self) -> tuple[object, Exception | None]:
        try:
            result, trace = pickle.load(self._replies)
        except EOFError, pickle.UnpicklingError:
            self.close()
            return None, TfrlError(
                f"An environment's process died, with status {self._process.returncode}. To see "
                'why, run it in this process, with vectorization="serial".'
            )
        return result, trace and RuntimeError(f"An environment failed in its process:\n{trace}")

    def close(self) -> None:
        for pipe in (self._requests, self._replies):
            with contextlib.suppress(OSError):
                pipe.close()
        try:
            self._process.wait(_SECONDS_TO_CLOSE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class ProcessGroup:
    """Gives the same transitions as a `LocalGroup`. `spare` is an extra copy in this process."""

    seeds_each_episode = seeds_each_start = True

    def __init__(
        self, spare: LocalGroup, factory: Callable[[], object], count: int, processes: int
    ) -> None:
        self._spare, self.size, self.spec = spare, count, spare.spec
        self.observation_space, self.action_space = spare.observation_space, spare.action_space
        self._needs_spare = is_goal_space(self.observation_space)
        if self._needs_spare:
            spare.example().reset(seed=0)  # Its goal functions may read what `reset` sets.
        else:
            spare.close()  # It may be hardware that can be opened only once at a time.
        spec = gym.registry.get(getattr(self.spec, "id", ""))  # The script may have registered it.
        try:
            recipe = cloudpickle.dumps((factory, spec))
        except Exception as error:
            raise TfrlError(
                f"The environment's factory cannot be sent to another process: {error}. Let it "
                'create such objects itself, or use vectorization="serial".'
            ) from error
        edges = np.linspace(0, count, processes + 1).astype(int).tolist()
        self._workers = [_Worker(slice(*pair)) for pair in itertools.pairwise(edges)]
        try:
            self._call_workers("open", lambda rows: (recipe, rows), self._workers)
        except BaseException:
            self.close()
            raise

    def _call_workers(
        self, method: str, arguments: Callable[[slice], tuple[object, ...]], workers: list[_Worker]
    ) -> list[Any]:
        for worker in workers:
            worker.send(method, *arguments(worker.rows))
        return [worker.receive(method) for worker in workers]

    def start(
        self, observations: ObservationLayout, actions: ActionLayout, seed: EpisodeSeeds
    ) -> Arrays:
        def arguments(rows: slice) -> tuple[object, ...]:
            own_seeds = dataclasses.replace(seed, next_numbers=seed.next_numbers[rows])
            return observations, actions, own_seeds

        firsts = self._call_workers("start", arguments, self._workers)
        self._current = dict(zip(self._workers, firsts, strict=True))
        return concatenate(firsts)

    def step(self, actions: Arrays, active: np.ndarray) -> Outcome:
        busy = [worker for worker in self._workers if active[worker.rows].any()]
        outcomes = self._call_workers(
            "step", lambda rows: (select_rows(actions, rows), active[rows]), busy
        )
        for worker, outcome in zip(busy, outcomes, strict=True):
            self._current[worker] = outcome.observation
        return Outcome(
            np.flatnonzero(active),
            concatenate([one.reached for one in outcomes]),
            np.concatenate([one.reward for one in outcomes]),
            np.concatenate([one.terminated for one in outcomes]),
            np.concatenate([one.truncated for one in outcomes]),
            [info for one in outcomes for info in one.infos],
            concatenate(list(self._current.values())),
        )

    def access(self, access: Access, rows: Sequence[int]) -> list[object]:
        """One worker after another, so that an error leaves no reply unread."""
        try:
            parts = [cloudpickle.dumps(access.for_rows(worker.rows)) for worker in self._workers]
        except Exception as error:
            raise TfrlError(
                f"The values for {access.name!r} cannot be sent to the environments' processes: "
                f'{error}. Pass plain data, or use vectorization="serial".'
            ) from error
        results: list[object] = []
        for worker, part in zip(self._workers, parts, strict=True):
            first, stop = worker.rows.start, worker.rows.stop
            worker.send("access", part, [row - first for row in rows if first <= row < stop])
            results += worker.receive("access")
        if self._needs_spare and access.kind != "get_attr" and 0 in rows:
            self._spare.access(access, [0])  # Its compute_reward must stay that of environment 0.
        return results

    def example(self) -> Env | None:
        return self._spare.example()

    def wrapper_stack(self) -> list[SingleOrVectorEnv]:
        return self._spare.wrapper_stack()

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        if self._needs_spare:
            self._spare.close()


def _open(recipe: bytes, rows: slice) -> LocalGroup:
    factory, spec = pickle.loads(recipe)
    if spec is not None:
        gym.registry[spec.id] = spec
    envs = [factory() for _ in range(rows.start, rows.stop)]
    return LocalGroup(envs, owned=True, first_number=rows.start)


def serve() -> None:
    """A worker's main loop. It ends when the parent closes the pipe or dies."""
    for number in (signal.SIGINT, signal.SIGTERM):  # The parent handles these, and saves first.
        signal.signal(number, signal.SIG_IGN)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What an environment prints must not end up among the replies.
    if hasattr(os, "register_at_fork"):  # A forked simulator would hide this process's death.
        os.register_at_fork(after_in_child=replies.close)
    group = None
    with contextlib.suppress(EOFError, OSError):
        while True:
            method, arguments = pickle.load(requests)
            try:
                if method == "open":
                    group, result = _open(*arguments), None
                else:
                    if method == "access":
                        arguments = pickle.loads(arguments[0]), arguments[1]
                    result = getattr(group, method)(*arguments)
                reply = cloudpickle.dumps((result, None))
            except TfrlError as error:
                reply = pickle.dumps((error, None))
            except Exception:
                reply = pickle.dumps((None, traceback.format_exc()))
            replies.write(reply)
            replies.flush()
    if group is not None:
        group.close()
