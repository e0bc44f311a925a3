"""Trains rows of docs/results.md with `tfrl train`, and scores each export on fresh episodes.

    python -m benchmarks.learning.run FetchPush-v4-ddpg classic

Name rows or suites. A seed that has a score is skipped, and one that was stopped goes on from its
checkpoint. To repeat the committed results, give another --results.
"""

import argparse
import contextlib
import functools
import io
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks import pages
from benchmarks.learning.battery import share_of_saving
from benchmarks.learning.rows import ROWS, SHIPPED, SUITES, Row
from benchmarks.machine import commit, processor
from tfrl import cli
from tfrl.envs.groups import EpisodeSeeds, episode_seed
from tfrl.runtime import usable_cores, versions

Job = tuple[Row, int]
_VERSIONED = ("tfrl", "tensorflow", "gymnasium", "gymnasium-robotics", "mujoco")


def timed(arguments: list[str]) -> pages.Record:
    """The seconds that a command takes, and the most memory that it and its children hold."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "tfrl", *arguments]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
            time.sleep(0.5)
    if process.returncode:
        raise RuntimeError(f"Failed with status {process.returncode}: {' '.join(command)}")
    return {"seconds": round(time.perf_counter() - started), "peak_gb": round(peak / 1e9, 2)}


def tfrl_here(*arguments: str) -> str:
    """What the command prints. Running it in this process saves loading TensorFlow again."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if cli.main(arguments):
            raise RuntimeError(f"Failed: tfrl {' '.join(arguments)}")
    return output.getvalue()


def run(runs: Path, job: Job) -> tuple[pages.Record, list[pages.Record]]:
    """The run's score, and its curve."""
    row, seed = job
    folder = runs / row.name / f"seed{seed}"
    train, costs = [*row.command(seed), "--out", str(folder)], {}
    if row.is_timed:
        shutil.rmtree(folder, ignore_errors=True)  # A stopped run's time is lost.
        costs = timed(train)
    else:
        tfrl_here(*train, *["--resume"] * folder.exists())
    scores = tfrl_here("evaluate", str(folder), "--episodes", str(row.episodes), "--json")
    epochs = pages.read(folder / "progress.csv")
    curve = [
        {
            "seed": seed,
            "env_steps": round(float(epoch["env_steps"])),
            "seconds": round(float(epoch["seconds"])),
            "validation": round(float(epoch[f"val_{row.score}"]), 2),
        }
        for epoch in epochs
    ]
    slowness = sum(1 / float(epoch["steps_per_second"]) for epoch in epochs) / len(epochs)
    score = json.loads(scores)[row.score]
    if row.task == "Untuned/Battery-v0":
        days = EpisodeSeeds(episode_seed(0), [0], 1)  # Those that `tfrl evaluate` plays.
        score = share_of_saving(score, [days(0) for _ in range(row.episodes)])
    record = {"row": row.name, "seed": seed, "score": round(score, 3)}
    record |= {"seconds": curve[-1]["seconds"], "peak_gb": ""} | costs
    record |= {"steps_per_second": round(1 / slowness), "cores": usable_cores()}
    record |= {"processor": processor(), "commit": commit()}
    return record | {key: versions()[key] for key in _VERSIONED}, curve


def keep(arguments: argparse.Namespace, record: pages.Record, curve: list[pages.Record]) -> None:
    name, seed = record["row"], record["seed"]
    curves, scores = arguments.results / "curves" / f"{name}.csv", arguments.results / "scores.csv"
    others = [point for point in pages.read(curves) if int(point["seed"]) != seed]
    pages.write(curves, sorted(others + curve, key=lambda point: int(point["seed"])))
    pages.write(scores, sorted([*pages.read(scores), record], key=_key))
    if SHIPPED.get(name) == seed and arguments.results == pages.RESULTS:
        exports = (arguments.runs / name / f"seed{seed}" / "savedmodel").iterdir()
        target = pages.ROOT / "savedmodels" / ROWS[name].env.replace("/", "-") / "1"
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(max(exports, key=lambda path: int(path.name)), target)
    print(f"{name}, seed {seed}: {record['score']}, in {record['seconds']} s", flush=True)


def _key(record: pages.Record) -> tuple[str, int]:
    return record["row"], int(record["seed"])


def _take_a_core(free: Any) -> None:
    os.sched_setaffinity(0, {free.get()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", choices=[*SUITES, *ROWS], metavar="NAME")
    parser.add_argument("--results", type=Path, default=pages.RESULTS)
    parser.add_argument("--runs", type=Path, help="for run directories; by default under runs/")
    arguments = parser.parse_args()
    arguments.runs = arguments.runs or pages.ROOT / "runs" / "benchmarks" / arguments.results.name
    done = set(map(_key, pages.read(arguments.results / "scores.csv")))
    rows = dict.fromkeys(
        row for name in arguments.names for row in SUITES.get(name) or [ROWS[name]]
    )
    due = [(row, seed) for row in rows for seed in range(row.seeds) if (row.name, seed) not in done]
    due.sort(key=lambda job: (not job[0].is_timed) * job[1])  # Every row once, before any twice.
    cores, spawn = sorted(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")
    work, free = functools.partial(run, arguments.runs), spawn.SimpleQueue()
    os.sched_setaffinity(0, cores[:2])
    for job in [job for job in due if job[0].is_timed]:
        keep(arguments, *work(job))
    for core in cores:
        free.put(core)
    with spawn.Pool(len(cores), _take_a_core, (free,)) as pool:
        for result in pool.imap_unordered(work, [job for job in due if not job[0].is_timed]):
            keep(arguments, *result)
        pool.close()
        pool.join()


if __name__ == "__main__":
    main()
