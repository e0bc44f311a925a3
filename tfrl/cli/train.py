"""`tfrl train`."""

import argparse
import contextlib
import dataclasses
import importlib
import json
import shlex
import sys
from pathlib import Path
from typing import Any

import yaml

from tfrl import presets
from tfrl.cli import runs, seeds
from tfrl.cli.deadline import prompt_exit
from tfrl.cli.planning import RUN_KEYS, Plan, make_plan
from tfrl.cli.values import agent_name
from tfrl.distribute.hosts import slots
from tfrl.distribute.launching import launch
from tfrl.distribute.place import place, rank
from tfrl.envs.opening import open_envs
from tfrl.errors import TfrlError
from tfrl.runtime import versions
from tfrl.serving.exported import METADATA
from tfrl.serving.versions import next_version
from tfrl.settings import refuse_changes, unknown_setting


def run(arguments: argparse.Namespace) -> int:
    if arguments.seeds:
        return seeds.run(arguments)
    plan = make_plan(arguments) if place().size == 1 else None
    if plan and plan.run["workers"] > 1:
        command = [sys.executable, "-m", "tfrl", *arguments.argv]
        count = plan.run["workers"]
        return launch(command, slots(arguments.hosts or f"localhost:{count}")[:count])
    with prompt_exit():
        plan = plan or _plan_of_first_worker(arguments)
        agent, folder = _make_agent(plan), Path(plan.folder)
        if rank():
            _fit(agent, plan, [])
            return 0
        config = plan.run | agent.hyperparameters.model_dump(mode="json")
        refuse_changes(plan.stored, config, folder)
        # A record for readers. It is ignored when the file is read as a config.
        made_with = versions() | agent._automatic_choices()
        with runs.claimed(folder, config | {"made_with": made_with}, bool(plan.stored)):
            name, steps = type(agent).__name__, plan.run["steps"]
            verb = "Resuming" if runs.has_checkpoint(folder) else "Training"
            print(f"{verb} {name} on {plan.env.id} for {steps:,} steps, into {folder}", flush=True)
            _train_and_export(agent, plan, folder)
    return 0


def _plan_of_first_worker(arguments: argparse.Namespace) -> Plan:
    """Only rank 0 reads files, as the others may not see them."""
    importlib.import_module("tfrl.agents")
    from tfrl.distribute import replicas

    group = replicas.join()
    text = None if group.rank else yaml.safe_dump(dataclasses.asdict(make_plan(arguments)))
    with replicas.naming_lost_workers():
        return Plan(**yaml.safe_load(group.gather(text)[0]))


def _make_agent(plan: Plan) -> Any:
    kind = getattr(importlib.import_module("tfrl.agents"), agent_name(plan.run["agent"]))
    known = [*kind.Hyperparameters.names(), *RUN_KEYS]
    for key, value in plan.settings.items():
        if key not in known:
            problem = unknown_setting(key, value, known)
            raise TfrlError(f"{problem} `tfrl list {plan.run['agent']}` shows the agent's own.")
    with contextlib.closing(open_envs(plan.env, 1)) as envs:
        # A run keeps to what it stored, though its preset may have gained settings since.
        sections = [] if plan.stored else kind.preset_sections()
        settings = presets.find(envs).hyperparameters(sections, plan.settings)
    return kind(envs.observation_space, envs.action_space, seed=plan.run["seed"], **settings)


def _fit(agent: Any, plan: Plan, callbacks: list[Any]) -> None:
    from tfrl.callbacks import Checkpoint

    agent.fit(
        plan.env,
        **{key: plan.run[key] for key in ("steps", "steps_per_epoch", "validation_episodes")},
        callbacks=[*callbacks, Checkpoint(Path(plan.folder, runs.CHECKPOINTS))],
    )


def _train_and_export(agent: Any, plan: Plan, folder: Path) -> None:
    import keras

    from tfrl.cli.recorder import Recorder

    recorder = Recorder(folder)
    logger = keras.callbacks.CSVLogger(folder / runs.PROGRESS)
    board = keras.callbacks.TensorBoard(folder / runs.TENSORBOARD, write_graph=False)
    try:
        with runs.naming_a_full_disk(folder):
            _fit(agent, plan, [recorder, logger, board])
    except BaseException as error:  # An interrupted or failed run still exports its best.
        with contextlib.suppress(Exception):
            _export_best(agent, recorder, folder)
        if not isinstance(error, Exception) and runs.has_checkpoint(folder):
            print(f"To go on: tfrl train --resume --out {shlex.quote(str(folder))}", flush=True)
        raise
    with runs.naming_a_full_disk(folder):
        _export_best(agent, recorder, folder)
    if not agent.updates:
        print("The run ended within the warm-up, so that policy is untrained. Give more --steps.")


def _export_best(agent: Any, recorder: Any, folder: Path) -> None:
    """As the next version, unless the latest is that very policy."""
    if not recorder.best_weights:
        return
    agent.set_weights(recorder.best_weights)
    target = runs.find_saved_model(folder)
    notes = json.loads((target / METADATA).read_bytes()) if target else {}
    if notes.get("fingerprint") != agent._export_notes()["fingerprint"]:
        target = next_version(folder / runs.SAVEDMODEL)
        agent.export(target)
    print(f"Exported the best policy, from step {recorder.best_logs['env_steps']:,.0f}, to")
    print(f"{target}. To score it: tfrl evaluate {shlex.quote(str(folder))}")
