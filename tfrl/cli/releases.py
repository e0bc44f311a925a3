"""`tfrl versions`, `label`, `rollback` and `prune`."""

import argparse
import contextlib
import json
from pathlib import Path

from tfrl.errors import TfrlError
from tfrl.export.exported import METADATA
from tfrl.runs.values import parse_number
from tfrl.serving.model_config import find_entry
from tfrl.serving.releases import Releases
from tfrl.serving.versions import original_of, version_paths

_POLLING = "A server applies labels only if it polls its config, as the one in compose.yaml does."


def run(arguments: argparse.Namespace) -> None:
    releases = Releases(arguments.directory)
    labels = releases.labels
    if arguments.command == "label":
        _label(releases, arguments)
    elif arguments.command == "rollback":
        to = None if arguments.to is None else parse_number("--to", arguments.to, 0)
        copy = releases.rollback(to, force=arguments.force)
        original = original_of(version_paths(arguments.directory)[copy])
        print(f"Rolled back to version {original}, which is served as version {copy}.")
    elif arguments.command == "prune":
        deleted = releases.prune(parse_number("--keep", arguments.keep, 1))
        print(f"Deleted versions: {', '.join(map(str, deleted)) or 'none'}.")
    if releases.labels != labels and (entry := find_entry(arguments.directory)):
        print(f"Wrote {entry.path}. {_POLLING}")
    _print_versions(releases, arguments.directory)


def _label(releases: Releases, arguments: argparse.Namespace) -> None:
    if not arguments.remove:
        given = arguments.version
        version = None if given is None else parse_number("VERSION", given, 0)
        releases.label(arguments.name, version, force=arguments.force)
    elif arguments.version is None:
        releases.unlabel(arguments.name)
    else:
        raise TfrlError("--remove takes a label's name and no VERSION. Leave one of them out.")


def _print_versions(releases: Releases, folder: Path) -> None:
    paths, served, labels = version_paths(folder), releases.served, releases.labels
    rows = [["Version", "Return", "Success", "Notes"]]
    for version in sorted({*paths, *labels.values()}):
        path, notes = paths.get(version), ["served"] if version == served else []
        notes += [f"label {name}" for name, target in labels.items() if target == version]
        if path is None or not (path / "saved_model.pb").is_file():
            notes.append("MISSING: no SavedModel")
        elif original_of(path) != version:
            notes.append(f"copy of {original_of(path)}")
        scores = (_score(path, key) for key in ("episode_return", "success_rate"))
        rows.append([str(version), *scores, ", ".join(notes)])
    for *numbers, text in rows:
        print("  ".join([*(f"{cell:>8}" for cell in numbers), text]).rstrip())


def _score(path: Path | None, key: str) -> str:
    if path:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            return f"{json.loads((path / METADATA).read_bytes())['score'][key]:.4g}"
    return "-"
