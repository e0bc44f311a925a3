"""The work that each library is given, and the clock that times it. Needs no library itself."""

import dataclasses
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class Workload:
    title: str
    agent: str
    env: str
    units: tuple[int, ...]
    batch: int
    collect: int  # Environment steps in a round, over all environments.
    updates: int  # Updates after each round.
    envs: int = 1
    hindsight: bool = False
    lstm_units: int = 0  # One LSTM serves actor and critic. Gradients span each rollout.

    @property
    def epochs(self) -> int:
        """PPO's passes over a rollout."""
        return self.updates * self.batch // self.collect

    @property
    def warmup(self) -> int:
        return 0 if self.agent == "ppo" else 400

    @property
    def has_images(self) -> bool:
        return self.env.startswith("ALE/")


CHEETAH, WIDE, SMALL = "HalfCheetah-v5", (256, 256), (64, 64)
BUFFER = 100_000
WORKLOADS = {
    "sac-40": Workload("SAC, 40 updates every 40 steps", "sac", CHEETAH, WIDE, 256, 40, 40),
    "sac-1": Workload("SAC, an update every step", "sac", CHEETAH, WIDE, 256, 1, 1),
    "td3-40": Workload("TD3, 40 updates every 40 steps", "td3", CHEETAH, WIDE, 256, 40, 40),
    "td3-1": Workload("TD3, an update every step", "td3", CHEETAH, WIDE, 256, 1, 1),
    "her": Workload(
        "DDPG with hindsight", "ddpg", "FetchPickAndPlace-v4", (256,) * 3, 256, 100, 40, 1, True
    ),
    "ppo-cheetah": Workload("PPO, HalfCheetah", "ppo", CHEETAH, SMALL, 64, 2048, 320),
    "ppo-cartpole": Workload("PPO, CartPole", "ppo", "CartPole-v1", SMALL, 256, 1024, 16, 8),
    "dqn-cartpole": Workload("DQN, CartPole", "dqn", "CartPole-v1", SMALL, 32, 4, 1),
    "dqn-pong": Workload("DQN, Pong", "dqn", "ALE/Pong-v5", (512,), 32, 4, 1),
}
# Only sb3-contrib has a peer for it. The sizes are the RL Zoo's for CartPole without velocities.
RECURRENT = {
    "ppo-lstm": Workload(
        "PPO with an LSTM", "ppo", "CartPole-v1", (64,), 256, 256, 20, 8, False, 64
    )
}
# RLtools is C++ that calls a Python environment. The sizes are its defaults.
COMPILED = {"sac-pendulum": Workload("SAC, Pendulum", "sac", "Pendulum-v1", SMALL, 100, 1, 1)}
EVERY = WORKLOADS | RECURRENT | COMPILED
_SETTLING_ROUNDS = 3


class Stopwatch:
    """Is told of each round's end, and holds its process still between timings.

    Each line on standard input gives the seconds of a timing, and gets a line of JSON in reply.
    """

    def __init__(self, workload: Workload, count_updates: Callable[[], int]) -> None:
        self._work, self._count_updates = workload, count_updates
        self._seconds = 0.0
        self._first: tuple[float, int, int] | None = None

    def start(self) -> None:
        """The agent and its environments are made."""
        self._facts = dict.fromkeys(("started_at", "warm_at"), time.time())

    def round_ended(self, steps: int) -> None:
        now, work = time.time(), self._work
        if not self._seconds:
            if steps <= work.warmup:
                self._facts["warm_at"] = now
            elif steps >= work.warmup + _SETTLING_ROUNDS * work.collect:
                self._reply(
                    self._facts | {"settled_at": now, "settling_steps": steps - work.warmup}
                )
        elif self._first is None:  # Not before: JAX may have worked ahead during the pause.
            self._first = now, steps, self._count_updates()
        elif now - self._first[0] >= self._seconds:
            (began, first_step, first_update), self._first = self._first, None
            steps, updates = steps - first_step, self._count_updates() - first_update
            if updates * work.collect != steps * work.updates:
                raise RuntimeError(
                    f"{updates} updates in {steps} steps are not the work of {work}."
                )
            self._reply({"speed": steps / (now - began)} | _memory())

    def _reply(self, message: dict[str, float]) -> None:
        print(json.dumps(message), flush=True)
        self._seconds = float(sys.stdin.readline() or 0)
        if not self._seconds:
            os._exit(0)


def _memory() -> dict[str, float]:
    """The peak, and what is not pages of files, which the system shares and can drop."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    names = {"peak_gb": "VmHWM", "private_gb": "RssAnon"}
    return {key: int(status[name].split()[0]) * 1024 / 1e9 for key, name in names.items()}
