"""TD3+BC in tfrl and in d3rlpy, with the same settings and as many updates, on one core.

    python -m benchmarks.offline.against_d3rlpy tfrl
    PEERS_PYTHON -m benchmarks.offline.against_d3rlpy d3rlpy

The settings are the paper's, but for a higher learning rate and faster targets, with which it
learns in minutes. tfrl's weights start as d3rlpy's do. Speed is in processor time, after the first
updates, which in tfrl include compiling.
"""

import argparse
import contextlib
import io
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import pages
from benchmarks.offline import tasks

RESULTS = pages.RESULTS / "d3rlpy.csv"
DATA, FIRST, UPDATES, EPISODES = "HalfCheetah-medium-replay", 500, 30_000, 10
RATE, TAU = 1e-3, 0.02
Learner = tuple[Callable[[int], object], Callable[[np.ndarray], np.ndarray]]  # Trains, and acts.


def as_pytorch_starts(weights: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """For kernels and biases in turn, new ones that are uniform within 1 / sqrt(layer inputs)."""
    limits = np.repeat([len(kernel) ** -0.5 for kernel in weights[::2]], 2)
    return [rng.uniform(-limit, limit, x.shape) for x, limit in zip(weights, limits, strict=True)]


def with_tfrl(data: dict[str, np.ndarray], seed: int) -> Learner:
    import tfrl

    env = tasks.make("HalfCheetah")
    agent = tfrl.agents.TD3BC(
        env.observation_space, env.action_space, seed=seed, learning_rate=RATE, tau=TAU
    )
    rng = np.random.default_rng(seed)
    for target, network in agent.target_pairs():
        weights = as_pytorch_starts(network.get_weights(), rng)
        network.set_weights(weights)
        target.set_weights(weights)
    return lambda steps: agent.fit(data, steps=steps, validation_split=0, verbose=0), agent.act


def with_d3rlpy(data: dict[str, np.ndarray], seed: int) -> Learner:
    import d3rlpy
    import torch

    torch.set_num_threads(1)
    d3rlpy.seed(seed)
    keys = ("observations", "actions", "rewards", "terminals", "timeouts")
    dataset = d3rlpy.dataset.MDPDataset(*(data[key] for key in keys))
    scaler = d3rlpy.preprocessing.StandardObservationScaler()
    agent = d3rlpy.algos.TD3PlusBCConfig(
        observation_scaler=scaler, actor_learning_rate=RATE, critic_learning_rate=RATE, tau=TAU
    ).create("cpu:0")
    quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
    return (
        lambda steps: agent.fit(dataset, steps, n_steps_per_epoch=steps, **quiet),
        lambda seen: agent.predict(np.float32(seen[None]))[0],
    )


def measure(library: str, seed: int) -> pages.Record:
    make = with_tfrl if library == "tfrl" else with_d3rlpy
    with contextlib.redirect_stdout(io.StringIO()):
        train, act = make(tasks.load(DATA), seed)
        train(FIRST)
        started = time.process_time()
        train(UPDATES - FIRST)
    speed, env, total = (
        (UPDATES - FIRST) / (time.process_time() - started),
        tasks.make("HalfCheetah"),
        0.0,
    )
    for episode in range(EPISODES):
        (seen, _), truncated = env.reset(seed=episode), False
        while not truncated:
            seen, reward, _, truncated, _ = env.step(act(seen))
            total += reward
    record = {"library": library, "seed": seed, "score": round(total / EPISODES)}
    return record | {"updates_per_second": round(speed)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", choices=["tfrl", "d3rlpy"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for seed in arguments.seeds:
        record = measure(arguments.library, seed)
        pages.write(arguments.results, [*pages.read(arguments.results), record])
        print(record, flush=True)
