"""Trains with `tfrl train`, scores the exported SavedModel on fresh episodes, and prints a table.

    python benchmarks/learning.py robots
    python benchmarks/learning.py classic --only CartPole-v1 ppo

Each finished run is a row of benchmarks/results/SUITE.csv. A run that has a row is skipped, so the
command can be stopped and started again. To repeat the committed results, give another --results.
"""

import argparse
import contextlib
import csv
import functools
import io
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from tfrl import cli

SEEDS = (0, 1, 2)
COLUMNS = ("env", "agent", "steps", "seed", "score", "seconds", "peak_gb")


class Row(NamedTuple):
    env: str
    agent: str
    steps: int
    target: float


class Suite(NamedTuple):
    score: str
    episodes: int
    rows: list[Row]
    is_timed: bool = False


def rows(env: str, agents: str, steps: int, target: float) -> list[Row]:
    return [Row(env, agent, steps, target) for agent in agents.split()]


SUITES = {
    "robots": Suite(
        "success_rate",
        200,
        [
            *rows("FetchReach-v4", "default", 10_000, 0.98),
            *rows("FetchPush-v4", "default", 150_000, 0.9),
            *rows("FetchPickAndPlace-v4", "default", 300_000, 0.9),
        ],
        is_timed=True,
    ),
    "pendulum": Suite("episode_return", 200, rows("Pendulum-v1", "ddpg td3 sac tqc", 20_000, -200)),
    "classic": Suite(
        "episode_return",
        100,
        [
            *rows("CartPole-v1", "dqn c51 qrdqn rainbow ppo trpo", 40_000, 475),
            *rows("CartPole-v1", "reinforce vpg a2c a3c optioncritic", 60_000, 475),
            *rows("CartPole-v1", "nstepdqn quota", 100_000, 475),
            *rows("Acrobot-v1", "dqn ppo", 100_000, -90),
            *rows("MountainCar-v0", "dqn", 120_000, -115),
            *rows("Pendulum-v1", "ppo trpo", 100_000, -200),
            *rows("LunarLander-v3", "ppo", 400_000, 200),
        ],
    ),
}


def measure(command: list[str]) -> tuple[float, float]:
    """The seconds that a command takes, and the most memory that it and its children hold."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
            time.sleep(0.2)
    if process.returncode:
        raise RuntimeError(f"Failed with status {process.returncode}: {' '.join(command)}")
    return round(time.perf_counter() - started), round(peak / 1e9, 2)


def tfrl_here(*arguments: str) -> str:
    """What the command prints. Running it in this process saves loading TensorFlow again."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if cli.main(arguments):
            raise RuntimeError(f"Failed: tfrl {' '.join(arguments)}")
    return output.getvalue()


def run(suite: Suite, keep: Path | None, job: tuple[Row, int]) -> tuple[object, ...]:
    row, seed = job
    with tempfile.TemporaryDirectory() as scratch:
        folder = str(Path(keep or scratch, f"{row.env}-{row.agent}-{seed}"))
        agent = [] if row.agent == "default" else ["--agent", row.agent]
        train = ["train", row.env, *agent, "--steps", str(row.steps), "--seed", str(seed)]
        costs: tuple[object, ...] = ("", "")
        if suite.is_timed:
            costs = measure([sys.executable, "-m", "tfrl", *train, "--out", folder])
        else:
            tfrl_here(*train, "--out", folder)
        scores = tfrl_here("evaluate", folder, "--episodes", str(suite.episodes), "--json")
    return *row[:3], seed, round(json.loads(scores)[suite.score], 3), *costs


def finished(results: Path, row: Row) -> dict[int, dict[str, str]]:
    """The results of `row` so far, by seed."""
    key = (row.env, row.agent, str(row.steps))
    lines = csv.DictReader(results.read_text().splitlines())
    return {int(x["seed"]): x for x in lines if (x["env"], x["agent"], x["steps"]) == key}


def table(suite: Suite, results: Path) -> str:
    head = ["Task", "Agent", "Steps", "Target", "Seeds 0, 1, 2"]
    head += ["Minutes", "Peak GB"] if suite.is_timed else ["Median"]
    lines, digits = [head, ["---"] * len(head)], 3 if suite.score == "success_rate" else 0
    for row in suite.rows:
        runs = [result for _, result in sorted(finished(results, row).items())]
        if not runs:
            continue
        scores = [float(one["score"]) for one in runs]
        cells = [row.env, row.agent, f"{row.steps:,}", f"{row.target:g}"]
        cells.append(", ".join(f"{score:.{digits}f}" for score in scores))
        if suite.is_timed:
            cells.append(", ".join(f"{float(one['seconds']) / 60:.1f}" for one in runs))
            cells.append(f"{max(float(one['peak_gb']) for one in runs):.1f}")
        else:
            cells.append(f"{statistics.median(scores):.{digits}f}")
        lines.append(cells)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--only", nargs="+", default=[], help="a task, an agent, or both")
    parser.add_argument(
        "--jobs", type=int, default=2, help="runs at once, in a suite without times"
    )
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
    parser.add_argument("--keep", type=Path, help="keep the run directories here")
    arguments = parser.parse_args()
    suite, results = SUITES[arguments.suite], arguments.results / f"{arguments.suite}.csv"
    if not results.exists():
        results.parent.mkdir(parents=True, exist_ok=True)
        results.write_text(",".join(COLUMNS) + "\n")
    chosen = [row for row in suite.rows if set(arguments.only) <= {row.env, row.agent}]
    due = [(row, seed) for row in chosen for seed in SEEDS if seed not in finished(results, row)]
    jobs, spawn = 1 if suite.is_timed else arguments.jobs, multiprocessing.get_context("spawn")
    with spawn.Pool(jobs, maxtasksperchild=10) as pool:
        for result in pool.imap_unordered(functools.partial(run, suite, arguments.keep), due):
            with results.open("a") as file:
                for output in (file, sys.stderr):
                    print(*result, sep=",", file=output, flush=True)
    print(table(suite, results))


if __name__ == "__main__":
    main()
