"""`tfrl train`."""

import argparse
import contextlib
import importlib
import shlex
from pathlib import Path
from typing import Any

from tfrl import presets
from tfrl.cli import runs
from tfrl.cli.values import agent_name, parse_pairs, parse_value, read_config
from tfrl.envs.making import EnvRecipe
from tfrl.envs.opening import open_envs
from tfrl.errors import TfrlError, did_you_mean
from tfrl.files import check_format
from tfrl.runtime import versions
from tfrl.serving.versions import next_version
from tfrl.settings import merge, whole_number

_RUN_NUMBERS = {"seed": 0, "steps": 1, "steps_per_epoch": 1, "validation_episodes": 0}  # Minima.


def run(arguments: argparse.Namespace) -> None:
    if arguments.out:
        runs.check_free(arguments.out)
    settings = _given_settings(arguments)
    env = EnvRecipe(settings.pop("env"), settings.pop("env_args"))
    with contextlib.closing(open_envs(env, 1)) as envs:
        preset = presets.find(envs)
    settings = {"seed": 0} | preset.run | settings
    name = agent_name(settings.pop("agent"))
    plan = {key: whole_number(key, settings.pop(key), low) for key, low in _RUN_NUMBERS.items()}

    agent_class = getattr(importlib.import_module("tfrl.agents"), name)
    known = [*agent_class.Hyperparameters.names(), *_RUN_NUMBERS, "agent", "env", "env_args"]
    for key in settings:
        if key not in known:
            raise TfrlError(
                f"Unknown setting {key!r} for {name}.{did_you_mean(key, known)} "
                f"`tfrl list {name.lower()}` shows them all."
            )
    agent = agent_class(
        envs.observation_space,
        envs.action_space,
        seed=plan["seed"],
        **preset.hyperparameters(agent_class.preset_sections(), settings),
    )
    folder = arguments.out or runs.default_folder(env.id, name.lower(), plan["seed"])
    config = {
        "format_version": runs.FORMAT_VERSION,
        "env": env.id,
        "env_args": env.args,
        "agent": name.lower(),
        **plan,
        **agent.hyperparameters.model_dump(mode="json"),
        # A record for readers. It is ignored when the file is read as a config.
        "made_with": versions() | {"precision": agent.update_precision, "xla": agent.jit_compile},
    }
    with runs.new_run(folder, config):
        print(f"Training {name} on {env.id} for {plan['steps']:,} steps, into {folder}", flush=True)
        _train(agent, env, plan, folder)


def _given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The config file's settings, under those of --set, under those of the other flags."""
    settings = read_config(arguments.config) if arguments.config else {}
    check_format(str(arguments.config), settings.pop("format_version", 1), runs.FORMAT_VERSION)
    settings.pop("made_with", None)
    settings = merge(settings, parse_pairs(arguments.set, "--set"))
    flags = {"env": arguments.env, "agent": arguments.agent}
    settings |= {key: text for key, text in flags.items() if text is not None}
    flags = {"steps": arguments.steps, "seed": arguments.seed}
    settings |= {key: parse_value(text) for key, text in flags.items() if text is not None}
    if not isinstance(settings.get("env"), str):
        raise TfrlError("Name an environment, as in: tfrl train FetchReach-v4")
    env_args = settings.get("env_args") or {}
    if not isinstance(env_args, dict):
        raise TfrlError(f"env_args must hold arguments by name; got {env_args!r}.")
    return settings | {"env_args": merge(env_args, parse_pairs(arguments.env_arg, "--env-arg"))}


def _train(agent: Any, env: EnvRecipe, plan: dict[str, int], folder: Path) -> None:
    import keras

    from tfrl.cli.recorder import Recorder

    recorder = Recorder(folder)
    try:
        agent.fit(
            env,
            steps=plan["steps"],
            steps_per_epoch=plan["steps_per_epoch"],
            validation_episodes=plan["validation_episodes"],
            callbacks=[
                recorder,
                keras.callbacks.CSVLogger(folder / runs.PROGRESS),
                keras.callbacks.TensorBoard(folder / runs.TENSORBOARD, write_graph=False),
            ],
        )
    finally:  # An interrupted or failed run still exports the best that it had.
        if recorder.best_weights:
            agent.set_weights(recorder.best_weights)
            target = next_version(folder / runs.SAVEDMODEL)
            agent.export(target)
            print(f"Exported the best policy, from step {recorder.best_logs['env_steps']:,.0f}, to")
            print(f"{target}. To score it: tfrl evaluate {shlex.quote(str(folder))}")
    if not agent.updates:
        print("The run ended within the warm-up, so that policy is untrained. Give more --steps.")
