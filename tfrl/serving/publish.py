"""Adding a verified export to a folder that TF Serving polls, with what is needed to serve it."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from tfrl.errors import warn
from tfrl.export.exported import METADATA, REQUEST, ExportedPolicy
from tfrl.export.graph import describe
from tfrl.export.saved_model import example_inputs, write_policy
from tfrl.export.verify import verify
from tfrl.files import atomic_write, reporting_full_disk, temporary_sibling
from tfrl.policies.base import Policy
from tfrl.serving import compatibility, model_config
from tfrl.serving.compatibility import served_version
from tfrl.serving.launch import write_compose
from tfrl.serving.versions import check_folder, claim_version


def publish(
    policy: Policy,
    folder: Path,
    metadata: Mapping[str, object],
    *,
    check_score: Callable[[Path], None] | None = None,
    force: bool = False,
) -> tuple[Path, str]:
    """Returns the new version's path, and the runtime in which it was verified.

    `check_score` gets the served version, and raises to keep it. It may take minutes, so it runs
    without the lock, and again if another version was added in the meantime.
    """

    def check() -> Path | None:
        served = check_publishable(policy, folder, metadata, force)
        if served and check_score and not force:
            check_score(served)
        return served

    compared = check()
    with (
        reporting_full_disk(folder, "Nothing was published. Free some space, and try again."),
        temporary_sibling(folder / "model") as scratch,  # The server ignores non-numeric names.
    ):
        write_policy(policy, scratch, metadata)
        runtime = verify(policy, scratch)
        while True:
            with model_config.locked(folder):
                if served_version(folder) == compared:
                    return _add_version(policy, scratch, folder), runtime
            compared = check()


def check_publishable(
    policy: Policy, folder: Path, metadata: Mapping[str, object], force: bool = False
) -> Path | None:
    """Returns the served version, and refuses a policy that its callers could not call."""
    check_folder(folder)
    _check_labels(folder)
    if served := served_version(folder):
        new = ExportedPolicy("this policy", describe(policy, metadata))
        compatibility.check_successor(served, new, force)
    return served


def _check_labels(folder: Path) -> None:
    for entry in model_config.entries(folder):
        compatibility.check_labels_stay_loaded(entry, folder)


def _add_version(policy: Policy, model: Path, folder: Path) -> Path:
    _check_labels(folder)
    _write_request(policy, folder, model)
    model_config.write_config(folder)
    write_compose(folder)
    entry, path = model_config.find_entry(folder), claim_version(model, folder)
    if entry is None:
        warn(f"{path} is published, but {folder / model_config.CONFIG} has no model for it.")
    elif not entry.loaded([int(path.name)]):
        warn(
            f"{path} is published but not served: {entry.path} pins the versions {entry.pinned}. "
            f"Add {path.name} to its model_version_policy."
        )
    return path


def _write_request(policy: Policy, folder: Path, model: Path) -> None:
    """Writes a sample request into the folder or, if that has a different one, into the model."""
    inputs = {key: array.tolist() for key, array in example_inputs(policy, 1).items()}
    text, path = (json.dumps({"inputs": inputs}) + "\n").encode(), folder / REQUEST
    if path.exists():
        if path.is_file() and path.read_bytes() == text:
            return
        path = model / METADATA.parent / REQUEST
    with atomic_write(path) as scratch:
        scratch.write_bytes(text)
