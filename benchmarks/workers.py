"""Two workers on two cores against one worker on one, at equal work for each.

    python benchmarks/workers.py speed | exchange

For `speed`, the jobs take turns, an epoch each, while the others are paused, as a shared machine's
speed wanders. Two unrelated runs show what the two cores can give at all. `exchange` measures what
docs/distributed.md projects from. Linux only.
"""

import concurrent.futures
import os
import statistics
import subprocess
import sys
import tempfile
import time

import psutil

from tfrl.distribute.launching import init_child, launch
from tfrl.distribute.place import place

PPO = ["HalfCheetah-v5", "--agent=ppo", "--set=num_envs=1", "--set=collect_steps=2048"]
ADAM = ["--set=critic_optimizer=null", "--set=hidden_units=128,128,128", "--set=batch_size=256"]
ADAM += ["--set=updates_per_step=0.5", "--set=collect_steps=800"]
TASKS = {  # The arguments, and each worker's steps in an epoch.
    "PPO, HalfCheetah": ([*PPO, "--set=batch_size=64"], 4096),
    "DDPG, FetchPush": (["FetchPush-v4", *ADAM, "--set=warmup_steps=800"], 2400),
}
TURNS = 5


def start(arguments, steps, cores, folder, average="gradients"):
    settings = {"steps_per_epoch": steps * len(cores), "steps": 10**6, "workers": len(cores)}
    settings |= {"average": average, "validation_episodes": 0}
    command = ["taskset", "--cpu-list", ",".join(map(str, cores)), sys.executable, "-m", "tfrl"]
    command += ["train", *arguments, "--out", tempfile.mkdtemp(dir=folder)]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    env = os.environ | {"HOROVOD_GLOO_TIMEOUT_SECONDS": "600"}
    return psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=env)


def tell(job, method):
    for process in (job, *job.children()):
        getattr(process, method)()


def epoch(jobs):
    """The seconds until each of the jobs has ended one more."""
    started = time.perf_counter()

    def one(job):
        tell(job, "resume")
        next(line for line in job.stdout if line.startswith("Epoch"))
        tell(job, "suspend")

    with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(one, jobs))
    return time.perf_counter() - started


def speed() -> None:
    cores = sorted(os.sched_getaffinity(0))[:2]
    for name, task in TASKS.items():
        with tempfile.TemporaryDirectory() as folder:
            singles = [start(*task, [core], folder) for core in cores]
            ways = {way: [start(*task, cores, folder, way)] for way in ("gradients", "weights")}
            everyone = [*singles, *ways["gradients"], *ways["weights"]]
            try:
                epoch(everyone)  # Starting, the warm-up and compiling.
                ways = {"one": singles[:1], "unrelated": singles} | ways
                turns = [{way: epoch(jobs) for way, jobs in ways.items()} for _ in range(TURNS)]
            finally:
                for job in everyone:
                    tell(job, "kill")
        print(f"{name}: one, {task[1] / statistics.median(x['one'] for x in turns):,.0f} steps/s")
        for way in list(ways)[1:]:
            ratios = sorted(2 * turn["one"] / turn[way] for turn in turns)
            middle = statistics.median(ratios)
            print(f"  {way}: {middle:.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})", flush=True)


def exchange() -> None:
    if place().size == 1:
        sys.exit(launch([sys.executable, __file__, "exchange"], ["localhost"] * 2))
    init_child()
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
