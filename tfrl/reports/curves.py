"""Finding runs of tfrl and of Stable-Baselines3, and reading their learning curves."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from tfrl.errors import TfrlError, warn
from tfrl.files import decode
from tfrl.reports.tables import read_columns

METRICS = (
    "val_success_rate",
    "val_episode_return",
    "success_rate",
    "episode_return",
)  # Best first.
_THEIRS = {
    "time/total_timesteps": "env_steps",
    "time/time_elapsed": "seconds",
    "rollout/ep_rew_mean": "episode_return",
    "rollout/ep_len_mean": "episode_length",
    "rollout/success_rate": "success_rate",
    "eval/mean_reward": "val_episode_return",
    "eval/success_rate": "val_success_rate",
}
_MONITORED = {"r": "episode_return", "l": "episode_length", "is_success": "success_rate"}
_KEYS = ("env_steps", "time/total_timesteps", "r")
_WINDOW = 100  # Episodes, as in Stable-Baselines3's own logs.
_NOT_SETTINGS = ("seed", "steps", "made_with")


@dataclasses.dataclass
class Run:
    path: Path
    task: str | None
    agent: str
    columns: dict[str, np.ndarray]  # By tfrl's log keys.
    settings: dict[str, Any]

    def curve(self, axis: str, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """The points at which both are known, in rising order."""
        if axis not in self.columns or metric not in self.columns:
            return np.empty(0), np.empty(0)
        x, y = self.columns[axis], self.columns[metric]
        known = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
        known = known[np.argsort(x[known], kind="stable")]
        return x[known], y[known]


def find_runs(path: Path, metric: str | None = None) -> Iterator[Run]:
    """A log, or every run at or below a directory. One with no rows yet is left out."""
    if not path.exists():
        raise TfrlError(f"{path} does not exist. Name a run directory, or a CSV log.")
    if path.is_file():
        groups = [[path]]
    else:
        logs = sorted([*path.rglob("progress.csv"), *path.rglob("*monitor.csv")])
        folders = dict.fromkeys(log.parent for log in logs)
        groups = [[log for log in logs if log.parent == folder] for folder in folders]
    if not groups:
        raise TfrlError(f"{path} holds no progress.csv or monitor.csv.")
    for files in groups:
        files = [file for file in files if file.name == "progress.csv"] or files
        wanted = [*METRICS, "env_steps", "seconds", *_THEIRS, *_MONITORED, "t", metric or ""]
        tables = {file: read_columns(file, _KEYS, list(filter(None, wanted))) for file in files}
        tables = {file: x for file, x in tables.items() if any(map(len, x.values()))}
        if tables:
            yield _run(tables)
        else:
            warn(f"{files[0]} has no rows, and is left out.")


def _run(tables: dict[Path, dict[str, np.ndarray]]) -> Run:
    path, table = next(iter(tables.items()))
    if "env_steps" in table:
        config = _config(path.with_name("config.yaml"))
        settings = {key: value for key, value in config.items() if key not in _NOT_SETTINGS}
        return Run(path, config.get("env"), str(config.get("agent", "tfrl")), table, settings)
    if "r" in table:
        table = _from_episodes(tables)
    monitors = [path, *sorted(path.parent.glob("*monitor.csv"))]
    task = next(filter(None, (_note(file, "env_id") for file in monitors)), None)
    columns = {_THEIRS.get(name, name): values for name, values in table.items()}
    return Run(path, None if task in ("None", "null") else task, "Stable-Baselines3", columns, {})


def _config(path: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(path.read_bytes())) if path.is_file() else {}
    except (yaml.YAMLError, TypeError, ValueError):
        raise TfrlError(f"{path} is damaged: it holds no settings. Mend or remove it.") from None


def _note(path: Path, key: str) -> str | None:
    """From the JSON above a monitor's header, which a spreadsheet splits up and quotes again."""
    with path.open("rb") as file:
        head = decode(file.read(2000))
    found = re.search(rf'{key}"*: *"*([^",;\t}}\s]+)', head)
    return found[1] if found else None


def _from_episodes(tables: dict[Path, dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The monitors in one folder are one run's environments, so their episodes interleave."""
    for path, table in tables.items():
        if not {"r", "l", "t"} <= set(table):
            raise TfrlError(f"{path} is damaged: a monitor's log needs the columns r, l and t.")
        if gaps := (~np.isfinite(table["r"] + table["l"] + table["t"])).sum():
            warn(f"{path} lacks r, l or t in {gaps} rows. They are left out, with their steps.")
    names = set.intersection(*map(set, tables.values()))
    joined = {name: np.concatenate([table[name] for table in tables.values()]) for name in names}
    starts = [float(_note(path, "t_start") or 0) for path in tables]
    joined["t"] += np.repeat(
        np.subtract(starts, min(starts)), [len(x["t"]) for x in tables.values()]
    )
    whole = np.flatnonzero(np.isfinite(joined["r"] + joined["l"] + joined["t"]))
    order = whole[np.argsort(joined["t"][whole], kind="stable")]

    def recent(values: np.ndarray) -> np.ndarray:
        sums = np.convolve(values, np.ones(_WINDOW))[: len(values)] if len(values) else values
        return np.asarray(sums / np.minimum(np.arange(len(values)) + 1, _WINDOW))

    scores = {
        ours: recent(joined[name][order]) for name, ours in _MONITORED.items() if name in names
    }
    return scores | {"env_steps": joined["l"][order].cumsum(), "seconds": joined["t"][order]}
