"""Which runs are seeds of one experiment, and what to call each group of them."""

import dataclasses
import itertools
import json
import os
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfrl.errors import warn
from tfrl.reports.curves import METRICS, Run
from tfrl.settings import differences

_MAX_DETAIL = 60  # Characters. Beyond that, a label names a folder instead of the settings.


def label_groups(runs: Sequence[Run]) -> list[Run]:
    """Runs of one name and task, but with other settings, get labels that say how they differ."""
    tasks = {run.task for run in runs if run.task}
    only_task = tasks.pop() if len(tasks) == 1 else None
    by_name: dict[tuple[str | None, str], list[list[Run]]] = {}
    for run in runs:
        groups = by_name.setdefault((run.task or only_task, run.agent), [])
        fitting = (group for group in groups if all(_are_alike(run, one) for one in group))
        if group := next(fitting, None):
            group.append(run)
        else:
            groups.append([run])
    labelled = []
    for (_, agent), groups in by_name.items():
        for group, detail in zip(groups, _details(groups), strict=True):
            label = f"{agent} ({detail})" if len(groups) > 1 else agent
            labelled += [dataclasses.replace(run, agent=label) for run in group]
    return labelled


def _are_alike(a: Run, b: Run) -> bool:
    return not differences(a.settings, b.settings)


def _flat(settings: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, "" if name == "env_args" else f"{prefix}{name}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
            yield f"{prefix}{name}", text


def _details(groups: Sequence[Sequence[Run]]) -> list[str]:
    flat = [dict(itertools.chain(*(_flat(run.settings) for run in group))) for group in groups]
    names = dict.fromkeys(itertools.chain(*flat))
    varied = [name for name in names if len({one.get(name) for one in flat}) > 1]
    for kind in ("agent", "algorithm"):  # Most of their settings differ, and say no more.
        if len({one.get(kind) for one in flat} - {None}) == len(flat):
            return [one[kind] for one in flat]
    details = [", ".join(f"{x}={one[x]}" for x in varied if x in one) or "default" for one in flat]
    if len(set(details)) == len(details) and max(map(len, details)) <= _MAX_DETAIL:
        return details
    folders = [group[0].path.resolve().parent for group in groups]
    root = os.path.commonpath(folders)
    if len(set(folders)) < len(folders):
        return [os.path.relpath(group[0].path.resolve(), root) for group in groups]
    return [f"as {folder.relative_to(root)}" for folder in folders]


def without_copies(runs: Sequence[Run]) -> list[Run]:
    """Removes duplicates. Of a run and its copies, which may be partial, the longest is kept."""
    kept: list[Run] = []
    for run in sorted(runs, key=lambda one: -len(one.columns["env_steps"])):
        if original := next((one for one in kept if _is_copy(run, one)), None):
            warn(f"{run.path} repeats {original.path}, so they count as one run.")
        else:
            kept.append(run)
    return [run for run in runs if any(run is one for one in kept)]


def _is_copy(run: Run, longer: Run) -> bool:
    """One seed gives one run, however long it takes. With no seed, the times must match too."""
    if (run.task, run.agent, run.seed) != (longer.task, longer.agent, longer.seed):
        return False
    names = set(run.columns) - ({"seconds"} if run.seed is not None else set())
    return (
        _are_alike(run, longer)
        and names <= set(longer.columns)
        and not names.isdisjoint(METRICS)
        and all(
            np.array_equal(x := run.columns[name], longer.columns[name][: len(x)], equal_nan=True)
            for name in names
        )
    )
