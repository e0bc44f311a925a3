"""Steps a second of an environment alone, on one core: python -m benchmarks.speed.simulator ID."""

import statistics
import sys
import time

import tfrl

_STEPS, _TURNS = 500, 15


def main(id: str) -> None:
    env, speeds = tfrl.make_env(id), []
    env.reset(seed=0)
    for _ in range(_TURNS):
        actions = [env.action_space.sample() for _ in range(_STEPS)]
        started = time.perf_counter()
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        speeds.append(_STEPS / (time.perf_counter() - started))
    print(f"{statistics.median(speeds):,.0f} ({min(speeds):,.0f} to {max(speeds):,.0f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
