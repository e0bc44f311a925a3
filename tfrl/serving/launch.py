"""How to start the official TF Serving image on a folder of versions: a compose file, or a line."""

import csv
import io
import shlex
import urllib.parse
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import yaml

from tfrl.export.exported import METADATA, REQUEST
from tfrl.files import atomic_write
from tfrl.serving.model_config import CONFIG, default_name, find_entry

COMPOSE = "compose.yaml"
IMAGE = "tensorflow/serving:2.20.0"
_COMPOSE_NAMES = (COMPOSE, "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_PORTS = ("127.0.0.1:8500:8500", "127.0.0.1:8501:8501")
_HEADER = """\
# `docker compose up` in this directory starts TF Serving: gRPC on port 8500, and REST on 8501.
# NEVER RUN by tfrl's tests, which have neither Docker nor this image.
# TF Serving has no authentication. To serve other machines, remove `127.0.0.1:` from the ports.
# tfrl writes this file once. If you change base_path in models.config, change it here too.
"""


class _Mount(NamedTuple):
    name: str  # The model's.
    source: Path  # The folder that holds the config.
    target: str  # Where the config expects that folder, in the container.

    def flags(self) -> list[str]:
        return [
            f"--model_config_file={PurePosixPath(self.target, CONFIG)}",
            "--model_config_file_poll_wait_seconds=1",
            # Without it, a server exits at startup if its config has labels.
            "--allow_version_labels_for_unavailable_models=true",
        ]


def _mount(folder: Path) -> _Mount:
    folder, entry = folder.resolve(), find_entry(folder)
    if entry is None:
        name = default_name(folder)
        return _Mount(name, folder, f"/models/{name}")
    base_path, source = PurePosixPath(entry.model.base_path), entry.path.parent
    return _Mount(
        entry.model.name, source, str(base_path if source == folder else base_path.parent)
    )


def write_compose(folder: Path) -> None:
    """Writes one beside the folder's own config, unless Docker would already find one there."""
    mount = _mount(folder)
    if mount.source != folder.resolve() or any((folder / x).exists() for x in _COMPOSE_NAMES):
        return

    def literal(text: str) -> str:
        return text.replace("$", "$$")  # Compose would substitute a variable.

    volume = {"type": "bind", "source": ".", "target": literal(mount.target), "read_only": True}
    service = {
        "image": IMAGE,
        "init": True,
        "restart": "unless-stopped",
        "ports": list(_PORTS),
        "volumes": [volume],
        "command": [literal(flag) for flag in mount.flags()],
    }
    project = {"name": f"tfrl-{default_name(folder).lower()}", "services": {"serving": service}}
    with atomic_write(folder / COMPOSE) as scratch:
        scratch.write_text(_HEADER + yaml.safe_dump(project, sort_keys=False), encoding="utf-8")


def commands(version: Path) -> list[str]:
    """Shell lines that serve a published version's folder, ask it for an action, and score it."""
    mount, own_request = _mount(version.parent), version.resolve() / METADATA.parent / REQUEST
    url = f"http://localhost:8501/v1/models/{urllib.parse.quote(mount.name, safe='')}"
    row = io.StringIO()  # Docker reads --mount as CSV.
    csv.writer(row).writerow(
        ["type=bind", f"source={mount.source}", f"target={mount.target}", "readonly"]
    )
    options = ["--rm", "--init", "-p", _PORTS[0], "-p", _PORTS[1]]
    request = own_request if own_request.exists() else version.parent.resolve() / REQUEST
    lines = [
        ["docker", "run", *options, "--mount", row.getvalue()[:-2], IMAGE, *mount.flags()],
        ["curl", "-d", f"@{request}", f"{url}:predict"],
        ["tfrl", "evaluate", url],
    ]
    return [shlex.join(line) for line in lines]
