"""Finding runs of tfrl and of Stable-Baselines3, and reading their learning curves."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tfrl.configs import read_mapping
from tfrl.envs.credentials import without_secrets
from tfrl.envs.wrappers import shared_wrappers
from tfrl.errors import TfrlError, warn
from tfrl.reports import stable_baselines as sb3
from tfrl.reports.tables import Columns, read_columns

# In order of preference.
METRICS = ("val_success_rate", "val_episode_return", "success_rate", "episode_return", "val_loss")
_SB3_KEYS = sb3.PROGRESS_KEYS | sb3.MONITOR_KEYS | sb3.EVALUATION_KEYS
_KEYS = ("env_steps", "updates", "time/total_timesteps", "r")
_WANTED = (*METRICS, "env_steps", "updates", "seconds", *_SB3_KEYS, "t", sb3.LEARNING_RATE)
_PROGRESS, _MONITOR, _EVALUATIONS = "progress.csv", "monitor.csv", "evaluations.npz"
_EVALUATION_NAME = re.compile(r"(?<![a-z])(eval|evaluations?|val|valid|validation|test)(?![a-z])")
# These change nothing that a run learns.
_NOT_SETTINGS = (
    *("seed", "steps", "made_with", "format_version", "env"),
    *("steps_per_epoch", "validation_episodes", "vectorization", "buffer_directory", "info_keys"),
)


@dataclasses.dataclass
class Run:
    path: Path
    task: str | None
    agent: str
    columns: Columns  # By tfrl's log keys.
    settings: dict[str, object]
    seed: object = None

    def curve(self, axis: str, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """The points at which both are known, in rising order."""
        metric = metric if metric in self.columns else _SB3_KEYS.get(metric, metric)
        if axis not in self.columns or metric not in self.columns:
            return np.empty(0), np.empty(0)
        x, y = self.columns[axis], self.columns[metric]
        known = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
        known = known[np.argsort(x[known], kind="stable")]
        return x[known], y[known]


def find_runs(path: Path, metric: str | None = None) -> Iterator[Run]:
    """A log, or every run at or below a directory. One with no rows yet is left out."""
    if not path.exists():
        raise TfrlError(f"{path} does not exist. Name a run directory, or a log.")
    groups = [[path]] if path.is_file() else list(_groups(path))
    if not groups:
        raise TfrlError(f"{path} holds no {_PROGRESS}, {_MONITOR} or {_EVALUATIONS}.")
    for files in groups:
        if run := _run(files, metric):
            yield run
        else:
            warn(f"{files[0]} has no rows, and is left out.")


def _is(kind: str, path: Path) -> bool:
    name = path.name.lower()
    return not name.startswith(".") and (name.endswith(kind) if kind == _MONITOR else name == kind)


def _logs(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for kind in (_PROGRESS, _MONITOR, _EVALUATIONS):
            yield from (path for name in sorted(names) if _is(kind, path := Path(folder, name)))


def _groups(root: Path) -> Iterator[list[Path]]:
    """The files of each run."""
    logs = list(_logs(root))
    trained = {log.parent for log in logs if not _is(_EVALUATIONS, log)}
    by_folder: dict[Path, list[Path]] = {}
    for log in logs:
        folder = log.parent
        if _is(_MONITOR, log) and _is_evaluation(log, logs):
            warn(f"{log} seems to hold evaluation episodes, and is left out. To plot it, name it.")
            continue
        is_apart = folder not in trained or _EVALUATION_NAME.search(folder.name.lower())
        if _is(_EVALUATIONS, log) and is_apart and folder != root and folder.parent in trained:
            folder = folder.parent  # As with EvalCallback(log_path="logs/results").
        by_folder.setdefault(folder, []).append(log)
    for files in by_folder.values():
        by_task: dict[str | None, list[Path]] = {}
        for monitor in (file for file in files if _is(_MONITOR, file)):
            by_task.setdefault(sb3.task_of(monitor), []).append(monitor)
        if len(by_task) > 1:  # The other logs could be of any of the tasks.
            yield from by_task.values()
            yield from ([file] for file in files if not _is(_MONITOR, file))
        else:
            yield files


def _is_evaluation(monitor: Path, logs: Sequence[Path]) -> bool:
    """Whether it is named like an evaluation log, beside or below a log that is not."""

    def is_named(log: Path) -> bool:
        return bool(_EVALUATION_NAME.search(f"{log.parent.name}/{log.name}".lower()))

    if _EVALUATION_NAME.search(monitor.name.lower()):
        own = [log for log in logs if log.parent == monitor.parent and not _is(_EVALUATIONS, log)]
        return not all(_EVALUATION_NAME.search(log.name.lower()) for log in own)
    near = (log for log in logs if monitor.parent.parent in log.parents[:2])
    return is_named(monitor) and any(not is_named(log) for log in near)


def _run(files: Sequence[Path], metric: str | None) -> Run | None:
    """Each column is from the first kind of log that has it: progress, monitors, evaluations."""
    path, wanted = files[0], (*_WANTED, metric) if metric else _WANTED
    table = {} if path.suffix.lower() == ".npz" else read_columns(path, _KEYS, wanted)
    if "updates" in table and "env_steps" not in table:  # It learned from data.
        table["env_steps"] = table["updates"]
    if "env_steps" in table:
        return _tfrl_run(path, table) if len(table["env_steps"]) else None
    monitors = [file for file in files if _is(_MONITOR, file) or (file == path and "r" in table)]
    beside = monitors or [x for x in sorted(path.parent.iterdir()) if _is(_MONITOR, x)]
    tasks = set(filter(None, map(sb3.task_of, beside)))
    task = tasks.pop() if len(tasks) == 1 else None
    parts = [] if path in monitors else [{_SB3_KEYS.get(key, key): x for key, x in table.items()}]
    needed = _SB3_KEYS.get(metric, metric) if metric else "episode_return"
    if not any(len(part.get(needed, ())) for part in parts):
        tables = {x: table if x == path else read_columns(x, _KEYS, wanted) for x in monitors}
        parts.append(sb3.from_monitors({x: one for x, one in tables.items() if one}, task))
    parts += [sb3.from_evaluations(file) for file in files if file.suffix.lower() == ".npz"]
    if not (columns := _stacked(parts)):
        return None
    settings = sb3.settings_of(path, columns)
    return Run(path, task, "Stable-Baselines3", sb3.with_times(columns), settings)


def _stacked(parts: Sequence[Columns]) -> Columns:
    """Concatenates the tables' rows. A score is blank outside the first table that has it."""
    parts = [part for part in parts if len(part.get("env_steps", ()))]
    sizes = [len(part["env_steps"]) for part in parts]
    columns: Columns = {}
    for start, part in zip(np.cumsum([0, *sizes]), parts, strict=False):
        for name, values in part.items():
            column = columns.setdefault(name, np.full(sum(sizes), np.nan))
            if name in ("env_steps", "seconds") or np.isnan(column).all():
                column[start : start + len(values)] = values
    return columns


def _tfrl_run(path: Path, table: Columns) -> Run:
    found = [file for file in path.parent.iterdir() if _is("config.yaml", file) and file.is_file()]
    config = read_mapping(found[0]) if found else {}
    if isinstance(arguments := config.get("env_args"), dict):  # Settings can end up in labels.
        config["env_args"] = without_secrets(arguments)
    if config:  # A run that lists none had none, and is not pooled with one that has some.
        config["wrappers"] = shared_wrappers(config.get("wrappers"))
    settings = {key: value for key, value in config.items() if key not in _NOT_SETTINGS}
    task, agent = config.get("env"), str(config.get("agent", "tfrl"))
    return Run(path, str(task) if task else None, agent, table, settings, config.get("seed"))
