"""`Agent.export`: writing a policy to one path, which may hold an earlier export."""

from collections.abc import Mapping
from pathlib import Path

from tfrl.export.conversion import convert
from tfrl.export.exported import METADATA
from tfrl.export.formats import FileFormat, choose_format, require_packages
from tfrl.export.graph import Graph, PolicyGraph
from tfrl.export.saved_model import write_policy
from tfrl.export.verify import verify
from tfrl.files import PathLike, atomic_write, reporting_full_disk, sync_folder, temporary_sibling
from tfrl.policies.base import Policy
from tfrl.serving.overwriting import check_file_replaceable, check_replaceable, move_into_place


def export_policy(
    policy: Policy, filepath: PathLike, metadata: Mapping[str, object], format: str | None = None
) -> None:
    """Checks the export, and writes it atomically. It replaces an earlier one, and nothing else."""
    chosen, path = choose_format(Path(filepath), format), Path(filepath).resolve()
    if chosen == "tf_saved_model":
        export_saved_model(policy, path, metadata, check=True)
    else:
        export_file(PolicyGraph(policy), path, metadata, chosen)


def export_file(
    graph: Graph, path: Path, metadata: Mapping[str, object], format: FileFormat
) -> None:
    require_packages(format, writing=True)
    check_file_replaceable(path)
    with reporting_full_disk(path):  # LiteRT's converter writes temporary files.
        model = convert(graph, format, metadata)
    with atomic_write(path) as scratch:
        scratch.write_bytes(model)
    sync_folder(path.parent)


def export_saved_model(
    policy: Policy, path: Path, metadata: Mapping[str, object], *, check: bool
) -> None:
    check_replaceable(path)
    kept = "The earlier export is kept. " if (path / METADATA).exists() else ""
    with (
        reporting_full_disk(path, f"{kept}Free some space, and try again."),
        temporary_sibling(path) as scratch,
    ):
        write_policy(policy, scratch, metadata)
        if check:
            verify(policy, scratch)
        move_into_place(scratch, path)
