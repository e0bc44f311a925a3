"""`models.config`, which tells TF Serving what to serve. Once written, it is the user's to edit."""

import contextlib
import dataclasses
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

import filelock
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

from tfrl.errors import TfrlError
from tfrl.files import atomic_write, open_text, sync_folder
from tfrl.serving import config_text
from tfrl.serving.config_text import Field

CONFIG = "models.config"
LOCK = ".models.config.lock"
SERVE_ALL = "model_version_policy { all {} }"
_LARGEST_CONFIG = 2**20  # Bytes.
_TEMPLATE = """model_config_list {{
  config {{
    name: "{name}"
    base_path: "/models/{name}"
    model_platform: "tensorflow"
    # Without this, only the latest version is served, and a client that pins one gets a 404.
    model_version_policy {{ all {{}} }}
  }}
}}
"""
# As tfrl 0.1 wrote it. Its first line allows tfrl to replace it.
_TEMPLATE_0_1 = """# Written by tfrl at each export. To keep your own changes, remove this line.
model_config_list {{
  config {{ name: "{name}" base_path: "/models/{name}" model_platform: "tensorflow" }}
}}
"""


@dataclasses.dataclass(frozen=True)
class Entry:
    """One model of a config file. An edit returns a new entry, and keeps the rest of the text."""

    path: Path
    text: str
    index: int
    model: ModelConfig

    @property
    def labels(self) -> dict[str, int]:
        return dict(sorted(self.model.version_labels.items()))

    @property
    def pinned(self) -> list[int] | None:
        """The versions that a `specific` policy lists. None under any other policy."""
        policy = self.model.model_version_policy
        return list(policy.specific.versions) if policy.HasField("specific") else None

    def loaded(self, numbers: Iterable[int]) -> list[int]:
        """Those of the version `numbers` that a server loads, in rising order."""
        policy, rising = self.model.model_version_policy, sorted(numbers)
        if (pinned := self.pinned) is not None:
            return [version for version in rising if version in pinned]
        return rising if policy.HasField("all") else rising[-max(policy.latest.num_versions, 1) :]

    def with_label(self, label: str, version: int) -> Entry:
        fields = self._label_fields(label)
        if fields and (values := fields[-1].named("value")):  # Of repeated keys, the last counts.
            return self._edited(config_text.with_value(self.text, values[0], str(version)))
        child = f"version_labels {{ key: {config_text.quoted(label)} value: {version} }}"
        return self._edited(config_text.with_child(self.text, self._field(), child))

    def without_label(self, label: str) -> Entry:
        entry = self
        while fields := entry._label_fields(label):
            entry = entry._edited(config_text.without(entry.text, fields[0]))
        return entry

    def with_pinned(self, version: int) -> Entry:
        (specific,) = self._field().named("model_version_policy")[0].named("specific")
        return self._edited(config_text.with_child(self.text, specific, f"versions: {version}"))

    def save(self) -> None:
        """Hold `locked` from reading the entry until this returns."""
        if _read(self.path) == self.text:
            return
        target = self.path.resolve()  # A link stays a link.
        with atomic_write(target) as scratch:
            scratch.write_bytes(self.text.encode())
            shutil.copymode(target, scratch)
        sync_folder(target.parent)

    def _field(self) -> Field:
        models = config_text.outline(self.text).named("model_config_list")[0]
        return models.named("config")[self.index]

    def _label_fields(self, label: str) -> list[Field]:
        def key(field: Field) -> str:
            alone = f"version_labels {self.text[field.value_start : field.end]}"
            return str(next(iter(text_format.Parse(alone, ModelConfig()).version_labels)))

        return [field for field in self._field().named("version_labels") if key(field) == label]

    def _edited(self, text: str) -> Entry:
        return Entry(self.path, text, self.index, _parse(self.path, text)[self.index])


def entries(folder: Path) -> list[Entry]:
    """The models that are served from a folder of versions.

    Those of a config beside the folder come first: only a user writes one, for several models.
    """
    folder = folder.resolve()
    found = []
    if shared := _shared_config(folder):
        found += [one for one in _entries(shared) if _has_path_of(one, folder)]
    if (folder / CONFIG).exists():
        own, name = _entries(folder / CONFIG), default_name(folder)
        if len({one.model.base_path for one in own}) > 1:
            own = [one for one in own if _has_path_of(one, folder) or one.model.name == name]
        found += own
    return found


def find_entry(folder: Path) -> Entry | None:
    return next(iter(entries(folder)), None)


def find_config(folder: Path) -> Path | None:
    """The config that serves a folder of versions: one above that lists it, or its own."""
    if _is_listed_above(folder.resolve()):
        return folder.resolve().parent / CONFIG
    return folder / CONFIG if (folder / CONFIG).exists() else None


def write_config(folder: Path) -> None:
    """Writes one where no config lists the folder, or where tfrl 0.1's is unedited."""
    path, name = folder / CONFIG, default_name(folder)
    if not path.exists():
        is_due = not _is_listed_above(folder.resolve())
    else:
        is_due = path.is_file() and path.read_bytes() == _TEMPLATE_0_1.format(name=name).encode()
    if is_due:
        with atomic_write(path) as scratch:
            scratch.write_text(_TEMPLATE.format(name=name), encoding="utf-8")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits until no other process is changing the folder's versions or its config."""
    folder = folder.resolve()
    with filelock.FileLock((folder.parent if _is_listed_above(folder) else folder) / LOCK):
        yield


def default_name(folder: Path) -> str:
    """The folder's name, in characters that are safe in a URL and in a config."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", folder.resolve().name).strip("-") or "policy"


def _shared_config(folder: Path) -> Path | None:
    """The config beside `folder`, unless it is invalid and seems to be about other models."""
    path = folder.parent / CONFIG
    if not path.is_file():
        return None
    try:
        _entries(path)
    except TfrlError:
        with path.open("rb") as file:
            text = file.read(_LARGEST_CONFIG).decode(errors="replace")
        return path if re.search(rf"/{re.escape(folder.name)}/?[\"']", text) else None
    return path


def _is_listed_above(folder: Path) -> bool:
    shared = _shared_config(folder)
    return shared is not None and any(_has_path_of(one, folder) for one in _entries(shared))


def _has_path_of(entry: Entry, folder: Path) -> bool:
    """Only the last part can be compared: `base_path` is a path inside the server's container."""
    return PurePosixPath(entry.model.base_path).name == folder.name


def _entries(path: Path) -> list[Entry]:
    text = _read(path)
    return [Entry(path, text, index, model) for index, model in enumerate(_parse(path, text))]


def _read(path: Path) -> str:
    if path.stat().st_size > _LARGEST_CONFIG:
        raise TfrlError(f"{path} is larger than 1 MB, which is too large for a model config.")
    with open_text(path) as file:
        return file.read()


def _parse(path: Path, text: str) -> list[ModelConfig]:
    """As strict as the server, which refuses the whole file for any of these faults."""
    try:
        models = list(text_format.Parse(text, ModelServerConfig()).model_config_list.config)
        problem = _problem(text, models)
    except (text_format.ParseError, RecursionError) as error:
        problem = f"line {str(error)[:300]}"
    if problem:
        raise TfrlError(
            f"{path} is not a config that TF Serving accepts: {problem.rstrip('.')}. Correct it, "
            "or delete it to have a new one written."
        )
    return models


def _problem(text: str, models: list[ModelConfig]) -> str | None:
    if stray := config_text.stray_character(text):  # Python's parser takes any Unicode space.
        line = text.count("\n", 0, stray.start()) + 1
        return f"line {line} has the character U+{ord(stray[0]):04X}, where a space belongs"
    names = set()
    for model in models:
        if model.name in names:
            return f"it lists the model {model.name!r} twice"
        if not re.match(r"/|[A-Za-z][A-Za-z0-9.]*://", model.base_path):
            return f"the base_path of {model.name!r} is not absolute"
        if not (model.model_platform or model.model_type):
            return f'the model {model.name!r} has no `model_platform: "tensorflow"`'
        names.add(model.name)
    return None
