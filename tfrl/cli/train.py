"""`tfrl train`."""

import argparse
import contextlib
import dataclasses
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from tfrl.checkpoints.folders import Anchor
from tfrl.checkpoints.terms import refuse_changes, warn_of_other_choices
from tfrl.cli import seeds
from tfrl.cli.data import describe_data, report_estimate
from tfrl.cli.deadline import exit_deadline
from tfrl.cli.environments import given_secrets
from tfrl.cli.planning import make_plan
from tfrl.distribute.hosts import slots
from tfrl.distribute.launching import launch, own_command
from tfrl.distribute.place import place, rank
from tfrl.envs.credentials import filled_in, for_own_use
from tfrl.envs.modules import make_importable
from tfrl.envs.wrappers import wrapper_names
from tfrl.errors import TfrlError
from tfrl.files import reporting_full_disk
from tfrl.runs import config, directory, training
from tfrl.runs.notes import note
from tfrl.runs.planning import Plan
from tfrl.runtime import device, versions
from tfrl.settings import Config

if TYPE_CHECKING:
    from tfrl.agents.core.agent import Agent
    from tfrl.tracking.callbacks import Tracker
    from tfrl.training.validation import Validation


def run(arguments: argparse.Namespace) -> int:
    if arguments.seeds:
        return seeds.run(arguments)
    plan = make_plan(arguments) if place().size == 1 else None
    if plan and plan.run["workers"] > 1:
        count = plan.run["workers"]
        machines = slots(arguments.hosts or f"localhost:{count}")[:count]
        return launch([*own_command(), *arguments.argv], machines, arguments.send)
    with exit_deadline():
        plan = plan or _plan_from_rank_zero(arguments)
        agent, folder = training.make_agent(plan), Path(plan.folder)
        if rank():
            from tfrl.runs.recorder import Recorder

            training.fit(agent, plan, [Recorder(folder, None), training.checkpoint(plan)])
            return 0
        settings = {**plan.run, **agent.hyperparameters.model_dump(mode="json")}
        refuse_changes(plan.stored, settings, folder)
        remedy = "The last checkpoint is intact. Free some space, then run again with --resume."
        with (
            directory.locked(folder, bool(plan.stored), plan.run["workers"]) as anchor,
            reporting_full_disk(folder, remedy),
        ):
            _train_and_export(agent, plan, settings, anchor, arguments.env_secret)
    return 0


def _plan_from_rank_zero(arguments: argparse.Namespace) -> Plan:
    """Only rank 0 reads files, as the others may not see them."""
    import tfrl.agents  # noqa: F401  It loads TensorFlow quietly, and selects this worker's GPU.
    from tfrl.distribute import replicas

    group = replicas.join()
    text = ""
    if group.rank == 0:
        plan = make_plan(arguments)
        plan.run["env_args"] = for_own_use(plan.run["env_args"])
        text = yaml.safe_dump(dataclasses.asdict(plan))
    with group.reporting_lost_workers():
        plan = Plan(**yaml.safe_load(group.gather(text)[0]))
    # The network is not encrypted, so each worker reads --env-secret for itself.
    plan.run["env_args"] = filled_in(plan.run["env_args"], given_secrets(arguments))
    if plan.env:
        make_importable(plan.env.id, wrapper_names(plan.env.wrappers))
    return plan


def _describe_start(file: str, settings: Config, validation: "Validation | None") -> None:
    print(f"Starting from {file}", flush=True)
    for name in ("epsilon", "random_actions"):
        if isinstance(line := settings.get(name), dict) and line["start"] > max(line["end"], 0.5):
            note(
                f"{name} starts afresh, so {line['start']:.0%} of the first actions are random. "
                f"To stay near the old policy, add --set {name}.start=0.1."
            )
    if validation:
        scores = validation.score()
        shown = (f"{k} {scores[k]:.4g}" for k in ("episode_return", "success_rate") if k in scores)
        print(f"Before training, it validates at {', '.join(shown)}", flush=True)


def _trackers(plan: Plan) -> "list[Tracker]":
    from tfrl.tracking.callbacks import MLflow, WandB

    if "track" not in plan.run:
        return []
    kind = MLflow if plan.run["track"] == MLflow.tracker else WandB
    more = {k: x for k, x in plan.run.items() if k in ("validation_episodes", "init", "info_keys")}
    return [kind(name=Path(plan.folder).as_posix().removeprefix("runs/"), settings=more)]


def _train_and_export(
    agent: "Agent", plan: Plan, settings: Config, anchor: Anchor, secrets: list[str]
) -> None:
    import keras

    from tfrl.cli.verdict import report
    from tfrl.runs.best_export import export_best, score_best
    from tfrl.runs.progress_log import ProgressLog
    from tfrl.runs.recorder import Recorder

    folder, has_begun = Path(plan.folder), False
    flags = ["--resume", "--out", str(folder), *(f"--env-secret={x}" for x in secrets)]
    resume = f"tfrl train {shlex.join(flags)}"

    def begin(logs: object) -> None:
        """Runs once `fit` has accepted the checkpoint. No file changes before that."""
        nonlocal has_begun
        made = agent.construction()
        warn_of_other_choices(plan.stored_choices, made.choices)
        acting = {"acting": made.acting} if made.acting else {}
        config.write(folder, settings, versions() | made.choices | acting)
        name, steps, has_begun = type(agent).__name__, plan.run["steps"], True
        verb = "Resuming" if directory.has_checkpoint(folder) else "Training"
        task = plan.run["env"] if plan.data is None else plan.data.name
        print(f"{verb} {name} on {task} for {steps:,} steps, into {folder}")
        if plan.data is not None:
            describe_data(plan.data, agent)
        print(f"Device: {device()}", flush=True)
        if plan.start and plan.start["file"]:
            _describe_start(plan.start["file"], settings, recorder.validation)

    def export() -> None:
        if target := export_best(recorder, folder):
            step = recorder.best_logs[recorder.params["clock"]]
            which, flag = ("best", "") if plan.env else ("last", " --env ID")
            print(f"Exported the {which} policy, from step {step:,.0f}, to")
            print(f"{target}. To score it: tfrl evaluate {shlex.quote(str(folder))}{flag}")

    recorder, trackers = Recorder(folder, anchor), _trackers(plan)
    callbacks = [
        keras.callbacks.LambdaCallback(on_train_begin=begin),
        recorder,
        ProgressLog(folder / directory.PROGRESS),
        keras.callbacks.TensorBoard(folder / directory.TENSORBOARD, write_graph=False),
        *trackers,
        training.checkpoint(plan),
    ]
    try:
        with anchor.writing():
            training.fit(agent, plan, callbacks)
            anchor.check()
            agent.save(folder / directory.LATEST)  # With the score that the end of `fit` gave it.
            score = score_best(recorder)
    except BaseException as error:  # An interrupted or failed run still exports its best.
        if has_begun and anchor.holds():
            with contextlib.suppress(Exception):
                export()
            if directory.has_checkpoint(folder) and not isinstance(error, TfrlError):
                print(f"To resume: {resume}", flush=True)
        for tracker in trackers:
            tracker.close("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    with anchor.writing():
        export()
    if agent.updates and score and recorder.validation:  # `fit` warns if it made no update.
        longer = f"{resume} --steps {2 * plan.run['steps']}"
        report(agent.policy, score, recorder.validation, agent.history.history, longer)
    elif not recorder.validation and plan.data is not None:
        report_estimate(agent, plan.data)
