"""Adding a checked export to a folder that TF Serving polls, with what is needed to serve it."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from tfrl.files import scratch_beside
from tfrl.policies.base import Policy
from tfrl.serving.export import example_inputs, write_policy
from tfrl.serving.verify import verify
from tfrl.serving.versions import check_folder, claim_version

CONFIG, REQUEST = "models.config", "request.json"
_HEADER = "# Written by tfrl at each export. To keep your own changes, remove this line."


def publish(policy: Policy, folder: Path, notes: dict[str, Any]) -> tuple[Path, str]:
    """Returns the new version's path, and where it was checked."""
    check_folder(folder)
    # The server ignores a name that is no number.
    with scratch_beside(folder / "model") as scratch:
        write_policy(policy, scratch, notes)
        runtime = verify(policy, scratch)
        inputs = {key: array.tolist() for key, array in example_inputs(policy, 1).items()}
        _write(folder / REQUEST, json.dumps({"inputs": inputs}) + "\n")
        config, name = folder / CONFIG, model_name(folder)
        if not config.exists() or config.read_bytes().startswith(_HEADER.encode()):
            fields = f'name: "{name}" base_path: "/models/{name}" model_platform: "tensorflow"'
            _write(config, f"{_HEADER}\nmodel_config_list {{\n  config {{ {fields} }}\n}}\n")
        return claim_version(scratch, folder), runtime


def _write(path: Path, text: str) -> None:
    with scratch_beside(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
        scratch.replace(path)


def model_name(folder: Path) -> str:
    """The folder's name, in characters that are safe in a URL and in a config."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", folder.resolve().name).strip("-") or "policy"


def commands(folder: Path) -> list[str]:
    """Shell lines that serve the folder, ask it for an action, and score it."""
    name, source = model_name(folder), str(folder.resolve()).replace('"', '""')
    url = f"http://localhost:8501/v1/models/{name}"
    mount = f'type=bind,"source={source}",target=/models/{name},readonly'  # Docker reads it as CSV.
    ports = ["-p", "127.0.0.1:8500:8500", "-p", "127.0.0.1:8501:8501"]
    config = f"--model_config_file=/models/{name}/{CONFIG}"
    lines = [
        ["docker", "run", "--rm", *ports, "--mount", mount, "tensorflow/serving", config],
        ["curl", "-d", f"@{folder.resolve() / REQUEST}", f"{url}:predict"],
        ["tfrl", "evaluate", url],
    ]
    return [shlex.join(line) for line in lines]
