"""Times tfrl and other libraries at equal work, on the same two cores, in turns.

    python -m benchmarks.speed.compare PEERS_PYTHON [--only WORKLOAD...]

PEERS_PYTHON is the interpreter of an environment that has peers.txt installed. Each workload's
timings replace its earlier ones in benchmarks/results/speed.csv.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import pages
from benchmarks.machine import processor
from benchmarks.speed.workloads import COMPILED, EVERY, RECURRENT

PEERS = {"stable_baselines3": ("1", "2"), "sbx": ("1", "2", "2-sync")}  # With their threads.


def peers_of(name: str) -> dict[str, tuple[str, ...]]:
    if name in RECURRENT:
        return {"sb3_contrib": ("1", "2")}
    return {"rltools": ("1", "2")} if name in COMPILED else PEERS


class Runner:
    """A process that trains only when it is its turn."""

    def __init__(self, command: list[Any], stack: contextlib.ExitStack) -> None:
        launched, pipe = time.time(), subprocess.PIPE
        self._process = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=pages.ROOT)
        )
        self._start = self._reply() | {"launched_at": launched}
        self._timings: list[pages.Record] = []

    def _reply(self) -> pages.Record:
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"Failed: {' '.join(map(str, self._process.args))}")
        return json.loads(line)

    def take_turn(self, seconds: float) -> None:
        print(seconds, file=self._process.stdin, flush=True)
        self._timings.append(self._reply())

    def summary(self) -> pages.Record:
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


def measure(name: str, peers_python: Path, turns: int, seconds: float) -> list[pages.Record]:
    with contextlib.ExitStack() as stack:
        runners = {
            ("tfrl", ""): Runner([sys.executable, "-m", "benchmarks.speed.with_tfrl", name], stack)
        }
        script = "benchmarks.speed.with_" + ("rltools" if name in COMPILED else "peer")
        for library, settings in peers_of(name).items():
            for threads in settings:
                command = [peers_python, "-m", script, name, library, threads]
                runners[library, threads] = Runner(command, stack)
        for _ in range(turns):
            for runner in runners.values():
                runner.take_turn(seconds)
    return [
        {"workload": name, "library": library, "threads": threads}
        | runner.summary()
        | {"processor": processor()}
        for (library, threads), runner in runners.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    names = list(EVERY)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2.0, help="the least that a turn lasts")
    parser.add_argument("--results", type=Path, default=pages.RESULTS)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    path, python = arguments.results / "speed.csv", arguments.peers_python.absolute()
    for name in arguments.only:
        new = measure(name, python, arguments.turns, arguments.seconds)
        pages.write(path, [row for row in pages.read(path) if row["workload"] != name] + new)
        for row in new:
            print(name, row["library"], row["threads"], row["speeds"], sep="\t", flush=True)


if __name__ == "__main__":
    main()
