"""`tfrl evaluate`."""

import argparse
import contextlib
import json

from tfrl.cli import runs
from tfrl.cli.values import parse_pairs, parse_value
from tfrl.envs.groups import open_envs
from tfrl.envs.making import EnvRecipe
from tfrl.errors import TfrlError
from tfrl.runtime import load_tensorflow
from tfrl.settings import merge, whole_number


def run(arguments: argparse.Namespace) -> None:
    episodes = whole_number("--episodes", parse_value(arguments.episodes), 1)
    seed = whole_number("--seed", parse_value(arguments.seed), 0)
    saved_model = runs.find_saved_model(arguments.path)
    path = saved_model or runs.find_agent(arguments.path)
    load_tensorflow()
    from tfrl.serving.saved_policy import SavedPolicy
    from tfrl.training import evaluation

    if saved_model:
        policy = SavedPolicy(saved_model)
        env = _choose_env(arguments, policy.env)
        with contextlib.closing(open_envs(env, min(episodes, evaluation.EVALUATION_ENVS))) as envs:
            layouts = (policy.observations, policy.actions)
            root = evaluation.episode_seed(seed)
            scores = evaluation.evaluate(policy, envs, *layouts, episodes, root)
    else:
        agent = runs.load_agent(path)
        env = _choose_env(arguments, agent.given.env)
        scores = agent.evaluate(env, episodes=episodes, seed=seed)

    if arguments.json:
        print(json.dumps(scores))
        return
    print(f"{path} on {env.id}, {episodes} episodes, seed {seed}:")
    for key, value in scores.items():
        print(f"  {key:<20}{value:.3f}")


def _choose_env(arguments: argparse.Namespace, stored: EnvRecipe | None) -> EnvRecipe:
    env = EnvRecipe(arguments.env) if arguments.env else stored
    if env is None:
        raise TfrlError(
            f"{arguments.path} was not trained on an environment id, so it names none. "
            "Say which to use with --env ID."
        )
    return EnvRecipe(env.id, merge(env.args, parse_pairs(arguments.env_arg, "--env-arg")))
