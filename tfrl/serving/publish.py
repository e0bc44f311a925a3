"""Adding a verified export to a folder that TF Serving polls, with what is needed to serve it."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from tfrl.errors import TfrlError
from tfrl.export.exported import METADATA, REQUEST, ExportedPolicy, same_space
from tfrl.export.saved_model import example_inputs, write_policy
from tfrl.export.verify import verify
from tfrl.files import atomic_write, reporting_full_disk, temporary_sibling
from tfrl.policies.base import Policy
from tfrl.serving.model_config import CONFIG, served_as, write_config
from tfrl.serving.versions import check_folder, claim_version, latest_version


def publish(policy: Policy, folder: Path, metadata: Mapping[str, object]) -> tuple[Path, str]:
    """Returns the new version's path, and the runtime in which it was verified."""
    check_publishable(policy, folder)
    with (
        reporting_full_disk(folder, "Nothing was published. Free some space, and try again."),
        temporary_sibling(folder / "model") as scratch,  # The server ignores non-numeric names.
    ):
        write_policy(policy, scratch, metadata)
        runtime = verify(policy, scratch)
        _write_request(policy, folder, scratch)
        write_config(folder)
        return claim_version(scratch, folder), runtime


def check_publishable(policy: Policy, folder: Path) -> None:
    """Refuses a policy that the callers of the latest version in `folder` could not call."""
    check_folder(folder)
    if (path := latest_version(folder)) is None:
        return
    remedy = "Its callers would break, so publish to another folder."
    if not (path / METADATA).is_file():
        raise TfrlError(f"{path} is a model that tfrl did not export. {remedy}")
    served = ExportedPolicy(str(path), (path / METADATA).read_bytes())
    for role, theirs, ours in (
        ("observation", served.observation_space, policy.observations.space),
        ("action", served.action_space, policy.actions.space),
    ):
        if not same_space(theirs, ours):
            raise TfrlError(
                f"{path} has the {role} space {theirs}, and this policy has {ours}. {remedy}"
            )
    old, new = (
        {key: first.shape[1:] for key, first in one.initial_state(1).items()}
        for one in (served, policy)
    )
    if old != new:
        raise TfrlError(f"{path} takes the state {old}, and this policy takes {new}. {remedy}")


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


def commands(version: Path) -> list[str]:
    """Shell lines that serve a published version's folder, ask it for an action, and score it."""
    folder, own_request = version.parent.resolve(), version.resolve() / METADATA.parent / REQUEST
    (name, target), source = served_as(folder), str(folder).replace('"', '""')
    url = f"http://localhost:8501/v1/models/{name}"
    mount = f'type=bind,"source={source}",target={target},readonly'  # Docker reads it as CSV.
    ports = ["-p", "127.0.0.1:8500:8500", "-p", "127.0.0.1:8501:8501"]
    server = ["tensorflow/serving", f"--model_config_file={target}/{CONFIG}"]
    request = own_request if own_request.exists() else folder / REQUEST
    lines = [
        ["docker", "run", "--rm", "--init", *ports, "--mount", mount, *server],
        ["curl", "-d", f"@{request}", f"{url}:predict"],
        ["tfrl", "evaluate", url],
    ]
    return [shlex.join(line) for line in lines]
