"""`Agent.export`: writing a policy to one path, which may hold an earlier export."""

from collections.abc import Mapping
from pathlib import Path

from tfrl.export.exported import METADATA
from tfrl.export.saved_model import write_policy
from tfrl.files import PathLike, reporting_full_disk, temporary_sibling
from tfrl.policies.base import Policy
from tfrl.serving.overwriting import check_replaceable, move_into_place


def export_policy(policy: Policy, filepath: PathLike, metadata: Mapping[str, object]) -> None:
    """Writes atomically. It replaces an earlier export at `filepath`, and nothing else."""
    path = Path(filepath).resolve()
    check_replaceable(path)
    kept = "The earlier export is kept. " if (path / METADATA).exists() else ""
    with (
        reporting_full_disk(path, f"{kept}Free some space, and try again."),
        temporary_sibling(path) as scratch,
    ):
        write_policy(policy, scratch, metadata)
        move_into_place(scratch, path)
