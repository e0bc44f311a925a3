"""`tfrl evaluate`."""

import argparse
import contextlib
import json

from tfrl.cli.policies import open_policy
from tfrl.envs.groups import episode_seed
from tfrl.envs.opening import open_for_evaluation
from tfrl.export.exported import ExportedPolicy
from tfrl.training import evaluation


def run(arguments: argparse.Namespace) -> None:
    with contextlib.ExitStack() as stack:
        path, policy, env, episodes, seed = open_policy(arguments, stack)
        if isinstance(policy, ExportedPolicy):
            envs = open_for_evaluation(env, episodes, policy.metadata.get("num_envs"))
            stack.callback(envs.close)
            epsilon = policy.metadata["evaluation_epsilon"]
            scores = evaluation.evaluate(policy, envs, episodes, episode_seed(seed), epsilon)
        else:
            scores = policy.evaluate(env, episodes=episodes, seed=seed)

    if arguments.json:
        print(json.dumps(scores))
        return
    played = scores.pop("episodes", episodes)  # Fewer, where episodes never end.
    print(f"{path} on {env.id}, {played:.0f} episodes, seed {seed}:")
    for key, value in scores.items():
        print(f"  {key:<20}{value:.3f}")
