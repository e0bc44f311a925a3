"""Times tfrl, Stable-Baselines3 and SBX at equal work, on the same two cores, in turns.

    python benchmarks/speed/compare.py PEERS_PYTHON [--only WORKLOAD...]

PEERS_PYTHON is the interpreter of an environment that has peers.txt installed. Each workload's
timings replace its earlier ones in benchmarks/results/speed.csv. With no interpreter, this prints
the tables of that file.
"""

import argparse
import contextlib
import csv
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from workloads import WORKLOADS

HERE = Path(__file__).parent
PEERS = {"stable_baselines3": ("1", "2"), "sbx": ("1", "2", "2-sync")}  # With their threads.
Row = dict[str, Any]


class Runner:
    """A process that trains only when it is its turn."""

    def __init__(self, command: list[Any], stack: contextlib.ExitStack) -> None:
        launched, pipe = time.time(), subprocess.PIPE
        self._process = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        )
        self._start = self._reply() | {"launched_at": launched}
        self._timings: list[Row] = []

    def _reply(self) -> Row:
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"Failed: {' '.join(map(str, self._process.args))}")
        return json.loads(line)

    def take_turn(self, seconds: float) -> None:
        print(seconds, file=self._process.stdin, flush=True)
        self._timings.append(self._reply())

    def summary(self) -> Row:
        start, speeds = self._start, [timing["speed"] for timing in self._timings]
        at_full_speed = start["settling_steps"] / statistics.median(speeds)
        return {
            "startup_seconds": round(start["started_at"] - start["launched_at"], 1),
            "compile_seconds": round(
                max(0, start["settled_at"] - start["warm_at"] - at_full_speed), 1
            ),
            **{key: round(self._timings[-1][key], 2) for key in ("peak_gb", "private_gb")},
            "speeds": " ".join(f"{speed:.1f}" for speed in speeds),
        }


def measure(name: str, peers_python: Path, turns: int, seconds: float) -> list[Row]:
    with contextlib.ExitStack() as stack:
        runners = {("tfrl", ""): Runner([sys.executable, HERE / "with_tfrl.py", name], stack)}
        for library, settings in PEERS.items():
            for threads in settings:
                command = [peers_python, HERE / "with_peer.py", name, library, threads]
                runners[library, threads] = Runner(command, stack)
        for _ in range(turns):
            for runner in runners.values():
                runner.take_turn(seconds)
    return [
        {"workload": name, "library": library, "threads": threads} | runner.summary()
        for (library, threads), runner in runners.items()
    ]


def speeds(row: Row) -> list[float]:
    return [float(speed) for speed in row["speeds"].split()]


def median_speed(row: Row) -> float:
    return statistics.median(speeds(row))


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def table(head: list[str], lines: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *lines))


def tables(rows: list[Row]) -> list[str]:
    """Speeds, then costs. Each library is shown with its best setting."""
    fast, costs = [], []
    for name, work in WORKLOADS.items():
        if not (own := [row for row in rows if row["workload"] == name]):
            continue
        best = [
            max((row for row in own if row["library"] == library), key=median_speed)
            for library in ("tfrl", *PEERS)
        ]
        pairs = zip(speeds(best[0]), speeds(max(best[1:], key=median_speed)), strict=True)
        ratios = [ours / theirs for ours, theirs in pairs]
        verdict = "met" if statistics.median(ratios) >= work.aim else "missed"
        cells = [spread(speeds(row), ",.0f") for row in best]
        fast.append([work.title, *cells, spread(ratios, ".1f"), f"{work.aim:g}, {verdict}"])
        forms = {"startup_seconds": ".0f", "compile_seconds": ".0f"}
        forms |= {"peak_gb": ".2f", "private_gb": ".2f"}
        cells = [" / ".join(f"{float(x[key]):{forms[key]}}" for x in best) for key in forms]
        costs.append([work.title, *cells])
    return [
        table(["Steps a second", "tfrl", "Stable-Baselines3", "SBX", "Ratio", "Aim"], fast),
        table(["tfrl / SB3 / SBX", "Start-up, s", "Compiling, s", "Peak GB", "Private GB"], costs),
    ]


def read(results: Path) -> list[Row]:
    return list(csv.DictReader(results.read_text().splitlines())) if results.exists() else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peers_python", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2.0, help="the least that a turn lasts")
    parser.add_argument("--results", type=Path, default=HERE.parent / "results" / "speed.csv")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    rows = read(arguments.results)
    for name in arguments.only if arguments.peers_python else ():
        new = measure(name, arguments.peers_python, arguments.turns, arguments.seconds)
        rows = [row for row in rows if row["workload"] != name] + new
        with arguments.results.open("w") as file:
            writer = csv.DictWriter(file, new[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
    print(*tables(rows), sep="\n\n")


if __name__ == "__main__":
    main()
