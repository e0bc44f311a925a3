"""A study's directory: Optuna's database, the table of trials, and the configs."""

import contextlib
import csv
import os
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path

import optuna

from tfrl.configs import to_yaml
from tfrl.envs.credentials import without_secrets
from tfrl.envs.wrappers import shared_wrappers
from tfrl.errors import TfrlError
from tfrl.files import atomic_write, check_format, lock_directory
from tfrl.runs import config
from tfrl.runs.planning import Plan
from tfrl.runtime import versions
from tfrl.settings import Config

DATABASE, TRIALS, RANGES = "study.db", "trials.csv", "searched.yaml"
BEST, DEFAULTS = "best.yaml", "defaults.yaml"
FORMAT_VERSION = 1
_NAME = "tfrl"


def check_usable(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise TfrlError(f"--out {folder} is a file. Name a new directory.")
    found = [x for x in (TRIALS, RANGES, BEST, DEFAULTS) if os.path.lexists(folder / x)]
    if found and not (folder / DATABASE).is_file():
        raise TfrlError(
            f"{folder} holds {', '.join(found)}, but no {DATABASE}, and tfrl never overwrites "
            "what is not its own. Choose another --out."
        )


def stored_terms(folder: Path) -> Config:
    """What the study in `folder` was started with. Empty if there is none. It changes nothing."""
    if not (path := folder / DATABASE).is_file():
        return {}
    try:
        with contextlib.closing(sqlite3.connect(path)) as database:
            tables = {row[0] for row in database.execute("SELECT name FROM sqlite_master")}
            query = "SELECT study_name FROM studies"
            names = [row[0] for row in database.execute(query)] if "studies" in tables else []
    except sqlite3.DatabaseError as error:
        raise TfrlError(f"{path} is damaged: {error}. Choose another --out.") from None
    if names not in ([], [_NAME]) or (tables and "studies" not in tables):
        raise TfrlError(f"{path} is another program's database. Choose another --out.")
    if not names:
        return {}
    with _storage(path) as storage:
        terms = dict(storage.get_study_user_attrs(storage.get_study_id_from_name(_NAME)))
    check_format(str(path), terms.get("format_version", 1), FORMAT_VERSION)
    return dict(terms.get("terms", {}))


@contextlib.contextmanager
def open_study(folder: Path, terms: Config) -> Iterator[optuna.Study]:
    with lock_directory(folder), _storage(folder / DATABASE) as storage:
        study = optuna.create_study(
            storage=storage,
            study_name=_NAME,
            direction="minimize" if terms["minimize"] else "maximize",
            load_if_exists=True,
        )
        study.set_user_attr("format_version", FORMAT_VERSION)
        study.set_user_attr("terms", terms)
        yield study


@contextlib.contextmanager
def _storage(path: Path) -> Iterator[optuna.storages.RDBStorage]:
    """Optuna's own messages are off meanwhile. The path is no part of the URL, so any will do."""
    verbosity, path = optuna.logging.get_verbosity(), path.absolute()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with contextlib.ExitStack() as stack:
        stack.callback(optuna.logging.set_verbosity, verbosity)
        options = {"creator": lambda: sqlite3.connect(path, timeout=60)}
        storage = optuna.storages.RDBStorage(f"sqlite:///{DATABASE}", options)
        stack.callback(storage.engine.dispose)
        yield storage


def shared_run(plan: Plan) -> Config:
    """The run's settings, less its seed and its secrets."""
    run: Config = {key: value for key, value in plan.run.items() if key not in ("seed", "workers")}
    run["env_args"] = without_secrets(run["env_args"])
    return run | {"wrappers": shared_wrappers(run["wrappers"])}


def write_config(path: Path, plan: Plan, comment: str) -> None:
    """A config for `tfrl train`, which trains what `plan` does."""
    values = shared_run(plan) | plan.settings
    if not plan.uses_preset:
        values = {"format_version": config.FORMAT_VERSION, **values, "made_with": versions()}
    write_yaml(path, values, comment)


def write_yaml(path: Path, values: Mapping[str, object], comment: str) -> None:
    with atomic_write(path) as scratch:
        scratch.write_text(f"# {' '.join(comment.split())}\n{to_yaml(values)}", encoding="utf-8")


def write_trials(folder: Path, study: optuna.Study, metric: str, names: list[str]) -> None:
    with (
        atomic_write(folder / TRIALS) as scratch,
        scratch.open("w", newline="", encoding="utf-8") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(["trial", "state", metric, "epochs", "seconds", *names])
        for trial in study.get_trials(deepcopy=False):
            if outcome := trial.user_attrs.get("outcome"):
                score, epochs = outcome["scores"].get(metric), len(trial.intermediate_values)
                row = [trial.number, outcome["state"], score, epochs, round(outcome["seconds"], 1)]
                writer.writerow([*row, *(str(trial.params[name]) for name in names)])
