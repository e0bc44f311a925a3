"""`tfrl play`."""

import argparse
import contextlib
from collections.abc import Iterable, Iterator

from tfrl.cli.policies import open_policy
from tfrl.envs.groups import episode_seed
from tfrl.envs.stepping import StepResult, step_episodes
from tfrl.reports import video
from tfrl.reports.rendering import renderable


def run(arguments: argparse.Namespace) -> None:
    if arguments.video:
        video.check_format(arguments.video)
    with contextlib.ExitStack() as stack:
        _, policy, recipe, episodes, seed = open_policy(arguments, stack)
        env = stack.enter_context(renderable(recipe, window=not arguments.video))
        moments = _printing_returns(step_episodes(policy, env, episodes, episode_seed(seed)))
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
