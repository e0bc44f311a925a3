"""Whether a folder's callers can go on as before when another version answers them."""

from pathlib import Path

from tfrl.errors import TfrlError, warn
from tfrl.export.exported import METADATA, ExportedPolicy, interface_difference
from tfrl.serving.model_config import SERVE_ALL, Entry, find_entry
from tfrl.serving.versions import next_version, version_paths

FORCE = "pass force=True, or --force on the command line"


def served_version(folder: Path) -> Path | None:
    """The version that answers a call which names none: the highest that the config loads."""
    paths, entry = version_paths(folder), find_entry(folder)
    loaded = entry.loaded(paths) if entry else list(paths)
    return paths[loaded[-1]] if loaded else None


def check_successor(old: Path, new: Path | ExportedPolicy, force: bool) -> None:
    """Refuses `new` if the callers of `old` could not call it. With `force`, it only warns."""
    is_published = isinstance(new, Path)
    for path in (old, new):
        if isinstance(path, Path) and not (path / METADATA).is_file():
            problem = f"{path} is a model that tfrl did not export."
            break
    else:
        difference = interface_difference(described(old), described(new))
        if difference is None:
            return
        problem = f"{old} {difference}" + (
            f" (version {new.name})" if isinstance(new, Path) else ""
        )
    if not force:
        elsewhere = "" if is_published else "publish to another folder, or "
        raise TfrlError(
            f"{problem.rstrip('.')}. Its callers would break, so nothing was changed. "
            f"To go ahead, {elsewhere}{FORCE}."
        )
    warn(f"{problem.rstrip('.')}. Its callers will break until they are updated.")


def check_labels_stay_loaded(entry: Entry, folder: Path) -> None:
    """Under a `latest` policy, the next version makes the server unload the oldest."""
    now = list(version_paths(folder))
    unloaded = set(entry.loaded(now)) - set(entry.loaded([*now, int(next_version(folder).name)]))
    for label, version in entry.labels.items():
        if version in unloaded:
            raise TfrlError(
                f"A new version would make the server unload version {version}, which has the "
                f"label {label!r}, because {entry.path} loads only the latest. Write `{SERVE_ALL}` "
                "there, or move the label."
            )


def described(policy: Path | ExportedPolicy) -> ExportedPolicy:
    if isinstance(policy, Path):
        return ExportedPolicy(str(policy), (policy / METADATA).read_bytes())
    return policy
