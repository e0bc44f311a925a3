"""`tfrl play`."""

import argparse
import contextlib
from collections.abc import Iterable, Iterator

from tfrl.cli.policies import given_scenario, open_policies
from tfrl.envs.stepping import StepResult
from tfrl.reports import video
from tfrl.reports.rendering import renderable


def run(arguments: argparse.Namespace) -> None:
    if arguments.video:
        video.check_format(arguments.video)
    with contextlib.ExitStack() as stack:
        scenario = given_scenario(arguments)
        (opened,) = open_policies([arguments.path], arguments, stack)
        env = stack.enter_context(renderable(opened.env, window=not arguments.video))
        moments = _printing_returns(scenario.step_episodes(opened.policy, env))
        if arguments.video:
            video.record(env, moments, arguments.video)
            print(f"Wrote {arguments.video}")
            return
        for _ in moments:
            pass  # In "human" render mode, an environment renders at each step.


def _printing_returns(moments: Iterable[StepResult]) -> Iterator[StepResult]:
    total = 0.0
    for moment in moments:
        total = 0.0 if moment.action is None else total + moment.reward
        if moment.terminated or moment.truncated:
            print(f"Return {total:.4g}", flush=True)
        yield moment
