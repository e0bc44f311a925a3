"""`tfrl export` to a folder of versions."""

import argparse
import shlex

from tfrl.cli.environments import given_arguments, given_wrappers
from tfrl.envs.making import EnvRecipe
from tfrl.errors import TfrlError
from tfrl.runs import directory, loading
from tfrl.runs.values import parse_number
from tfrl.serving import launch
from tfrl.serving.versions import check_folder


def refuse_publishing_flags(arguments: argparse.Namespace) -> None:
    for name in ("env", "env_arg", "env_secret", "wrapper", "episodes", "force"):
        if getattr(arguments, name):
            raise TfrlError(
                f"--{name.replace('_', '-')} is for the comparison with a served version, and a "
                "file for ONNX or LiteRT has none. Leave it out."
            )


def publish_agent(arguments: argparse.Namespace) -> None:
    source = directory.find_agent(arguments.path)
    folder = arguments.to or source.parent / directory.SAVEDMODEL
    check_folder(folder)
    given = arguments.episodes
    episodes = None if given is None else parse_number("--episodes", given, 2)
    env_args, wrappers = given_arguments(arguments), given_wrappers(arguments)
    agent = loading.load_agent(source)
    from tfrl.agents.core.release_check import ScoreCheck
    from tfrl.serving.publish import publish

    def find_env() -> EnvRecipe | None:
        print("Comparing it with the served version, on the same episodes...", flush=True)
        if not (arguments.env or agent.provenance.env or env_args or wrappers):
            return None
        loaded = loading.Loaded(str(source), source, agent)
        return loading.choose_env(loaded, arguments.env, env_args, wrappers)

    metadata = agent.export_metadata()
    check = ScoreCheck(agent, metadata["fingerprint"], find_env, episodes)
    target, runtime = publish(
        agent.policy, folder, metadata, check_score=check, force=arguments.force
    )
    if check.comparison:
        print(f"{check.comparison.summary()}\n")
    print(f"Published {source} as {target}.\nIt gave the agent's actions in {runtime}.")
    serve, *others = launch.commands(target)
    if (compose := folder.resolve() / launch.COMPOSE).is_file():
        serve = f"{shlex.join(['docker', 'compose', '-f', str(compose), 'up'])}\nor:\n  {serve}"
    for purpose, line in zip(
        ("Serve it", "Ask it for an action", "Score it"), (serve, *others), strict=True
    ):
        print(f"\n{purpose}:\n  {line}")
