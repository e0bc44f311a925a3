"""`tfrl train`."""

import argparse
import contextlib
import dataclasses
import importlib
import shlex
from pathlib import Path
from typing import Any

import yaml

from tfrl import presets
from tfrl.checkpoints.folders import Anchor
from tfrl.checkpoints.terms import refuse_changes, warn_of_other_choices
from tfrl.cli import configs, runs, seeds
from tfrl.cli.deadline import prompt_exit
from tfrl.cli.environments import given_secrets
from tfrl.cli.planning import RUN_KEYS, Plan, make_plan
from tfrl.cli.values import agent_name
from tfrl.distribute.hosts import slots
from tfrl.distribute.launching import launch, own_command
from tfrl.distribute.place import place, rank
from tfrl.envs.credentials import filled_in, for_own_use
from tfrl.envs.modules import make_importable
from tfrl.envs.opening import open_envs
from tfrl.errors import TfrlError
from tfrl.files import naming_a_full_disk
from tfrl.runtime import device, versions
from tfrl.settings import unknown_settings


def run(arguments: argparse.Namespace) -> int:
    if arguments.seeds:
        return seeds.run(arguments)
    plan = make_plan(arguments) if place().size == 1 else None
    if plan and plan.run["workers"] > 1:
        count = plan.run["workers"]
        machines = slots(arguments.hosts or f"localhost:{count}")[:count]
        return launch([*own_command(), *arguments.argv], machines, arguments.send)
    with prompt_exit():
        plan = plan or _plan_of_first_worker(arguments)
        agent, folder = _make_agent(plan), Path(plan.folder)
        if rank():
            from tfrl.cli.recorder import Recorder

            _fit(agent, plan, [Recorder(folder, None)])
            return 0
        config = plan.run | agent.hyperparameters.model_dump(mode="json")
        refuse_changes(plan.stored, config, folder)
        remedy = (
            "The last checkpoint is intact. Make room, then run the same command with --resume."
        )
        with (
            runs.claimed(folder, bool(plan.stored), plan.run["workers"]) as anchor,
            naming_a_full_disk(folder, remedy),
        ):
            _train_and_export(agent, plan, config, anchor, arguments.env_secret)
    return 0


def _plan_of_first_worker(arguments: argparse.Namespace) -> Plan:
    """Only rank 0 reads files, as the others may not see them."""
    importlib.import_module("tfrl.agents")
    from tfrl.distribute import replicas

    group = replicas.join()
    text = ""
    if group.rank == 0:
        plan = make_plan(arguments)
        plan.run["env_args"] = for_own_use(plan.run["env_args"])
        text = yaml.safe_dump(dataclasses.asdict(plan))
    with group.naming_lost_workers():
        plan = Plan(**yaml.safe_load(group.gather(text)[0]))
    # The network is not encrypted, so each worker reads --env-secret for itself.
    plan.run["env_args"] = filled_in(plan.run["env_args"], given_secrets(arguments))
    make_importable(plan.env.id)
    return plan


def _make_agent(plan: Plan) -> Any:
    agents = importlib.import_module("tfrl.agents")
    kind = getattr(agents, agent_name(plan.run["agent"]))
    known = [*kind.Hyperparameters.names(), *RUN_KEYS]
    if problem := unknown_settings(plan.settings | {"steps": plan.run["steps"]}, known):
        if set(plan.settings) <= set(agents.PPO.Hyperparameters.model_fields):
            problem += " PPO takes these settings: add --agent ppo."
        raise TfrlError(f"{problem} `tfrl list {plan.run['agent']}` shows the agent's own.")
    with contextlib.closing(open_envs(plan.env, 1)) as envs:
        preset = kind.preset(envs) if plan.takes_preset else {}
    settings = presets.override(preset, plan.settings)
    return kind(envs.observation_space, envs.action_space, seed=plan.run["seed"], **settings)


def _fit(agent: Any, plan: Plan, callbacks: list[Any]) -> None:
    from tfrl.callbacks import Checkpoint

    agent.fit(
        plan.env,
        **{key: plan.run[key] for key in ("steps", "steps_per_epoch", "validation_episodes")},
        callbacks=[*callbacks, Checkpoint(Path(plan.folder, runs.CHECKPOINTS))],
    )


def _train_and_export(
    agent: Any, plan: Plan, config: dict[str, Any], anchor: Anchor, secrets: list[str]
) -> None:
    import keras

    from tfrl.cli.best_export import export_best, score_best
    from tfrl.cli.progress_log import ProgressLog
    from tfrl.cli.recorder import Recorder
    from tfrl.cli.verdict import report

    folder, has_begun = Path(plan.folder), False
    flags = ["--resume", "--out", str(folder), *(f"--env-secret={x}" for x in secrets)]
    resume = f"tfrl train {shlex.join(flags)}"

    def begin(logs: Any) -> None:
        """Only now has the checkpoint been accepted. Until then, no file changes."""
        nonlocal has_begun
        choices = agent.construction().choices
        warn_of_other_choices(plan.old_choices, choices)
        configs.write(folder, config, versions() | choices)
        name, steps, has_begun = type(agent).__name__, plan.run["steps"], True
        verb = "Resuming" if runs.has_checkpoint(folder) else "Training"
        print(f"{verb} {name} on {plan.env.id} for {steps:,} steps, into {folder}")
        print(f"Device: {device()}", flush=True)

    recorder = Recorder(folder, anchor)
    callbacks = [
        keras.callbacks.LambdaCallback(on_train_begin=begin),
        recorder,
        ProgressLog(folder / runs.PROGRESS),
        keras.callbacks.TensorBoard(folder / runs.TENSORBOARD, write_graph=False),
    ]
    try:
        with anchor.writing():
            _fit(agent, plan, callbacks)
            anchor.check()
            agent.save(folder / runs.LATEST)  # With the score that the end of `fit` gave it.
            score = score_best(recorder)
    except BaseException as error:  # An interrupted or failed run still exports its best.
        if has_begun and anchor.holds():
            with contextlib.suppress(Exception):
                export_best(recorder, folder)
            if runs.has_checkpoint(folder) and not isinstance(error, TfrlError):
                print(f"To go on: {resume}", flush=True)
        raise
    with anchor.writing():
        export_best(recorder, folder)
    if not agent.updates:
        print("The run ended within the warm-up, so that policy is untrained. Give more --steps.")
    elif score:
        longer = f"{resume} --steps {2 * plan.run['steps']}"
        report(agent.policy, score, recorder.params["validation"], agent.history.history, longer)
