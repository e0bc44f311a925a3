"""Stable-Baselines3's logs, under tfrl's log keys."""

import json
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tfrl.errors import TfrlError, warn
from tfrl.files import open_text
from tfrl.reports.tables import MAX_BYTES, Columns

PROGRESS_KEYS = {
    "time/total_timesteps": "env_steps",
    "time/time_elapsed": "seconds",
    "rollout/ep_rew_mean": "episode_return",
    "rollout/ep_len_mean": "episode_length",
    "rollout/success_rate": "success_rate",
    "eval/mean_reward": "val_episode_return",
    "eval/mean_ep_length": "val_episode_length",
    "eval/success_rate": "val_success_rate",
}
MONITOR_KEYS = {"r": "episode_return", "l": "episode_length", "is_success": "success_rate"}
EVALUATION_KEYS = {
    "results": "val_episode_return",
    "ep_lengths": "val_episode_length",
    "successes": "val_success_rate",
}
LEARNING_RATE = "train/learning_rate"
_WINDOW = 100  # Episodes, as in Stable-Baselines3's own logs.
_FRAME_SKIP = 4  # Of its AtariWrapper, which `make_atari_env` puts outside the monitor.
_ALGORITHM = re.compile(
    r"(?<![a-z])(a2c|ars|crossq|ddpg|dqn|ppo_lstm|ppo|qrdqn|sac|td3|tqc|trpo)(?![a-z])"
)


def _header_field(path: Path, key: str) -> str | None:
    """From the JSON above a monitor's header, which a spreadsheet splits up and quotes again."""
    with open_text(path) as file:
        found = re.search(rf'{key}"*: *"*([^",;|\t}}\r\n]+)', file.read(2000))
    return found[1].strip() if found else None


def task_of(monitor: Path) -> str | None:
    name = _header_field(monitor, "env_id")
    if name in (None, "", "None", "null"):
        return None
    return re.sub(r"(\\u[0-9a-f]{4})+", lambda escapes: json.loads(f'"{escapes[0]}"'), str(name))


def _start_of(monitor: Path) -> float:
    text = _header_field(monitor, "t_start") or "0"
    try:
        return float(text)
    except ValueError:
        raise TfrlError(
            f"{monitor} is damaged: its t_start, {text[:40]!r}, is not a number."
        ) from None


def from_monitors(tables: Mapping[Path, Columns], task: str | None) -> Columns:
    """The monitors are one run's environments, so their episodes interleave."""
    episodes = {path: _episodes(path, table) for path, table in tables.items()}
    episodes = {path: table for path, table in episodes.items() if len(table["t"])}
    if not episodes:
        return {}
    starts = {path: _start_of(path) for path in episodes}
    times = {path: x["t"] + (starts[path] - min(starts.values())) for path, x in episodes.items()}
    first, last = min(times, key=lambda x: times[x].max()), max(starts, key=starts.__getitem__)
    if starts[last] > starts[first] + episodes[first]["t"].max():
        warn(
            f"{last} begins after {first} has ended, and is plotted as its continuation. If they "
            "are two runs, name each file."
        )
    seconds = np.concatenate(list(times.values()))
    order = np.argsort(seconds, kind="stable")
    joined = {
        name: np.concatenate([table[name] for table in episodes.values()])[order]
        for name in set.intersection(*map(set, episodes.values()))
    }
    joined["l"] = joined["l"] / _frames_per_step(first, task)
    scores = {
        MONITOR_KEYS.get(name, name): _moving_average(values) for name, values in joined.items()
    }
    return scores | {"env_steps": joined["l"].cumsum(), "seconds": seconds[order]}


def _episodes(path: Path, table: Columns) -> Columns:
    if not {"r", "l", "t"} <= set(table):
        raise TfrlError(f"{path} is damaged: a monitor's log needs the columns r, l and t.")
    if gaps := (~np.isfinite(table["r"] + table["l"] + table["t"])).sum():
        warn(f"{path} lacks r, l or t in {gaps} rows. Without l or t, their steps are lost too.")
    table = {name: values[np.isfinite(table["l"] + table["t"])] for name, values in table.items()}
    # A resumed run appends to its monitor with a new clock. Rows that were sorted go back often.
    goes_back = np.diff(table["t"]) < 0
    if 0 < goes_back.sum() <= len(goes_back) / 20:
        table["t"][1:] += np.cumsum(table["t"][:-1] * goes_back)
    return table


def _frames_per_step(path: Path, task: str | None) -> int:
    if not task or "-ram" in task or not re.search(r"^ALE/|(NoFrameskip|Deterministic)-v", task):
        return 1
    if "NoFrameskip" not in task:
        warn(
            f"{path}: its lengths are divided by {_FRAME_SKIP}, the default frame_skip of "
            "AtariWrapper. If you set another, plot the run's progress.csv."
        )
    return _FRAME_SKIP


def _moving_average(values: np.ndarray) -> np.ndarray:
    is_known = np.isfinite(values)
    sums, counts = (
        np.convolve(x, np.ones(_WINDOW))[: len(values)]
        for x in (np.where(is_known, values, 0), is_known)
    )
    return np.asarray(sums / np.where(counts, counts, np.nan))


def from_evaluations(path: Path) -> Columns:
    """`EvalCallback`'s file, which has a row of episodes for each evaluation."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES:,} bytes")
        with np.load(path) as arrays:
            if not {"timesteps", "results"} <= set(arrays):
                raise ValueError("it lacks timesteps or results")
            steps = arrays["timesteps"].astype(float).ravel()
            return {"env_steps": steps} | {
                ours: _row_means(arrays[theirs], len(steps))
                for theirs, ours in EVALUATION_KEYS.items()
                if theirs in arrays
            }
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise TfrlError(f"{path} is damaged, or is not from EvalCallback: {error}") from None


def _row_means(values: np.ndarray, count: int) -> np.ndarray:
    if values.shape[:1] != (count,):
        raise ValueError(f"it has {count} timesteps, and results of shape {values.shape}")
    return np.asarray(values.astype(float).mean(axis=tuple(range(1, values.ndim))))


def with_times(columns: Columns) -> Columns:
    """Evaluations log no time. They get the time at which training was at their step."""
    steps, seconds = columns.get("env_steps"), columns.get("seconds")
    if steps is None or seconds is None:
        return columns
    timed = np.flatnonzero(np.isfinite(steps + seconds) & (steps > 0))
    if not len(timed):
        return columns
    timed = timed[np.argsort(steps[timed], kind="stable")]
    x, y = np.append(0, steps[timed]), np.append(0, seconds[timed])
    estimate = np.interp(steps, x, y) * np.maximum(steps / x[-1], 1)  # Then at the mean speed.
    return columns | {"seconds": np.where(np.isfinite(seconds), seconds, estimate)}


def settings_of(path: Path, columns: Columns) -> dict[str, object]:
    """Its logs hold no settings, so this is what the path and the columns show of them."""
    settings: dict[str, object] = {}
    if names := _ALGORITHM.findall("/".join(path.resolve().parts[-4:]).lower()):
        settings["algorithm"] = names[-1]
    rates = columns.get(LEARNING_RATE, np.empty(0))
    rates = rates[np.isfinite(rates)]
    if len(rates) > 1 and np.ptp(rates) == 0:
        settings["learning_rate"] = float(rates[0])
    for config in sorted(path.parent.glob("*/config.yml"))[:1]:  # The Zoo's, which has no seed.
        with config.open("rb") as file:
            settings["config.yml"] = f"{zlib.crc32(file.read(100_000)):08x}"
    return settings
