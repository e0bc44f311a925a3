"""Writes the tables and plots of the manual from the committed scores and curves.

python -m benchmarks.learning.report
"""

import itertools
import operator
import shlex
import statistics
from pathlib import Path

import numpy as np

from benchmarks import pages
from benchmarks.learning import contrib, sb3
from benchmarks.learning.rows import ROWS, SHIPPED, SUITES, UNTUNED, Row
from tfrl.reports import plots
from tfrl.reports.curves import Run
from tfrl.reports.summaries import summarize

SCORES = pages.read(pages.RESULTS / "scores.csv")
SAVED = pages.ROOT / "savedmodels"
_TAXI_SOLVED = 7.5
_VALUE_BASED = ("dqn", "c51", "qrdqn", "rainbow", "nstepdqn", "quota", "pqn")
_NAMES = {"tensorflow": "TensorFlow", "gymnasium": "Gymnasium"}
_NAMES |= {"gymnasium-robotics": "Gymnasium-Robotics", "mujoco": "MuJoCo"}


def _runs(row: Row) -> list[pages.Record]:
    return [record for record in SCORES if record["row"] == row.name]


def _column(row: Row, key: str) -> list[float]:
    return [float(record[key]) for record in _runs(row) if record[key]]


def _shown(row: Row, score: float) -> str:
    if row.score == "success_rate" or abs(score) <= 1:
        return f"{score:.3f}"
    return f"{score:.1f}" if abs(score) < 30 else f"{score:,.0f}"


def _scores(row: Row) -> str:
    scores = " / ".join(_shown(row, score) for score in _column(row, "score"))
    return scores + f" ({len(_runs(row))} of {row.seeds} seeds)" * (len(_runs(row)) < row.seeds)


def _minutes(row: Row) -> str:
    times = [min(_column(row, "seconds")), max(_column(row, "seconds"))]
    return " to ".join(dict.fromkeys(f"{seconds / 60:.1f}" for seconds in times))


def _suite(rows: list[Row]) -> str:
    lines = []
    for row in filter(_runs, rows):
        minutes = _minutes(row) + ", on two cores" * row.is_timed
        lines.append([row.name, f"{row.steps:,}", _scores(row), minutes, row.published])
    head = ["Row", "Steps", "Score, by seed", "Minutes", "Published"]
    if not any(row.published for row in rows):
        head, lines = head[:-1], [line[:-1] for line in lines]
    return _with_missing(rows, head, lines)


def _untuned(rows: list[Row]) -> str:
    peers, lines = {record["row"]: record for record in pages.read(sb3.RESULTS)}, []
    for row in filter(_runs, rows):
        theirs = "not run"
        if peer := peers.get(row.name):
            steps = int(peer["steps"])
            theirs = f"{_shown(row, float(peer['score']))} ({peer['agent']}, {steps:,} steps)"
        task = row.task.removeprefix("Untuned/")
        lines.append([task, row.agent, f"{row.steps:,}", _scores(row), _minutes(row), theirs])
    head = ["Task", "Agent", "Steps", "Score, by seed", "Minutes", "Stable-Baselines3"]
    return _with_missing(rows, head, lines)


def _ablation(rows: list[Row]) -> str:
    lines = []
    for row in filter(_runs, rows):
        points = pages.read(pages.RESULTS / "curves" / f"{row.name}.csv")
        mean = statistics.mean(float(point["validation"]) for point in points)
        settings = ", ".join(f"`{setting}`" for setting in row.flags[1::2])
        lines.append([row.variant if settings else "none", settings, _scores(row), f"{mean:.2f}"])
    return _with_missing(rows, ["Change", "`--set`", "Success, by seed", "Mean validation"], lines)


def _mean_validations(row: Row, steps: int) -> str:
    """For each seed, over the epochs of the first `steps`."""
    points = pages.read(pages.RESULTS / "curves" / f"{row.name}.csv")
    points = [point for point in points if int(point["env_steps"]) < 1.01 * steps]
    means = [
        statistics.mean(float(point["validation"]) for point in own)
        for _, own in itertools.groupby(points, operator.itemgetter("seed"))
    ]
    return " / ".join(f"{mean:.2f}" if abs(mean) < 10 else f"{mean:.0f}" for mean in means)


def _without_each(rows: list[Row]) -> str:
    """A column for each task, and a line for each changed setting."""
    tasks = {row.task.removeprefix("Untuned/"): row for row in rows}
    cells = {(row.flags[1], row.task): _mean_validations(row, row.steps) for row in rows}
    lines = [["the defaults", *(_mean_validations(UNTUNED[x], tasks[x].steps) for x in tasks)]]
    lines += [
        [f"`{setting}`", *(cells.get((setting, row.task), "") for row in tasks.values())]
        for setting in dict.fromkeys(row.flags[1] for row in rows)
    ]
    head = ["`--set`", *(f"{name}, {row.steps // 1000}k" for name, row in tasks.items())]
    return _with_missing(rows, head, lines)


def _steps_to_taxi() -> str:
    lines = []
    for row in (row for row in SUITES["partial"] if "Taxi" in row.task and _runs(row)):
        firsts: dict[str, str] = {record["seed"]: f"over {row.steps:,}" for record in _runs(row)}
        for point in reversed(pages.read(pages.RESULTS / "curves" / f"{row.name}.csv")):
            if float(point["validation"]) >= _TAXI_SOLVED:
                firsts[point["seed"]] = f"{int(point['env_steps']):,}"
        lines.append([row.agent, row.variant or "none", " / ".join(firsts.values())])
    return pages.table(["Agent", "Masks", f"Steps to {_TAXI_SOLVED}, by seed"], lines)


def _contrib() -> str:
    records, lines = pages.read(contrib.RESULTS), []
    for task in contrib.TASKS:
        if own := [record for record in records if record["task"] == task]:
            scores = " / ".join(_shown(SUITES["partial"][0], float(x["score"])) for x in own)
            steps = statistics.median(int(record["steps"]) for record in own)
            minutes = f"{float(own[0]['seconds']) / 60:.1f}"
            lines.append([task, own[0]["agent"], f"{steps:,.0f}", scores, minutes])
    return pages.table(["Task", "sb3-contrib", "Steps", "Score, by seed", "Minutes"], lines)


def _with_missing(rows: list[Row], head: list[str], lines: list[list[str]]) -> str:
    parts = [pages.table(head, lines)] if lines else []
    if waiting := [row.name for row in rows if not _runs(row)]:
        parts.append(f"Not run: {', '.join(waiting)}.")
    return "\n\n".join(parts)


def _machines() -> str:
    def said(record: pages.Record) -> str:
        packages = ", ".join(f"{name} {record[key]}" for key, name in _NAMES.items())
        return f"{record['processor']}; {packages}"

    every = [said(record) for record in SCORES]
    return "\n".join(f"- {every.count(one)} runs: {one}." for one in dict.fromkeys(every))


def _shipped() -> dict[str, Row]:
    rows = [ROWS[name] for name, seed in SHIPPED.items() if len(_runs(ROWS[name])) > seed]
    return {row.env.replace("/", "-"): row for row in rows}


def blocks() -> dict[Path, dict[str, str]]:
    timed = [row for row in ROWS.values() if row.is_timed and _runs(row)]
    headline = [[x.env, f"{x.steps:,}", _scores(x), _minutes(x)] for x in timed]
    speeds = [
        [
            row.env,
            " / ".join(f"{speed:.0f}" for speed in _column(row, "steps_per_second")),
            f"{max(_column(row, 'peak_gb')):.1f}",
        ]
        for row in timed
    ]
    policies = [
        [
            f"`{folder}`",
            f"`tfrl {shlex.join(row.command(SHIPPED[row.name]))}`",
            f"{_shown(row, _column(row, 'score')[SHIPPED[row.name]])} on {row.episodes}",
        ]
        for folder, row in _shipped().items()
    ]
    tables = {"untuned": _untuned, "ablation": _ablation, "ablation-reach": _ablation}
    tables |= {"ablation-sac": _without_each, "ablation-others": _without_each}
    suites = {name: tables.get(name, _suite)(rows) for name, rows in SUITES.items()}
    others = {"machines": _machines(), "taxi": _steps_to_taxi(), "contrib": _contrib()}
    return {
        pages.ROOT / "docs" / "results.md": suites | others,
        pages.ROOT / "docs" / "performance.md": {
            "presets": pages.table(["Preset", "Steps per second, by seed", "Peak GB"], speeds)
        },
        pages.ROOT / "README.md": {
            "robots": pages.table(["Task", "Steps", "Success, by seed", "Minutes"], headline)
        },
        SAVED / "README.md": {
            "policies": pages.table(["Policy", "Made by", "Score on new episodes"], policies)
        },
    }


def _curves(row: Row) -> list[Run]:
    path = pages.RESULTS / "curves" / f"{row.name}.csv"
    points = np.array([[float(x) for x in point.values()] for point in pages.read(path)])
    label = f"{row.agent} {row.variant}".strip()
    panel, runs = row.task, []
    if row.env.startswith("CartPole"):  # It has too many agents for one panel.
        panel += ", by values" if row.agent in _VALUE_BASED else ", by policy gradients"
    for seed in np.unique(points[:, 0]):
        _, steps, _, scores = points[points[:, 0] == seed].T
        runs.append(Run(path, panel, label, {"env_steps": steps, f"val_{row.score}": scores}, {}))
    return runs


def main() -> None:
    pages.fill(blocks())
    for name, rows in SUITES.items():
        rows = [row for row in rows if _runs(row) and "Noisy" not in row.task]  # Two points each.
        if "ablation" not in name and (runs := [run for row in rows for run in _curves(row)]):
            summaries = summarize(runs, "env_steps", None, "median")
            plots.draw(summaries, "env_steps", pages.ROOT / "docs" / "results" / f"{name}.png")
    entry = (
        '  config {{ name: "{0}" base_path: "/models/{0}" model_platform: "tensorflow" '
        "model_version_policy {{ all {{}} }} }}\n"
    )
    served = "".join(map(entry.format, _shipped()))
    (SAVED / "models.config").write_text(f"model_config_list {{\n{served}}}\n")


if __name__ == "__main__":
    main()
