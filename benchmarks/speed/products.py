"""How near tfrl's updates come to this machine's limit for matrix products.

python -m benchmarks.speed.products
"""

import argparse
import functools
import itertools
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import pages
from benchmarks.machine import processor
from benchmarks.speed.with_tfrl import make_agent
from benchmarks.speed.workloads import WORKLOADS, Workload
from tfrl.runtime import load_tensorflow

PRECISIONS = ("float32", "bfloat16")
_SIDE, _CHAIN, _TURNS = 256, 50, 9
# Multiplications in each layer of the Nature network: output places times weights.
_CONVOLUTIONS = [20 * 20 * 8 * 8 * 4 * 32, 9 * 9 * 4 * 4 * 32 * 64, 7 * 7 * 3 * 3 * 64 * 64]
_FLATTENED = 7 * 7 * 64


def flops(work: Workload, inputs: int, actions: int) -> float:
    """In the products of one update. Passing back through a first layer is needless, bar the
    critic's on the way to the actor."""

    def layers(first: int, last: int) -> list[int]:
        return [a * b for a, b in itertools.pairwise([first, *work.units, last])]

    def trained(network: list[int]) -> int:
        return 3 * sum(network) - network[0]

    actor, critic = layers(inputs, actions), layers(inputs + actions, 1)
    if work.agent == "ppo":
        per_row: float = trained(actor) + trained(layers(inputs, 1))
    elif work.agent == "dqn":
        values = _CONVOLUTIONS + layers(_FLATTENED, actions) if work.has_images else actor
        per_row = sum(values) + trained(values)
    else:
        critics, judges, delay = {"sac": (2, 2, 1), "td3": (2, 1, 2), "ddpg": (1, 1, 1)}[work.agent]
        actor = layers(inputs, 2 * actions) if work.agent == "sac" else actor
        per_row = sum(actor) + critics * (sum(critic) + trained(critic))
        per_row += (trained(actor) + judges * 2 * sum(critic)) / delay
    return 2 * work.batch * per_row


def _seconds(call: Callable[[], Any]) -> float:
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < 0.1 or count % 2:  # TD3's updates differ in pairs.
        call()
        count += 1
    return (time.perf_counter() - started) / count


def _chains(precision: str) -> list[Callable[[], Any]]:
    """Two independent chains of products, one for each core: without XLA, and with it."""
    import tensorflow as tf

    def multiply(start: tf.Tensor) -> list[tf.Tensor]:
        return [functools.reduce(tf.matmul, [x] * _CHAIN, x) for x in (start, -start)]

    graphs = [tf.function(multiply, jit_compile=xla, autograph=False) for xla in (False, True)]
    return [functools.partial(graph, tf.eye(_SIDE, dtype=precision)) for graph in graphs]


def measure(name: str) -> list[pages.Record]:
    """The update and the limit take turns, so both see the same load from other machines."""
    load_tensorflow()
    work, records = WORKLOADS[name], []
    for precision in PRECISIONS:
        agent, seen = make_agent(work, precision=precision), []
        train = agent.updater.train_on_batches
        agent.updater.train_on_batches = lambda x, seen=seen, train=train: (
            seen.append(x) or train(x)
        )
        agent.fit(work.env, steps=work.warmup + work.collect, validation_episodes=0, verbose=0)
        calls = [functools.partial(train, seen[0]), *_chains(precision)]
        times = zip(*([_seconds(call) for call in calls] for _ in range(_TURNS)), strict=True)
        update, *chains = map(statistics.median, times)
        layouts = agent.policy.observations, agent.policy.actions
        inputs = sum(x.size for x in layouts[0].leaves)
        inputs += 3 * work.hindsight  # The goal's offset.
        records.append(
            {
                "workload": name,
                "precision": precision,
                "update_ms": round(1e3 * update / len(seen[0].weight), 3),
                "megaflops": round(
                    flops(work, inputs, layouts[1].choices or layouts[1].size) / 1e6, 1
                ),
                "limit_gflops": round(2 * _CHAIN * 2 * _SIDE**3 / min(chains) / 1e9),
                "processor": processor(),
            }
        )
    return records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--results", type=Path, default=pages.RESULTS)
    results = parser.parse_args().results
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    # A process each, as threads are chosen once in a process.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        records = [x for own in pool.imap(measure, WORKLOADS) for x in own]
    pages.write(results / "products.csv", records)


if __name__ == "__main__":
    main()
