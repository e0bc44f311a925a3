"""Trains RLtools' SAC under the stopwatch: with_rltools.py WORKLOAD rltools THREADS."""

import itertools
import os
import sys

from benchmarks.speed.workloads import BUFFER, COMPILED, Stopwatch


def main(name: str, library: str, threads: str) -> None:
    os.environ["MKL_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = threads
    import gymnasium as gym
    import numpy as np

    work, one = COMPILED[name], np.float32(1)
    sizes = {"BATCH_SIZE": work.batch, "HIDDEN_DIM": work.units[0]}
    sizes["NUM_LAYERS"] = len(work.units) + 1

    def make_env() -> gym.Env:
        env = gym.make(work.env, disable_env_checker=True)
        return gym.wrappers.RescaleAction(env, -one, one)

    report = os.fdopen(os.dup(1), "w")  # For the stopwatch alone, as RLtools prints its progress.
    os.dup2(2, 1)
    import rltools

    module = rltools.SAC(
        make_env,
        enable_evaluation=False,
        STEP_LIMIT=10**9,
        REPLAY_BUFFER_CAP=BUFFER,
        N_WARMUP_STEPS=work.warmup,
        **{f"{part}_{key}": x for part in ("ACTOR", "CRITIC") for key, x in sizes.items()},
    )
    sys.stdout = report
    state, steps = module.State(0), 0
    # It has no count of its updates. Its training intervals are 1, so each step makes one.
    watch = Stopwatch(work, lambda: steps - work.warmup)
    watch.start()
    for steps in itertools.count(1):
        state.step()
        watch.round_ended(steps)


if __name__ == "__main__":
    main(*sys.argv[1:])
