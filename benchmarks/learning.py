"""Trains with `tfrl train`, scores the exported SavedModel on fresh episodes, and prints a table.

    python benchmarks/learning.py robots
    python benchmarks/learning.py classic --jobs 2 --only CartPole-v1 ppo

Each finished run is a row of benchmarks/results/SUITE.csv. A run that has a row is skipped, so the
command can be stopped and started again. To repeat the committed results, give another --results.
"""

import argparse
import concurrent.futures
import contextlib
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil

SEEDS = (0, 1, 2)
COLUMNS = ("env", "agent", "steps", "seed", "score", "seconds", "peak_gb", "jobs")
TFRL = (sys.executable, "-m", "tfrl")


class Row(NamedTuple):
    env: str
    agent: str
    steps: int
    target: float


class Suite(NamedTuple):
    score: str
    episodes: int
    rows: list[Row]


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
    ),
    "pendulum": Suite("episode_return", 200, rows("Pendulum-v1", "ddpg td3 sac tqc", 20_000, -200)),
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
        raise SystemExit(f"Failed with status {process.returncode}: {' '.join(command)}")
    return time.perf_counter() - started, peak / 1e9


def run(suite: Suite, row: Row, seed: int, keep: Path | None) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = str(Path(keep or scratch, f"{row.env}-{row.agent}-{seed}"))
        agent = [] if row.agent == "default" else ["--agent", row.agent]
        flags = ["--steps", str(row.steps), "--seed", str(seed), "--out", folder]
        seconds, peak = measure([*TFRL, "train", row.env, *agent, *flags])
        scores = subprocess.check_output(
            [*TFRL, "evaluate", folder, "--episodes", str(suite.episodes), "--json"]
        )
    return round(json.loads(scores)[suite.score], 3), round(seconds), round(peak, 2)


def finished(results: Path, row: Row) -> dict[int, dict[str, str]]:
    """The results of `row` so far, by seed."""
    key = (row.env, row.agent, str(row.steps))
    lines = csv.DictReader(results.read_text().splitlines())
    return {int(x["seed"]): x for x in lines if (x["env"], x["agent"], x["steps"]) == key}


def table(suite: Suite, results: Path) -> str:
    lines = [
        "| Task | Agent | Steps | Target | Seeds 0, 1, 2 | Median | Most minutes | Most GB |",
        "|---|---|---|---|---|---|---|---|",
    ]
    digits = 3 if suite.score == "success_rate" else 0
    for row in suite.rows:
        runs = [result for _, result in sorted(finished(results, row).items())]
        if not runs:
            continue
        scores = [float(one["score"]) for one in runs]
        is_timed = all(one["jobs"] == "1" for one in runs)
        cells = [
            *(row.env, row.agent, f"{row.steps:,}", f"{row.target:g}"),
            ", ".join(f"{score:.{digits}f}" for score in scores),
            f"{statistics.median(scores):.{digits}f}",
            f"{max(float(one['seconds']) for one in runs) / 60:.1f}" if is_timed else "not timed",
            f"{max(float(one['peak_gb']) for one in runs):.2f}",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--only", nargs="+", default=[], help="a task, an agent, or both")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once; times count only for 1")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results")
    parser.add_argument("--keep", type=Path, help="keep the run directories here")
    arguments = parser.parse_args()
    suite, results = SUITES[arguments.suite], arguments.results / f"{arguments.suite}.csv"
    if not results.exists():
        results.parent.mkdir(parents=True, exist_ok=True)
        results.write_text(",".join(COLUMNS) + "\n")
    writing = threading.Lock()

    def record(row: Row, seed: int) -> None:
        values = (*row[:3], seed, *run(suite, row, seed, arguments.keep), arguments.jobs)
        with writing, results.open("a") as file:
            for output in (file, sys.stderr):
                print(*values, sep=",", file=output, flush=True)

    chosen = [row for row in suite.rows if set(arguments.only) <= {row.env, row.agent}]
    due = [(row, seed) for row in chosen for seed in SEEDS if seed not in finished(results, row)]
    with concurrent.futures.ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(lambda job: record(*job), due))
    print(table(suite, results))


if __name__ == "__main__":
    main()
