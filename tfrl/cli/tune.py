"""`tfrl tune`."""

import argparse
import shlex

from tfrl.cli.planning import make_request
from tfrl.runs.tuning.api import Options, read_ranges, run_study
from tfrl.runs.values import parse_pairs


def run(arguments: argparse.Namespace) -> int:
    ranges = read_ranges(arguments.ranges) if arguments.ranges else None
    if arguments.range:
        ranges = (ranges or {}) | parse_pairs(arguments.range, "--range")
    options = Options(
        trials=arguments.trials,
        ranges=ranges,
        metric=arguments.metric,
        minimize=arguments.minimize or None,
        jobs=arguments.jobs,
        confirm_seeds=arguments.confirm_seeds,
        prune=not arguments.no_pruning,
    )
    secrets = [f"--env-secret={pair}" for pair in arguments.env_secret]
    try:
        result = run_study(make_request(arguments), arguments.out, options)
    except KeyboardInterrupt:
        print("To continue the study, run the same command again.")
        raise
    print(f"To train with it: tfrl train {shlex.join(['--config', str(result.config), *secrets])}")
    return 0
