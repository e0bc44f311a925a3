"""Trains on the data sets of make_data.py, and scores each last policy on the real task.

    python -m benchmarks.offline.run [ROW...]

No simulator chooses an epoch. A seed that has a score is skipped.
"""

import argparse
import dataclasses
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

import tfrl
from benchmarks import machine, pages
from benchmarks.learning import untuned
from benchmarks.offline import tasks

RESULTS = pages.RESULTS / "offline.csv"
EPISODES = {"Hopper": 20, "HalfCheetah": 10, "PointMaze": 100}
SHOWN_EPISODES = 5


@dataclasses.dataclass(frozen=True)
class Row:
    data: str
    agent: str
    steps: int

    @property
    def task(self) -> str:
        return self.data.partition("-")[0]

    @property
    def name(self) -> str:
        return f"{self.data}-{self.agent}"


_REPLAYS = ("Hopper-medium-replay", "HalfCheetah-medium-replay", "PointMaze-wandering")
_ROWS = [
    *(Row(f"{task}-expert", "BC", 40_000) for task in ("Hopper", "HalfCheetah")),
    *(Row(data, agent, 40_000) for data in _REPLAYS for agent in ("BC", "TD3BC", "IQL")),
    Row("Hopper-expert", "GAIL", 500_000),
]
ROWS = {row.name: row for row in _ROWS}


def episode_ends(data: dict[str, np.ndarray]) -> np.ndarray:
    return np.flatnonzero(data["terminals"] | data["timeouts"]) + 1


def some_episodes(data: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    ends = episode_ends(data)
    starts = np.append(0, ends[:-1])
    chosen = np.random.default_rng(0).choice(len(ends), SHOWN_EPISODES, replace=False)
    rows = np.concatenate([np.arange(starts[i], ends[i]) for i in chosen])
    return {key: x[rows] for key, x in data.items()}


def score(policy: Any, task: str) -> float:
    """The success rate in the maze, and elsewhere the return."""
    env = tasks.FixedGoal if task == "PointMaze" else f"{task}-v5"
    return tfrl.evaluate(policy, env, episodes=EPISODES[task], seed=0)["episode_return"]


def trained(row: Row, seed: int, **settings: Any) -> tuple[Any, dict[str, np.ndarray]]:
    data, kind, env = tasks.load(row.data), getattr(tfrl.agents, row.agent), tasks.make(row.task)
    if row.agent == "GAIL":
        data, source = some_episodes(data), f"{untuned.__name__}:Untuned/{row.task}-v5"
        shown = {key: x for key, x in data.items() if key != "rewards"}
        agent = kind.for_env(source, demonstrations=shown, seed=seed, **settings)
        agent.fit(source, steps=row.steps, validation_episodes=0, verbose=0)
    else:
        agent = kind.for_data(data, env.observation_space, env.action_space, seed=seed, **settings)
        agent.fit(data, steps=row.steps, verbose=0)
    return agent, data


def run(row: Row, seed: int) -> pages.Record:
    started = time.process_time()
    agent, data = trained(row, seed)
    with agent:
        record = {"row": row.name, "seed": seed, "seconds": round(time.process_time() - started)}
        agent.save(tasks.DATA / f"{row.name}-seed{seed}.keras")  # For ranking.py and online.py.
        record["score"] = round(score(agent, row.task), 2)
    returns = np.add.reduceat(data["rewards"], np.append(0, episode_ends(data)[:-1]), dtype=float)
    own = np.mean(returns > 0) if row.task == "PointMaze" else returns.mean()
    record |= {"data_steps": len(data["rewards"]), "data_score": round(own, 2)}
    return record | {"processor": machine.processor(), "commit": machine.commit()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for seed in range(3):
        for name in arguments.rows or ROWS:
            done = pages.read(arguments.results)
            if (name, str(seed)) not in {(x["row"], x["seed"]) for x in done}:
                record = run(ROWS[name], seed)
                pages.write(arguments.results, [*done, record])
                print(
                    f"{name}, seed {seed}: {record['score']}, in {record['seconds']} s", flush=True
                )


if __name__ == "__main__":
    main()
