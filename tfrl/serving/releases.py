"""Labels, rollbacks and pruning in a folder of versions. None of them needs TensorFlow."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from tfrl.errors import TfrlError, did_you_mean
from tfrl.export.exported import METADATA
from tfrl.files import PathLike, reporting_full_disk, sync_folder, temporary_sibling
from tfrl.serving import compatibility, model_config
from tfrl.serving.launch import write_compose
from tfrl.serving.model_config import SERVE_ALL, Entry
from tfrl.serving.overwriting import foreign_files
from tfrl.serving.versions import (
    COPY_OF,
    check_folder,
    claim_version,
    next_version,
    original_of,
    version_paths,
)
from tfrl.settings import check_integer

_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")  # Needs no escaping in an address.


class Releases:
    """The published versions of a model: labels them, rolls back, and deletes old ones.

    Each change holds a lock that `publish` takes too, and replaces `models.config` atomically,
    keeping its comments and other settings. A server that polls the config applies it.

    Args:
        directory: The model's base path, which holds the numbered versions.

    Raises:
        TfrlError: If `directory` holds no version, or from any call that would break a served
            model or that finds `models.config` invalid. Nothing is changed then.
    """

    def __init__(self, directory: PathLike) -> None:
        self._folder = Path(directory)
        if not self.versions:
            raise TfrlError(
                f"{directory} holds no versions. Name the directory above 1/, 2/..., which "
                "`publish` or `tfrl export --to` was given. A run's is RUN/savedmodel."
            )

    @property
    def versions(self) -> list[int]:
        """The versions on disk, oldest first."""
        return list(version_paths(self._folder))

    @property
    def served(self) -> int | None:
        """The version that answers a call which names no version or label."""
        path = compatibility.served_version(self._folder)
        return int(path.name) if path else None

    @property
    def labels(self) -> dict[str, int]:
        """The version that each label points to."""
        entry = model_config.find_entry(self._folder)
        return entry.labels if entry else {}

    def label(self, name: str, version: int | None = None, *, force: bool = False) -> int:
        """Points a label at a version, for clients whose address ends in `/labels/NAME`.

        Args:
            name: The label, such as "stable" or "canary". It is created or moved.
            version: By default, the served one.
            force: Move the label even to a version with other spaces, masks or state.

        Returns:
            The version.
        """
        if not isinstance(name, str) or not _LABEL.fullmatch(name) or name.isdecimal():
            raise TfrlError(
                f"{name!r} cannot be a label. Use a name such as stable or canary, of letters, "
                "digits, '_', '.' and '-', which is not a number."
            )
        with self._editing() as entry:
            paths = version_paths(self._folder)
            version = self._existing(self._served(entry) if version is None else version)
            self._check_loaded(entry, version)
            if (old := entry.labels.get(name)) in paths:
                compatibility.check_successor(paths[old], paths[version], force)
            entry.with_label(name, version).save()
        return version

    def unlabel(self, name: str) -> None:
        """Removes a label. Clients that still use it get an error.

        Args:
            name: The label.
        """
        with self._editing() as entry:
            if name not in entry.labels:
                raise TfrlError(
                    f"{entry.path} has no label {name!r}.{did_you_mean(str(name), entry.labels)}"
                )
            entry.without_label(name).save()

    def rollback(self, to: int | None = None, *, force: bool = False) -> int:
        """Serves an earlier version again, and moves to it the labels of the version it replaces.

        TF Serving answers with its highest version, so the earlier one is copied to the next
        number. Nothing is deleted, and clients that pin a version keep it.

        Args:
            to: The version to go back to. By default, the one before the served one, so that a
                second rollback goes one further back.
            force: Go back even to a version with other spaces, masks or state.

        Returns:
            The copy's version number.
        """
        folder = self._folder
        with self._editing() as entry:
            check_folder(folder)
            paths, served = version_paths(folder), self._served(entry)
            withdrawn = original_of(paths[served])
            to = self._previous(entry, withdrawn) if to is None else self._existing(to)
            if original_of(paths[to]) == withdrawn:
                raise TfrlError(f"{folder} already serves version {to}, so nothing was changed.")
            compatibility.check_successor(paths[served], paths[to], force)
            copy = int(next_version(folder).name)
            if entry.pinned is not None:
                entry = entry.with_pinned(copy)
            for name, version in entry.labels.items():
                if version in paths and original_of(paths[version]) == withdrawn:
                    if entry.pinned is not None:
                        self._check_loaded(entry, to)
                    entry = entry.with_label(
                        name, to if to in entry.loaded([*paths, copy]) else copy
                    )
            compatibility.check_labels_stay_loaded(entry, folder)
            with (
                reporting_full_disk(folder, "Nothing was changed. Free some space, and try again."),
                temporary_sibling(folder / "model") as scratch,
            ):
                _copy_version(paths[to], scratch)
                entry.save()
                return int(claim_version(scratch, folder).name)

    def prune(self, keep: int) -> list[int]:
        """Deletes old versions, which a server then unloads.

        It never deletes the served version, one that has a label, one that the config's
        `model_version_policy` lists or counts among the latest, or one that holds files which tfrl
        did not write. It cannot know of a client's `version=`, so label such a version.

        Args:
            keep: How many of the newest versions to keep, besides those.

        Returns:
            The versions that were deleted.
        """
        keep = check_integer("keep", keep, 1)
        with model_config.locked(self._folder):
            paths = version_paths(self._folder)
            kept = set(list(paths)[-keep:])
            for entry in model_config.entries(self._folder):
                kept.update(entry.labels.values())
                if not entry.model.model_version_policy.HasField("all"):
                    kept.update(entry.loaded(paths))
            old = [n for n, path in paths.items() if n not in kept and _is_only_an_export(path)]
            for version in old:
                with temporary_sibling(paths[version]) as bin:  # No server sees half a version.
                    paths[version].rename(bin)
        return old

    @contextlib.contextmanager
    def _editing(self) -> Iterator[Entry]:
        with model_config.locked(self._folder):
            model_config.write_config(self._folder)
            if (entry := model_config.find_entry(self._folder)) is None:
                raise TfrlError(
                    f"{self._folder / model_config.CONFIG} has no model whose base_path ends in "
                    f"/{self._folder.resolve().name}. Add one, or delete the file to have a new "
                    "one written."
                )
            yield entry
            write_compose(self._folder)

    def _served(self, entry: Entry) -> int:
        if not (loaded := entry.loaded(self.versions)):
            raise TfrlError(
                f"{entry.path} serves only the versions {entry.pinned}, and {self._folder} has "
                f"{self.versions}. Correct its model_version_policy."
            )
        return loaded[-1]

    def _existing(self, version: int) -> int:
        version = check_integer("version", version, 0)
        if version not in self.versions:
            raise TfrlError(f"{self._folder} has no version {version}: it has {self.versions}.")
        return version

    def _previous(self, entry: Entry, version: int) -> int:
        candidates = self.versions if entry.pinned is None else entry.loaded(self.versions)
        if not (earlier := [one for one in candidates if one < version]):
            raise TfrlError(
                f"{self._folder} serves the policy of version {version}, and has served none "
                f"before it to go back to. Name one of {self.versions}."
            )
        return earlier[-1]

    def _check_loaded(self, entry: Entry, version: int) -> None:
        """The policy is not widened in the same edit: a server would refuse both changes."""
        if not (version_paths(self._folder)[version] / "saved_model.pb").is_file():
            check_folder(self._folder)
        if version not in entry.loaded(self.versions):
            raise TfrlError(
                f"A label can point only to a version that the server has loaded, and {entry.path} "
                f"does not load version {version}. Add it to the model_version_policy there, or "
                f"write `{SERVE_ALL}`, wait until the server has loaded it, and try again."
            )


def _copy_version(source: Path, target: Path) -> None:
    """Synced to disk: after a power cut, a version with empty files would stall a server."""
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    (target / COPY_OF).parent.mkdir(exist_ok=True)
    (target / COPY_OF).write_text(f"{original_of(source)}\n", encoding="ascii")
    for path in (*target.rglob("*"), target):
        if path.is_dir():
            sync_folder(path)
        else:
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _is_only_an_export(path: Path) -> bool:
    is_export = (path / METADATA).is_file() and not path.is_symlink()
    return is_export and set(foreign_files(path)) <= {COPY_OF}
