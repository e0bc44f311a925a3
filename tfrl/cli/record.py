"""`tfrl record`."""

import argparse
import contextlib
import shlex
import statistics

from tfrl.cli.policies import open_policies
from tfrl.data.recording import record
from tfrl.runs.values import parse_number


def run(arguments: argparse.Namespace) -> None:
    with contextlib.ExitStack() as stack:
        episodes = parse_number("--episodes", arguments.episodes, 1)
        seed = parse_number("--seed", arguments.seed, 0)
        (opened,) = open_policies([arguments.path], arguments, stack)
        returns = record(opened.policy, opened.env, arguments.out, episodes=episodes, seed=seed)
    print(f"Wrote {episodes} episodes, of mean return {statistics.mean(returns):.4g}.")
    path = shlex.quote(str(arguments.out))
    print(f"To learn from them: tfrl train --data {path}, or with --set demonstrations={path}")
