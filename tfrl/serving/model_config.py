"""`models.config`, which tells TF Serving what to serve. Once written, it is the user's to edit."""

import re
from pathlib import Path, PurePosixPath

from google.protobuf import text_format
from tensorflow_serving.config import model_server_config_pb2

from tfrl.files import atomic_write

CONFIG = "models.config"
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


def write_config(folder: Path) -> None:
    """Writes one where there is none, or where tfrl 0.1's is unedited."""
    path, name = folder / CONFIG, _default_name(folder)
    if not path.exists() or path.read_bytes() == _TEMPLATE_0_1.format(name=name).encode():
        with atomic_write(path) as scratch:
            scratch.write_text(_TEMPLATE.format(name=name), encoding="utf-8")


def served_as(folder: Path) -> tuple[str, str]:
    """The model's name, and the path at which the folder's own config expects to find it."""
    models, name = _models(folder / CONFIG), _default_name(folder)
    if len(models) == 1:
        return next(iter(models.items()))
    return name, models.get(name, f"/models/{name}")


def find_config(folder: Path) -> Path | None:
    """The config that serves a folder of versions: its own, or one above that lists it."""
    own, shared = folder / CONFIG, folder.parent / CONFIG
    if own.exists():
        return own
    listed = {PurePosixPath(base_path).name for base_path in _models(shared).values()}
    return shared if folder.name in listed else None


def _models(path: Path) -> dict[str, str]:
    """Base paths by model name. Empty if the file is missing or invalid."""
    config = model_server_config_pb2.ModelServerConfig()
    try:
        text_format.Parse(path.read_text(encoding="utf-8"), config, allow_unknown_field=True)
    except (OSError, UnicodeError, text_format.ParseError):
        return {}
    return {one.name: one.base_path for one in config.model_config_list.config}


def _default_name(folder: Path) -> str:
    """The folder's name, in characters that are safe in a URL and in a config."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", folder.resolve().name).strip("-") or "policy"
