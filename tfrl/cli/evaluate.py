"""`tfrl evaluate`."""

import argparse
import contextlib
import itertools
import json
import math
import textwrap
from collections.abc import Mapping

from tfrl.cli.data import given_data, print_estimates
from tfrl.cli.info_keys import parse_info_keys
from tfrl.cli.policies import given_scenario, open_policies
from tfrl.evaluation import table
from tfrl.evaluation.comparing import compare, distinct_names
from tfrl.evaluation.results import Comparison, Evaluation
from tfrl.runs.loading import stored_info_keys


def run(arguments: argparse.Namespace) -> None:
    if data := given_data(arguments):
        print_estimates(arguments, data)
        return
    scenario, given = given_scenario(arguments), parse_info_keys(arguments.info_key)
    if arguments.table:
        table.check_replaceable(arguments.table)
    with contextlib.ExitStack() as stack:
        opened = open_policies(arguments.paths, arguments, stack)
        stored = (stored_info_keys(one.loaded, one.env) for one in opened if one.loaded)
        info_keys = {**next(filter(None, stored), {}), **given}
        names = distinct_names(arguments.paths)
        policies = {name: (one.policy, one.env) for name, one in zip(names, opened, strict=True)}
        # A run's own keys are known to exist, even if a good policy never meets them.
        results = compare(policies, scenario, info_keys, required_keys=given)

    first = results[names[0]]
    if arguments.json:
        print(json.dumps(_scores(first) if len(names) == 1 else _comparison(results)))
    else:
        subject = opened[0].name if len(names) == 1 else f"{len(names)} policies"
        seeds = "chosen seeds" if scenario.seeds else f"seed {scenario.root[0]}"
        played = min(len(one.rows) for one in results.values())  # Fewer, if episodes never end.
        print(f"{subject} on {opened[0].env.id}, {played} episodes, {seeds}:")
        print(textwrap.indent((first if len(names) == 1 else results).summary(), "  "))
    if arguments.table:
        results.to_csv(arguments.table)


def _finite(values: Mapping[str, float]) -> dict[str, float | None]:
    """JSON has neither NaN nor infinity."""
    return {key: value if math.isfinite(value) else None for key, value in values.items()}


def _scores(result: Evaluation) -> dict[str, float | None]:
    ends = {
        f"{key}_{end}": value
        for key, interval in result.intervals.items()
        for end, value in interval._asdict().items()
    }
    return _finite(result | {key: value for key, value in ends.items() if key not in result})


def _comparison(results: Comparison) -> dict[str, object]:
    differences = [
        {"first": first, "second": second, "key": key}
        | _finite(results.difference(first, second, key)._asdict())
        for first, second in itertools.combinations(results, 2)
        for key in results._measures()
    ]
    policies = {name: _scores(result) for name, result in results.items()}
    return {"policies": policies, "differences": differences}
