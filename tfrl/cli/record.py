"""`tfrl record`."""

import argparse
import contextlib
import shlex
import statistics

from tfrl.cli.policies import open_policy
from tfrl.memory.datasets import record


def run(arguments: argparse.Namespace) -> None:
    with contextlib.ExitStack() as stack:
        _, policy, env, episodes, seed = open_policy(arguments, stack)
        returns = record(policy, env, arguments.out, episodes=episodes, seed=seed)
    print(f"Wrote {episodes} episodes, of mean return {statistics.mean(returns):.4g}.")
    setting = f"demonstrations={arguments.out}"
    print(f"To give them to an agent with a replay buffer: --set {shlex.quote(setting)}")
