"""What a user waits for: one action, the first step of a run, and a robot that has learned.

python -m benchmarks.speed.waits act | start | fetch
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

import tfrl
from benchmarks import pages
from benchmarks.machine import processor

WAITS, FETCH = pages.RESULTS / "waits.csv", pages.RESULTS / "fetch_times.csv"
TASKS, SOLVED, EPISODES = ("FetchPush-v4", "FetchPickAndPlace-v4"), 0.9, 200
_UNTIL_FIRST_STEP = """
import os, sys, gymnasium.envs.classic_control as tasks, tfrl.cli
tasks.CartPoleEnv.step = lambda *_: os._exit(0)
sys.exit(tfrl.cli.main(["train", "CartPole-v1", "--out", sys.argv[1]]) or "It took no step.")
"""


def _in_turns(
    name: str, ours: Callable[[], object], theirs: Callable[[], object], calls: int, turns: int
) -> None:
    pairs = [[timeit.timeit(f, number=calls) / calls for f in (ours, theirs)] for _ in range(turns)]
    medians = [f"{statistics.median(each):.3g}" for each in zip(*pairs, strict=True)]
    record = {"wait": name, "seconds": medians[0], "reference_seconds": medians[1]}
    others = [one for one in pages.read(WAITS) if one["wait"] != name]
    pages.write(WAITS, [*others, record | {"processor": processor()}])
    print(record)


def act() -> None:
    """PPO's policy for HalfCheetah, against its three layers in NumPy with no checks."""
    env = tfrl.make_env("HalfCheetah-v5")
    agent = tfrl.agents.PPO(env.observation_space, env.action_space, seed=0)
    seen, _ = env.reset(seed=0)
    w1, b1, w2, b2, w3, b3 = agent.policy.actor.get_weights()

    def in_numpy() -> np.ndarray:
        hidden = np.tanh(np.tanh(seen.astype(np.float32) @ w1 + b1) @ w2 + b2)
        return np.clip(hidden @ w3 + b3, -1, 1)

    np.testing.assert_allclose(agent.act(seen), in_numpy(), atol=1e-5)
    _in_turns("act", lambda: agent.act(seen), in_numpy, calls=2000, turns=25)


def start() -> None:
    def run(code: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, "-c", code, folder], check=True, capture_output=True)

    importing = "import os, tensorflow; os._exit(0)"
    _in_turns("start", lambda: run(_UNTIL_FIRST_STEP), lambda: run(importing), calls=1, turns=5)


def _time_to_solve(task: str, seed: int, folder: Path) -> pages.Record:
    command = [sys.executable, "-m", "tfrl", "train", task, "--seed", str(seed), "--out", folder]
    launched, solved = time.monotonic(), []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while not solved:
            if run.poll() is not None:
                raise RuntimeError(f"{task} with seed {seed} ended before it reached {SOLVED}.")
            time.sleep(0.5)
            rows = pages.read(folder / "progress.csv")
            solved = [row for row in rows if float(row["val_success_rate"] or 0) >= SOLVED]
        seconds = time.monotonic() - launched
        run.terminate()
    tfrl.load(folder / "best.keras").export(folder / "export")
    scores = tfrl.evaluate(tfrl.load(folder / "export"), task, episodes=EPISODES, seed=seed)
    record = {"task": task, "seed": seed, "seconds": round(seconds)}
    record |= {"steps": int(float(solved[0]["env_steps"])), "export": scores["success_rate"]}
    return record | {"processor": processor()}


def fetch() -> None:
    """`tfrl train TASK`, from launch until validation first reaches SOLVED. It resumes."""
    for seed in range(3):
        for task in TASKS:
            done = pages.read(FETCH)
            if (task, str(seed)) not in [(one["task"], one["seed"]) for one in done]:
                with tempfile.TemporaryDirectory() as folder:
                    pages.write(FETCH, [*done, _time_to_solve(task, seed, Path(folder))])


if __name__ == "__main__":
    waits = {function.__name__: function for function in (act, start, fetch)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wait", choices=waits)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    waits[parser.parse_args().wait]()
