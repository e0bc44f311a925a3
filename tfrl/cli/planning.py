"""The flags of `tfrl train`, as a plan for a run."""

import argparse

from tfrl.cli.data import given_data
from tfrl.cli.environments import given_arguments, given_wrappers
from tfrl.cli.info_keys import parse_info_keys
from tfrl.runs import planning
from tfrl.runs.values import parse_pairs


def make_request(arguments: argparse.Namespace) -> planning.Request:
    return planning.Request(
        env=arguments.env,
        agent=arguments.agent,
        steps=arguments.steps,
        seed=arguments.seed,
        workers=getattr(arguments, "workers", None),
        settings=parse_pairs(arguments.set, "--set"),
        env_args=given_arguments(arguments),
        wrappers=given_wrappers(arguments),
        info_keys=parse_info_keys(arguments.info_key),
        data=given_data(arguments) if "data" in arguments else None,
        config=arguments.config,
        init=arguments.init,
        reset_reward_scale=arguments.reset_reward_scale or None,
        track=getattr(arguments, "track", None),
        hosts=getattr(arguments, "hosts", None),
        folder=arguments.out,
        resume=arguments.resume,
    )


def make_plan(arguments: argparse.Namespace) -> planning.Plan:
    return planning.make_plan(make_request(arguments))
