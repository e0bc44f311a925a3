"""Two workers on two cores against one worker on one, at equal work for each.

    python benchmarks/workers.py speed | exchange

`speed` alternates the three ways, and takes the steps a second after the first epoch, which holds
the warm-up and the compiling. `exchange` measures what docs/distributed.md projects from.
"""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tfrl.distribute.launching import launch, settle_in
from tfrl.distribute.place import place

PPO = ["HalfCheetah-v5", "--agent=ppo", "--set=num_envs=1", "--set=collect_steps=2048"]
TASKS = {  # The arguments, and each worker's steps in an epoch.
    "PPO, HalfCheetah": ([*PPO, "--set=batch_size=64"], 4096),
    "DDPG, FetchPush": (["FetchPush-v4"], 4000),
}
WAYS = {"one": (1, "gradients"), "gradients": (2, "gradients"), "weights": (2, "weights")}


def steps_per_second(arguments: list[str], steps: int, workers: int, average: str) -> float:
    settings = {"steps_per_epoch": steps * workers, "steps": 3 * steps * workers}
    settings |= {"workers": workers, "average": average, "validation_episodes": 0}
    command = [sys.executable, "-m", "tfrl", "train", *arguments]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:workers]))
    with tempfile.TemporaryDirectory() as folder:
        command = ["taskset", "--cpu-list", cores, *command, "--out", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        _, *rows = csv.DictReader(Path(folder, "progress.csv").read_text().splitlines())
    return statistics.harmonic_mean(float(row["steps_per_second"]) for row in rows)


def speed() -> None:
    for task, job in TASKS.items():
        one, *others = (steps_per_second(*job, *way) for way in WAYS.values())
        ratios = ", ".join(
            f"{way} {x / one:.2f}" for way, x in zip(list(WAYS)[1:], others, strict=True)
        )
        print(f"{task}: one worker {one:,.0f} steps/s; two, averaging {ratios}", flush=True)


def exchange() -> None:
    if place().size == 1:
        sys.exit(launch([sys.executable, __file__, "exchange"], ["localhost"] * 2))
    settle_in()
    import tfrl.agents  # noqa: F401

    import tensorflow as tf  # isort: skip

    from tfrl.distribute import replicas

    group = replicas.join()
    for size in (1, 10_000, 40_000, 400_000):
        mean, times = tf.function(group.mean, autograph=False), []
        for _ in range(200):
            started = time.perf_counter()
            mean([tf.ones(size)])[0].numpy()
            times.append(time.perf_counter() - started)
        if group.rank == 0:
            print(f"{size:,} floats: {1e3 * statistics.median(times):.1f} ms")


if __name__ == "__main__":
    {"speed": speed, "exchange": exchange}[sys.argv[1]]()
