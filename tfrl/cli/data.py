"""The flags `--data` and `--column`, and what the commands print about data."""

import argparse
import csv
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tfrl.data import sources
from tfrl.data.log import Log
from tfrl.errors import TfrlError, did_you_mean
from tfrl.runs.loading import open_policy
from tfrl.runs.values import parse_number
from tfrl.settings import Config

if TYPE_CHECKING:
    from tfrl.agents.core.agent import Agent

_SEVERAL, _SINGLE = ("observations", "actions"), ("reward", "episode", "terminal")


def given_data(arguments: argparse.Namespace) -> str | Config | None:
    """The path, or with `--column` the fields of a `Table`."""
    path: str | None = arguments.data
    if not arguments.column:
        return path
    if path is None:
        raise TfrlError("--column names the columns of a table. Add --data FILE.")
    table: Config = {"path": path}
    for pair in arguments.column:
        role, _, text = pair.partition("=")
        if role not in (roles := _SEVERAL + _SINGLE) or not text:
            raise TfrlError(
                f"--column takes ROLE=NAME, with one of the roles {', '.join(roles)}; got "
                f"{pair!r}.{did_you_mean(role, roles)}"
            )
        if role in _SEVERAL:
            table.setdefault(role, []).extend(next(csv.reader([text], skipinitialspace=True)))
        elif table.setdefault(role, text) != text:
            raise TfrlError(f"--column {role} is given twice. Keep one.")
    return table


def describe_data(log: Log, agent: "Agent") -> None:
    episodes = "" if log.ends is None else f" in {len(log.ends):,} episodes"
    final = "" if log.ends is None else f", of which {log.terminated.sum():,} end for good"
    print(f"Data: {len(log):,} steps{episodes}{final}")
    print(f"Observations: {agent.observation_space}\nActions: {agent.action_space}")


def report_estimate(agent: "Agent", log: Log) -> None:
    """At the end of a run that had no environment to validate in."""
    from tfrl.agents.offline.fitted_q import estimate_return

    if log.rewards is not None and log.ends is not None:
        gamma = agent.hyperparameters.gamma
        result = estimate_return(agent, log, gamma=gamma)
        print(f"\n{_described({'This policy': result}, gamma)}")


def print_estimates(arguments: argparse.Namespace, data: str | Config) -> None:
    """`tfrl evaluate --data`."""
    lists = ("env_arg", "env_secret", "wrapper", "option", "info_key")
    unused = arguments.given_flags - {"paths", "data", "seed"} | {
        x for x in lists if getattr(arguments, x)
    }
    if unused:
        flag = min(unused).replace("_", "-")
        raise TfrlError(f"With --data no episode is played, so leave out --{flag}.")
    log, seed, results = sources.read(data), parse_number("--seed", arguments.seed, 0), {}
    from tfrl.agents.offline.fitted_q import GAMMA, estimate_return

    for path in arguments.paths:
        with open_policy(path) as loaded:
            results[path] = estimate_return(loaded.policy, log, seed=seed)
    if arguments.json:
        print(json.dumps(results if len(results) > 1 else results[arguments.paths[0]]))
    else:
        print(_described(results, GAMMA))


def _described(results: Mapping[str, Mapping[str, float]], gamma: float) -> str:
    rows = {name: result["estimated_return"] for name, result in results.items()}
    rows["The data's own"] = next(iter(results.values()))["data_return"]
    width = max(map(len, rows))
    return "\n".join(
        [
            f"Discounted return, with gamma {gamma:g}, by fitted Q evaluation:",
            *(f"  {name:<{width}}  {value:.4g}" for name, value in rows.items()),
            "An estimate can be far off where a policy does what the data does not show.",
        ]
    )
